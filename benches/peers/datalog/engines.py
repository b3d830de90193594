"""Runs one workload on one engine and one thread, from its files to the derived facts."""

import json
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import nmo_python

from workloads import Atom, Rule, read_rules

# Maps a predicate to its fact count and the sum of its facts' hashes.
Digest = dict[str, tuple[int, int]]


@dataclass
class Result:
    # `seconds` includes loading the files; `reasoning_seconds` starts with the facts in memory.
    seconds: float
    reasoning_seconds: float
    digest: Digest


def format_digest_sql(arity: int) -> str:
    """Returns SQL for the same digest as in `compiled/src/main.rs`."""
    term = "1::hugeint"
    for column in range(arity):
        term = f"({term} * 1000003 + c{column})"
    return f"count(*), coalesce(sum(({term} % 1000000007) * ({term} % 998244353) % 1000000007), 0)"


def compute_digest(database: duckdb.DuckDBPyConnection, source: str, arity: int) -> tuple[int, int]:
    [(count, total)] = database.sql(f"select {format_digest_sql(arity)} from {source}").fetchall()
    return count, total


def format_csv_source(path: Path, arity: int) -> str:
    columns = ", ".join(f"c{column}: 'integer'" for column in range(arity))
    return f"read_csv('{path}', delim = '\t', auto_detect = false, columns = {{{columns}}})"


def get_arities(rules: list[Rule]) -> tuple[dict[str, int], dict[str, int]]:
    """Returns the arities of the input predicates and of the derived predicates."""
    derived = {rule.head.predicate: len(rule.head.terms) for rule in rules}
    atoms = (atom for rule in rules for atom in rule.body)
    return {name: len(terms) for name, terms in atoms if name not in derived}, derived


def format_select(rule: Rule) -> str:
    columns: dict[str, str] = {}
    conditions = ["true"]
    for index, (_, terms) in enumerate(rule.body):
        for position, term in enumerate(terms):
            column = f"t{index}.c{position}"
            if columns.setdefault(term, column) != column:
                conditions.append(f"{columns[term]} = {column}")
    conditions += [f"{columns[left]} != {columns[right]}" for left, right in rule.inequalities]
    outputs = ", ".join(f"{columns[term]} c{n}" for n, term in enumerate(rule.head.terms))
    sources = ", ".join(f"{name} t{index}" for index, (name, _) in enumerate(rule.body))
    return f"select {outputs} from {sources} where {' and '.join(conditions)}"


def run_duckdb(directory: Path) -> Result:
    rules = read_rules(directory)
    inputs, derived = get_arities(rules)
    rules_by_head = defaultdict(list)
    for rule in rules:
        rules_by_head[rule.head.predicate].append(rule)
    database = duckdb.connect(config={"threads": 1, "preserve_insertion_order": False})
    start = time.perf_counter()
    for name, arity in inputs.items():
        source = format_csv_source(directory / f"facts/{name}.tsv", arity)
        database.execute(f"create table {name} as from {source}")
    loaded = time.perf_counter()
    for name, head_rules in rules_by_head.items():
        selects = map(format_select, head_rules)
        if any(name == body_predicate for rule in head_rules for body_predicate, _ in rule.body):
            query = f"with recursive {name} as ({' union '.join(selects)}) from {name}"
        else:
            query = f"select distinct * from ({' union all '.join(selects)})"
        database.execute(f"create table {name} as {query}")
    end = time.perf_counter()
    digest = {name: compute_digest(database, name, arity) for name, arity in derived.items()}
    return Result(end - start, end - loaded, digest)


def run_nemo(directory: Path) -> Result:
    def format_atom(atom: Atom) -> str:
        return f"{atom.predicate}({', '.join('?' + term for term in atom.terms)})"

    rules = read_rules(directory)
    inputs, derived = get_arities(rules)
    lines = [
        f'@import {name} :- tsv{{resource="{directory}/facts/{name}.tsv", '
        f"format=({', '.join(['int'] * arity)})}} ."
        for name, arity in inputs.items()
    ]
    for rule in rules:
        body = [*map(format_atom, rule.body), *(f"?{a} != ?{b}" for a, b in rule.inequalities)]
        lines.append(f"{format_atom(rule.head)} :- {', '.join(body)} .")
    lines += [f"@export {name} :- csv{{}} ." for name in derived]
    start = time.perf_counter()
    engine = nmo_python.NemoEngine(nmo_python.load_string("\n".join(lines)))
    engine.reason()
    seconds = time.perf_counter() - start
    # Nemo loads its files during reasoning, and reports the load time separately.
    timing = engine.timing().subnode("Reasoning").subnode("Execution").subnode("Load Table")
    load_seconds = timing.system_time.total_seconds()
    with tempfile.TemporaryDirectory() as temporary_directory, duckdb.connect() as database:
        output = nmo_python.NemoOutputManager(temporary_directory)
        digest = {}
        for name, arity in derived.items():
            engine.write_result(name, output)
            source = format_csv_source(Path(temporary_directory) / f"{name}.csv", arity).replace(
                "\t", ","
            )
            digest[name] = compute_digest(database, source, arity)
    return Result(seconds, seconds - load_seconds, digest)


def make_rgr_runner(binary: Path, bench: Path) -> Callable[[Path], Result]:
    def run_workload(directory: Path) -> Result:
        files = [directory / "program.rules", directory / "graph.tsv"]
        command: list[str | Path] = [binary, "reason", *files, "--threads=1"]
        start = time.perf_counter()
        subprocess.run([*command, "--count"], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        reasoning_seconds = float(subprocess.check_output([bench, "run", directory]))
        with tempfile.NamedTemporaryFile() as output, duckdb.connect() as database:
            subprocess.run(command, check=True, stdout=output)
            # A line is a triple, a type, or an atom of three arguments.
            database.execute(rf"""
                create table fact as
                select if(w[2] = 'rdf:type', w[3], if(len(w) = 3, w[2], w[1])) predicate,
                       if(len(w) = 3, w[1], w[2])::int c0, try_cast(w[3] as int) c1, w[4]::int c2
                from (select regexp_extract_all(line, '[\w:]+') w from read_csv('{output.name}',
                      delim = '|', auto_detect = false, columns = {{line: 'text'}}))
            """)
            _, derived = get_arities(read_rules(directory))
            digest = {
                name: compute_digest(database, f"fact where predicate = '{name}'", arity)
                for name, arity in derived.items()
            }
        return Result(seconds, reasoning_seconds, digest)

    return run_workload


def make_compiled_runner(binary: Path, engine: str) -> Callable[[Path], Result | None]:
    def run_workload(directory: Path) -> Result | None:
        process = subprocess.run([binary, engine, directory], check=True, stdout=subprocess.PIPE)
        if not process.stdout:
            return None
        report = json.loads(process.stdout)
        digest = {name: (count, total) for name, (count, total) in report["digest"].items()}
        return Result(report["seconds"], report["reasoning"], digest)

    return run_workload
