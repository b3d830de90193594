"""Checks comparisons, arithmetic and aggregates against the SPARQL engine `pyoxigraph`.

    python sparql_values.py RGR_BINARY [--seeds N]

Each seed generates a graph of typed literals. Both engines read the same N-Triples, and the output
of `rgr` is parsed as N-Triples, so literal status is checked too. Exits with 1 on any difference.

Not compared, since the languages differ on purpose: `/` on two integers, `=`, which goes by name,
and the minimum and maximum of a group of several kinds, which SPARQL leaves to the engine.
"""

import argparse
import math
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from pyoxigraph import Literal, NamedNode, QuerySolutions, RdfFormat, Store, parse

XSD = "http://www.w3.org/2001/XMLSchema#"
GROUP_COUNT = 4
GROUP_SIZE = 5
INTEGER_TYPES = ["integer", "int", "long", "short", "byte", "unsignedInt", "nonNegativeInteger"]
TIME_ZONES = ["Z", "+05:30", "-08:00", ""]
# The tolerated absolute or relative error of a result, by its datatype in SPARQL.
TOLERANCES = {"float": 1e-5, "double": 1e-12}
# Both engines round a quotient of decimals at about the 18th fractional digit.
QUOTIENT_TOLERANCE = Decimal("1e-17")


def create_literal(text: str, datatype: str) -> Literal:
    return Literal(text, datatype=NamedNode(XSD + datatype))


def generate_exact(rng: random.Random) -> Literal:
    prefix = rng.choice(["", "", "+", "0"])
    if rng.random() < 0.5:
        datatype = rng.choice(INTEGER_TYPES)
        is_negative = datatype in INTEGER_TYPES[:5] and rng.random() < 0.3
        return create_literal(f"{'-' if is_negative else prefix}{rng.randint(0, 20)}", datatype)
    whole, fraction = rng.randint(0, 20), rng.choice(["0", "5", "50", "1", "25", "999"])
    text = rng.choice([f"{whole}.{fraction}"] * 3 + [f".{fraction}", f"{whole}.", f"{whole}"])
    return create_literal(rng.choice([prefix, "-"]) + text, "decimal")


def generate_number(rng: random.Random) -> Literal:
    if rng.random() < 0.5:
        return generate_exact(rng)
    mantissa = rng.choice([str(rng.randint(-20, 20)), f"{rng.uniform(-20, 20):.2f}", "0.1"])
    exponent = rng.choice(["", "e0", "E1", "e-1", "E+0"])
    return create_literal(mantissa + exponent, rng.choice(["double", "double", "float"]))


def generate_day(rng: random.Random) -> str:
    return f"{rng.choice([1999, 2000])}-{rng.choice(['01', '12'])}-0{rng.randint(1, 3)}"


def generate_clock(rng: random.Random) -> str:
    return f"{rng.randint(0, 23):02}:{rng.choice(['00', '30'])}:{rng.choice(['00', '07.5'])}"


def create_generators(zones: list[str]) -> dict[str, Callable[[random.Random], Literal]]:
    """Returns a generator for each kind. A date or a time gets one of `zones`."""
    return {
        "exact": generate_exact,
        "number": generate_number,
        "boolean": lambda rng: create_literal(rng.choice(["true", "false", "0", "1"]), "boolean"),
        "date": lambda rng: create_literal(generate_day(rng) + rng.choice(zones), "date"),
        "time": lambda rng: create_literal(generate_clock(rng) + rng.choice(zones), "time"),
        "dateTime": lambda rng: create_literal(
            f"{generate_day(rng)}T{generate_clock(rng)}{rng.choice(zones)}", "dateTime"
        ),
        "gYear": lambda rng: create_literal(str(rng.randint(1995, 2005)), "gYear"),
        "duration": lambda rng: create_literal(
            f"P{rng.randint(0, 3)}DT{rng.randint(0, 50)}H", "dayTimeDuration"
        ),
        "string": lambda rng: Literal(rng.choice(["N/A", "ann", "Bob", "unknown", "zoë"])),
    }


def generate_graph(rng: random.Random) -> str:
    """Returns N-Triples: groups of one kind for the aggregates, and values of all kinds."""
    lines = []
    # With and without a time zone, values have no total order, so a group has only one of the two.
    for kind, generate in create_generators(rng.choice([TIME_ZONES[:-1], [""]])).items():
        for group_index in range(GROUP_COUNT):
            group = f"<e:{kind}{group_index}>"
            if kind in ("exact", "number"):
                lines.append(f"{group} a <e:Numeric> .")
            for index in range(rng.randint(1, GROUP_SIZE)):
                member = f"<e:{kind}{group_index}-{index}>"
                lines += [f"{member} <e:in> {group} .", f"{member} <e:has> {generate(rng)} ."]
    for kind, generate in create_generators(TIME_ZONES).items():
        for index in range(8 if kind in ("exact", "number") else 4):
            lines.append(f"<e:{kind}-{index}> <e:value> {generate(rng)} .")
            if kind in ("exact", "number"):
                lines.append(f"<e:{kind}-{index}> a <e:Operand> .")
    return "\n".join(lines).replace(" a ", " <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> ")


@dataclass(frozen=True)
class Check:
    """A rule whose head is `<e:NAME>(S, O)`, and the query that selects the same `?s` and `?o`."""

    name: str
    category: str
    rule: str
    query: str


def iter_checks() -> Iterator[Check]:
    pair = "?s <e:value> ?x . ?o <e:value> ?y"
    for name, operator in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        rule = f"(S, O) :- <e:value>(S, X), <e:value>(O, Y), X {operator} Y."
        yield Check(name, "comparisons", rule, f"?s ?o {{ {pair} FILTER(?x {operator} ?y) }}")
    # The operands of one result are the values of one subject and of one fixed entity.
    for other in ["exact-0", "exact-1", "number-0", "number-1"]:
        body = f"<e:Operand>(S), <e:value>(S, X), <e:value>(<e:{other}>, Y)"
        pattern = f"?s a <e:Operand> ; <e:value> ?x . <e:{other}> <e:value> ?y"
        for name, term in {"add": "X + Y", "sub": "X - Y", "mul": "X * Y"}.items():
            expression = term.replace("X", "?x").replace("Y", "?y")
            query = f"?s ({expression} AS ?o) {{ {pattern} }}"
            yield Check(f"{name}-{other}", "arithmetic", f"(S, {term}) :- {body}.", query)
        # pyoxigraph 0.5 has no result for a dividend of 0 and a divisor with a fraction.
        query = f"?s (?x / ?y AS ?o) {{ {pattern} FILTER(?x != 0 && ?y != 0) }}"
        rule = f"(S, X * 1.0 / Y) :- {body}, X * X > 0."
        yield Check(f"div-{other}", "arithmetic", rule, query)
    body, pattern = "<e:in>(M, S), <e:has>(M, X)", "?m <e:in> ?s ; <e:has> ?x"
    for name, term, aggregate, is_numeric in [
        ("min", "min(X)", "MIN(?x)", False),
        ("max", "max(X)", "MAX(?x)", False),
        ("count", "count(_)", "COUNT(*)", False),
        ("sum", "sum(X)", "SUM(?x)", True),
        ("squares", "sum(X * X)", "SUM(?x * ?x)", True),
    ]:
        atom, triple = (", <e:Numeric>(S)", ". ?s a <e:Numeric>") if is_numeric else ("", "")
        query = f"?s ({aggregate} AS ?o) {{ {pattern} {triple} }} GROUP BY ?s"
        yield Check(name, "aggregates", f"(S, {term}) :- {body}{atom}.", query)


def are_equal_values(actual: object, expected: object, is_quotient: bool, has_float: bool) -> bool:
    if not isinstance(actual, Literal) or not isinstance(expected, Literal):
        return actual == expected
    datatype = expected.datatype.value.removeprefix(XSD)
    if tolerance := TOLERANCES.get("float" if has_float else datatype):
        left, right = float(actual.value), float(expected.value)
        return math.isclose(left, right, rel_tol=tolerance, abs_tol=tolerance)
    if datatype == "decimal" or datatype in INTEGER_TYPES:
        error = abs(Decimal(actual.value) - Decimal(expected.value))
        return error <= (QUOTIENT_TOLERANCE if is_quotient else 0)
    return bool(Store().query(f"ASK {{ FILTER({actual} = {expected}) }}"))


def run_rgr(binary: Path, graph: str, checks: list[Check]) -> dict[str, list[tuple[str, object]]]:
    """Returns the subjects and objects that `rgr` derives, by the name of the check."""
    with tempfile.TemporaryDirectory() as directory:
        rules_path, graph_path = Path(directory, "checks.rules"), Path(directory, "graph.nt")
        rules_path.write_text("\n".join(f"<e:{it.name}>{it.rule}" for it in checks), "utf-8")
        graph_path.write_text(graph, "utf-8")
        command = [str(binary), "reason", str(rules_path), str(graph_path), "--format", "nt"]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    rows: dict[str, list[tuple[str, object]]] = {check.name: [] for check in checks}
    for quad in parse(output, RdfFormat.N_TRIPLES):
        rows[quad.predicate.value.removeprefix("e:")].append((str(quad.subject), quad.object))
    return rows


def select_rows(store: Store, query: str) -> list[tuple[str, object]]:
    solutions = store.query(f"SELECT {query}")
    assert isinstance(solutions, QuerySolutions)
    return [(str(row["s"]), row["o"]) for row in solutions]


def find_differences(
    check: Check,
    actual: list[tuple[str, object]],
    expected: list[tuple[str, object]],
    float_groups: set[str],
) -> list[str]:
    """The sums of `float_groups` have a float term, so their precision is that of a float."""
    if check.category == "comparisons":
        differing = set(actual) ^ set(expected)
        return [f"{row}: only {'rgr' if row in actual else 'SPARQL'}" for row in differing]
    if sorted(subject for subject, _ in actual) != sorted(subject for subject, _ in expected):
        return [f"rgr has {len(actual)} rows, and SPARQL has {len(expected)}"]
    results = dict(actual)
    return [
        f"{subject}: rgr has {results[subject]}, and SPARQL has {value}"
        for subject, value in expected
        if not are_equal_values(
            results[subject],
            value,
            check.name.startswith("div"),
            subject in float_groups and "sum" in check.rule,
        )
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the path of the rgr binary")
    parser.add_argument("--seeds", type=int, default=100, help="the number of random graphs")
    arguments = parser.parse_args()
    checks = list(iter_checks())
    row_counts: Counter[str] = Counter()
    difference_counts: Counter[str] = Counter()
    for seed in range(arguments.seeds):
        graph, store = generate_graph(random.Random(seed)), Store()
        store.load(graph, RdfFormat.N_TRIPLES)
        actual = run_rgr(arguments.binary, graph, checks)
        float_query = f"?s ?o {{ ?m <e:in> ?s ; <e:has> ?o FILTER(DATATYPE(?o) = <{XSD}float>) }}"
        float_groups = {subject for subject, _ in select_rows(store, float_query)}
        for check in checks:
            expected = select_rows(store, check.query)
            differences = find_differences(check, actual[check.name], expected, float_groups)
            for difference in differences[:3]:
                print(f"seed {seed}, {check.name}: {difference}")
            row_counts[check.category] += len(expected)
            difference_counts[check.category] += len(differences)
    for category, row_count in row_counts.items():
        print(f"{category}: {row_count} results, {difference_counts[category]} differences")
    return int(difference_counts.total() > 0 or min(row_counts.values(), default=0) == 0)


if __name__ == "__main__":
    sys.exit(main())
