"""Checks the CUDA code on a real GPU, and times it. Exits with 1 if a check fails.

    python benches/gpu.py DATA

It needs cargo, PyTorch with CUDA, and compute-sanitizer. For a machine without cargo, run it with
`--pack DIRECTORY` on one that has it, and with `--built DIRECTORY` there.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CRATES = ["rgr-tensor", "rgr-gnn", "rgr-kenn"]
CUDA_TEST_FILTER = ["--ignored", "cuda", "--skip", "compiles"]
THREAD_COUNT = 16
# Each result is a message and whether the check passed. None marks an informational result.
CheckResults = Iterator[tuple[str, bool | None]]


def pack_executables(directory: Path) -> None:
    """Builds `rgr` and the tests of the operations, and copies them into a directory."""
    shutil.rmtree(directory / "cuda-tests", ignore_errors=True)
    (directory / "cuda-tests").mkdir(parents=True)
    test_job = ["test", "--no-run", "--tests", *(f"--package={crate}" for crate in CRATES)]
    for job, destination in [(["build"], directory), (test_job, directory / "cuda-tests")]:
        command = ["cargo", *job, "--release", "--message-format=json"]
        output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        for message in map(json.loads, output.splitlines()):
            if message.get("executable"):
                shutil.copy(message["executable"], destination)


def run_json_command(*command: object) -> Any:
    process = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE)
    return json.loads(process.stdout)


def find_cuda_tests(build_directory: Path) -> list[Path]:
    """Returns the test executables that contain a CUDA test. Exits if there is none."""
    executables = [
        path
        for path in sorted((build_directory / "cuda-tests").iterdir())
        if b": test" in subprocess.check_output([str(path), "--list", *CUDA_TEST_FILTER])
    ]
    if not executables:
        sys.exit(f"no executable in {build_directory / 'cuda-tests'} contains a CUDA test")
    return executables


def run_cuda_tests(*command: object) -> bool:
    """Returns whether a test executable runs at least one CUDA test, and all pass."""
    arguments = [*map(str, command), *CUDA_TEST_FILTER]
    process = subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=False)
    print(process.stdout, file=sys.stderr)
    return process.returncode == 0 and "running 0 tests" not in process.stdout


def check_agreement(build_directory: Path, _: Path) -> CheckResults:
    for path in find_cuda_tests(build_directory):
        yield f"{path.name}: operations and steps agree with the CPU to 1e-4", run_cuda_tests(path)


def check_sanitizer(build_directory: Path, _: Path) -> CheckResults:
    for tool in ("memcheck", "initcheck", "racecheck", "synccheck"):
        command = ("compute-sanitizer", "--tool", tool, "--error-exitcode", 1)
        passed = all(run_cuda_tests(*command, path) for path in find_cuda_tests(build_directory))
        yield f"{tool} reports no error", passed


def check_quality(build_directory: Path, data: Path) -> CheckResults:
    rgr = build_directory / "rgr"
    for directory, preset, metric in [
        ("typed/GraIL-BM_fb237_v1", "path", "f1"),
        ("typed/GraIL-BM_fb237_v1", "paper", "f1"),
        ("inductive/fb237_v1", "path", "mrr"),
        ("inductive/WN18RR_v1", "path", "mrr"),
    ]:
        job = (rgr, "benchmark", data / directory, "--preset", preset, "--json", "--device")
        cpu, gpu = (run_json_command(*job, device)["results"][0] for device in ("cpu", "cuda"))
        text = f"{directory}, {preset}: {metric} {gpu[metric]:.4f}, on the CPU {cpu[metric]:.4f}"
        yield text, abs(gpu[metric] - cpu[metric]) <= 0.005 and gpu["sound"]


def measure_copy_bandwidth() -> float:
    """Returns the bytes per second that the GPU reads and writes in a large copy."""
    import torch  # Only this check needs it.

    source = torch.zeros(1 << 28, device="cuda")
    target = source.clone()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(100):
        target.copy_(source)
    torch.cuda.synchronize()
    return float(100 * 2 * source.nbytes / (time.perf_counter() - start))


def check_speed(build_directory: Path, data: Path) -> CheckResults:
    rgr = build_directory / "rgr"
    small = data / "typed/GraIL-BM_fb237_v4/train/train_w_types.txt"
    large = data / "transductive/FB15k-237/train.txt"
    script = ROOT / "benches/peers/dense_gnn.py"
    dense = run_json_command(sys.executable, script, small, "--rgr", rgr, "--device", "cuda")
    rgr_ms, pytorch_ms = (dense[side]["epoch_seconds"] * 1e3 for side in ("rgr", "pytorch"))
    text = f"fb237_v4: an epoch {rgr_ms:.2f} ms, in dense PyTorch {pytorch_ms:.2f}"
    yield text, pytorch_ms >= 10 * rgr_ms
    bandwidth = measure_copy_bandwidth()
    with tempfile.TemporaryDirectory() as directory:
        for graph, preset in [(small, "paper"), (large, "paper"), (large, "path")]:
            job = (rgr, "train", graph, "-o", Path(directory, "model"), "--json")
            options = ("--preset", preset, "--epochs", 30, "--threads", THREAD_COUNT, "--device")
            cpu, gpu = (run_json_command(*job, *options, device) for device in ("cpu", "cuda"))
            usage, ratio = gpu["gpu"], cpu["epoch_seconds"] / gpu["epoch_seconds"]
            floor_ratio = gpu["epoch_seconds"] / (usage["bytes"] / bandwidth)
            text = (
                f"{graph.relative_to(data)}, {preset}, on {usage['name']}: epochs are {ratio:.1f} "
                f"times as fast as on {THREAD_COUNT} threads, and the whole run "
                f"{cpu['seconds'] / gpu['seconds']:.1f}; they take {floor_ratio:.1f} times the "
                f"bandwidth floor, in {usage['launches'] / 30:.0f} launches each"
            )
            yield text, ratio >= 5 if graph == large else None


CHECKS: dict[str, Callable[[Path, Path], CheckResults]] = {
    "agreement": check_agreement,
    "sanitizer": check_sanitizer,
    "quality": check_quality,
    "speed": check_speed,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the directory of the benchmark data")
    parser.add_argument("--pack", type=Path, help="only build, into this directory")
    parser.add_argument("--built", type=Path, help="the output directory of --pack")
    parser.add_argument("--only", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    args = parser.parse_args()
    if not (args.data or args.pack):
        parser.error("DATA is required without --pack")
    build_directory = (args.built or args.pack or ROOT / "target/gpu-check").resolve()
    if not args.built:
        pack_executables(build_directory)
    failure_count = 0
    for name in [] if args.pack else args.only:
        for text, passed in CHECKS[name](build_directory, args.data):
            print({True: "ok    ", False: "FAILED", None: "      "}[passed], text, flush=True)
            failure_count += passed is False
    return min(failure_count, 1)


if __name__ == "__main__":
    sys.exit(main())
