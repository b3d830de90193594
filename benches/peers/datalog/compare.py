"""Times `rgr reason` against Nemo, DuckDB, ascent and hand-written differential-dataflow.

Fails unless all derive the same facts. See docs/benchmarks-datalog.md.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from engines import Result, make_compiled_runner, make_rgr_runner, run_duckdb, run_nemo
from workloads import WORKLOADS, write_workload

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
REPOSITORY_ROOT = SCRIPT_DIRECTORY.parents[2]


def select_fastest(runs: list[Result]) -> Result:
    seconds = min(run.seconds for run in runs)
    return Result(seconds, min(run.reasoning_seconds for run in runs), runs[0].digest)


def build_executable(*arguments: str) -> Path:
    """Builds one executable with cargo, and returns its path."""
    command = ["cargo", "build", "--release", "--message-format=json", *arguments]
    messages = map(json.loads, subprocess.check_output(command, cwd=REPOSITORY_ROOT).splitlines())
    return Path([m["executable"] for m in messages if m.get("executable")][-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains transductive/")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", default=["nemo", "duckdb", "ascent", "differential"])
    parser.add_argument("--runs", type=int, default=5, help="runs per engine; the fastest is shown")
    parser.add_argument("--inputs", type=Path, default=REPOSITORY_ROOT / "target/datalog-workloads")
    parser.add_argument("--built", type=Path, nargs=3, metavar=("RGR", "BENCH", "COMPILED"))
    args = parser.parse_args()
    rgr, bench, compiled = args.built or (
        build_executable("--bin=rgr"),
        build_executable("--package=rgr-engine", "--bench=engine"),
        build_executable(f"--manifest-path={SCRIPT_DIRECTORY}/compiled/Cargo.toml"),
    )
    engines: dict[str, Callable[[Path], Result | None]] = {
        "rgr": make_rgr_runner(rgr, bench),
        "nemo": run_nemo,
        "duckdb": run_duckdb,
        "ascent": make_compiled_runner(compiled, "ascent"),
        "differential": make_compiled_runner(compiled, "differential"),
    }
    ratios: dict[str, list[tuple[float, float]]] = defaultdict(list)
    print(f"{'':29} {'from files':>19} {'once loaded':>19} {'derived':>9}")
    for workload in args.workloads:
        directory = (args.inputs / workload).resolve()
        write_workload(workload, args.data, directory)
        results = defaultdict(list)
        # Runs are interleaved, so that background load affects all engines equally.
        for name in ["rgr", *args.peers] * args.runs:
            if result := engines[name](directory):
                results[name].append(result)
        baseline = select_fastest(results["rgr"])
        for name, runs in results.items():
            if any(run.digest != baseline.digest for run in runs):
                sys.exit(f"the digests of {name} and rgr differ on workload {workload}")
            best = select_fastest(runs)
            total_ratio = best.seconds / baseline.seconds
            reasoning_ratio = best.reasoning_seconds / baseline.reasoning_seconds
            ratios[name].append((total_ratio, reasoning_ratio))
            times = f"{best.seconds:8.3f} s {total_ratio:6.2f} x "
            times += f"{best.reasoning_seconds:8.3f} s {reasoning_ratio:6.2f} x"
            fact_count = sum(count for count, _ in baseline.digest.values())
            print(f"{workload:15} {name:13} {times} {fact_count:9}", flush=True)
    for name, pairs in ratios.items():
        total_ratio, reasoning_ratio = map(statistics.geometric_mean, zip(*pairs))
        print(f"geometric mean  {name:13} {total_ratio:17.2f} x {reasoning_ratio:17.2f} x")


if __name__ == "__main__":
    main()
