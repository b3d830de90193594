"""Print the accuracy tables of docs/benchmarks-kenn.md, as Markdown."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Report = dict[str, Any]
TrainingRunner = Callable[[str], Report]

FRACTIONS = (0.1, 0.25, 0.5, 0.75, 0.9)
DATASETS = {
    "Citeseer, 50%": "citeseer --train-fraction 0.5",
    "Cora, public split": "cora-planetoid",
    "Cora, full split": "cora-planetoid --train-on-rest",
    "ACM": "acm",
}


def format_cell(report: Report, key: str) -> str:
    """Format a mean with its margin, in percent."""
    return f"{100 * report[key]:.1f} ± {100 * report[key + '_margin']:.1f}"


def format_comparison(report: Report) -> list[str]:
    """Format the base accuracy, the enhanced accuracy and the gain."""
    return [format_cell(report, key) for key in ("base_accuracy", "accuracy", "accuracy_gain")]


def print_row(*cells: str) -> None:
    """Print a row of a table."""
    print("|", " | ".join(cells), "|", flush=True)


def print_fractions(run_training: TrainingRunner, _data_directory: Path) -> None:
    """Print Citeseer's accuracy by training fraction: base, transductive and inductive."""
    for fraction in FRACTIONS:
        flags = f"citeseer --train-fraction {fraction}"
        inductive = format_cell(run_training(flags + " --inductive"), "accuracy")
        print_row(f"{fraction:.0%}", *format_comparison(run_training(flags))[:2], inductive)


def print_bases(run_training: TrainingRunner, _data_directory: Path) -> None:
    """Print the accuracy of each base network on each dataset."""
    for name, flags in DATASETS.items():
        for base in ("mlp", "gcn", "gat"):
            print_row(
                name, base.upper(), *format_comparison(run_training(f"{flags} --base {base}"))
            )


def print_wrong_clauses(run_training: TrainingRunner, data_directory: Path) -> None:
    """Print the accuracy and mean weight for wrong clauses, from each class to the next one."""
    cases = {
        "Citeseer, 10%": "citeseer --train-fraction 0.1",
        **{name: flags for name, flags in DATASETS.items() if name != "ACM"},
        "Citeseer, 50%, `--no-screening`": "citeseer --train-fraction 0.5 --no-screening",
    }
    for name, flags in cases.items():
        labels = (data_directory / flags.split()[0] / "labels.tsv").read_text().splitlines()
        classes = sorted({line.split("\t")[1] for line in labels})
        pairs = zip(classes, classes[1:] + classes[:1], strict=True)
        with tempfile.NamedTemporaryFile("w") as rules:
            rules.writelines(f"{b}(Y) :- {a}(X), Cite(X, Y).\n" for a, b in pairs)
            rules.flush()
            report = run_training(f"{flags} --knowledge {rules.name}")
        weight = sum(clause["weight"] for clause in report["clauses"]) / len(classes)
        print_row(name, *format_comparison(report), f"{weight:.3f}")


def main() -> None:
    """Print the rows of one table."""
    tables = {"fractions": print_fractions, "bases": print_bases, "wrong": print_wrong_clauses}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path, help="contains citeseer, cora-planetoid and acm")
    parser.add_argument("--rgr", type=Path, default="target/release/rgr")
    parser.add_argument("--threads", default="1")
    arguments = parser.parse_args()

    def run_training(flags: str) -> Report:
        command = [str(arguments.rgr.resolve()), "kenn", "train", *flags.split()]
        command += ["--runs", "30", "--json", "--threads", arguments.threads]
        report: Report = json.loads(subprocess.check_output(command, cwd=arguments.data))
        return report

    tables[arguments.table](run_training, arguments.data)


if __name__ == "__main__":
    main()
