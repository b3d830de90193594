"""The inputs of the comparison: a rule file, and facts over integer entity ids."""

import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import duckdb

PROGRAM_DIRECTORY = Path(__file__).parent / "programs"

Facts = dict[str, list[tuple[int, ...]]]
Generator = Callable[[Path], tuple[str, Facts]]


class Atom(NamedTuple):
    predicate: str
    terms: list[str]


@dataclass
class Rule:
    head: Atom
    body: list[Atom]
    inequalities: list[tuple[str, str]]


def read_rules(directory: Path) -> list[Rule]:
    """Reads the subset of the rule language that the workloads use."""
    rules = []
    for line in (directory / "program.rules").read_text().splitlines():
        atoms = [Atom(p, terms.split(", ")) for p, terms in re.findall(r"(\w+)\((.*?)\)", line)]
        if ":-" in line:
            rules.append(Rule(atoms[0], atoms[1:], re.findall(r"(\w+) != (\w+)", line)))
    return rules


def read_encoded_triples(data_directory: Path, name: str) -> list[tuple[int, str, int]]:
    ids: dict[str, int] = {}
    text = (data_directory / "transductive" / name / "train.txt").read_text()
    rows = (line.split("\t") for line in text.splitlines())
    return [(ids.setdefault(s, len(ids)), p, ids.setdefault(o, len(ids))) for s, p, o in rows]


def make_edge_generator(program: str, graph: str, relation: str = "") -> Generator:
    def generate_workload(data_directory: Path) -> tuple[str, Facts]:
        pairs = {
            (s, o) for s, p, o in read_encoded_triples(data_directory, graph) if relation in ("", p)
        }
        return (PROGRAM_DIRECTORY / f"{program}.rules").read_text(), {"edge": sorted(pairs)}

    return generate_workload


def generate_ontology(_data_directory: Path) -> tuple[str, Facts]:
    """Generates 100 universities of 20 departments, with about 10 million facts in total."""
    rng = random.Random(0)
    facts: Facts = defaultdict(list)
    university_count = last_id = 100

    def add_entity(class_name: str) -> int:
        nonlocal last_id
        last_id += 1
        facts[class_name].append((last_id,))
        return last_id

    ranks = ["full_professor", "associate_professor", "assistant_professor", "lecturer"]
    for university in list(range(university_count)) * 20:
        department = add_entity("department")
        facts["unit_of"].append((department, university))
        facts["unit_of"] += [(add_entity("research_group"), department) for _ in range(15)]
        staff = [add_entity(rank) for rank in ranks * 9]
        courses = [add_entity("seminar" if rng.random() < 0.4 else "lecture") for _ in staff * 3]
        graduates = [add_entity("graduate") for _ in range(120)]
        students = graduates + [add_entity("undergraduate") for _ in range(480)]
        facts["heads"].append((staff[0], department))
        facts["works_for"] += [(person, department) for person in staff]
        facts["teaches"] += zip(staff * 3, courses)
        facts["doctor_from"] += [(person, rng.randrange(university_count)) for person in staff]
        facts["bachelor_from"] += [(p, rng.randrange(university_count)) for p in staff + graduates]
        facts["enrolled_in"] += [(student, department) for student in students]
        facts["advisor"] += [(student, rng.choice(staff)) for student in students[:220]]
        facts["takes"] += [(s, course) for s in students for course in rng.sample(courses, 3)]
        for article in [add_entity("article") for _ in range(400)]:
            authors = [rng.choice(staff), *rng.sample(graduates, rng.randrange(4))]
            facts["author"] += [(article, author) for author in authors]
    return (PROGRAM_DIRECTORY / "ontology.rules").read_text(), facts


def generate_mined(data_directory: Path) -> tuple[str, Facts]:
    """Mines FB15k-237's two-step rules with a support of at least 10 and of 5% of the walks."""
    ids: dict[str, str] = {}
    facts: Facts = defaultdict(list)
    for s, p, o in read_encoded_triples(data_directory, "FB15k-237"):
        facts[ids.setdefault(p, f"r{len(ids)}")].append((s, o))
    rows = [(s, int(p[1:]), o) for p, pairs in facts.items() for s, o in pairs]
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    database.execute(
        "create table fact as select unnest(?::int[]) s, unnest(?::int[]) p, unnest(?::int[]) o",
        [list(column) for column in zip(*rows)],
    )
    rules = database.sql("""
        with step as (select s, 2 * p r, o from fact union all select o, 2 * p + 1, s from fact),
        degree as (select s, r, count(*) n from step group by all),
        walks as (select xor(a.r, 1) r1, b.r r2, sum(a.n * b.n) n
                  from degree a join degree b using (s) group by all),
        supports as (select h.p, a.r r1, b.r r2, count(distinct (h.s, h.o)) n
                 from fact h join step a on a.s = h.s join step b on b.s = a.o and b.o = h.o
                 where h.s != h.o and a.o != h.s and a.o != h.o group by all)
        select p, r1, r2 from supports join walks using (r1, r2)
        where supports.n >= 10 and 20 * supports.n >= walks.n order by all
    """).fetchall()

    def format_atom(step: int, source: str, target: str) -> str:
        return (
            f"r{step // 2}({target}, {source})" if step % 2 else f"r{step // 2}({source}, {target})"
        )

    lines = (
        f"new{p}(X, Y) :- {format_atom(a, 'X', 'Z')}, {format_atom(b, 'Z', 'Y')}, "
        "X != Y, X != Z, Y != Z.\n"
        for p, a, b in rules
    )
    return "".join(lines), facts


WORKLOADS: dict[str, Generator] = {
    "closure": make_edge_generator("closure", "WN18RR", "_hypernym"),
    "triangles": make_edge_generator("triangles", "WN18RR"),
    "triangles-hubs": make_edge_generator("triangles", "FB15k-237"),
    "generations": make_edge_generator("generations", "WN18RR", "_hypernym"),
    "ontology": generate_ontology,
    "mined": generate_mined,
}


def write_workload(name: str, data_directory: Path, directory: Path) -> None:
    """Writes the facts as triples for rgr, and as one file per predicate for the other engines."""
    if (directory / "program.rules").exists():
        return
    program, facts = WORKLOADS[name](data_directory)
    (directory / "facts").mkdir(parents=True, exist_ok=True)
    with (directory / "graph.tsv").open("w") as graph:
        for predicate, rows in facts.items():
            lines = ("\t".join(map(str, row)) + "\n" for row in rows)
            (directory / "facts" / f"{predicate}.tsv").write_text("".join(lines))
            graph.writelines(
                f"{row[0]}\t{predicate}\t{row[1]}\n"
                if row[1:]
                else f"{row[0]}\trdf:type\t{predicate}\n"
                for row in rows
            )
    (directory / "program.rules").write_text(program)
