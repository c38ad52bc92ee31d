"""Try refold's kernels on other OpenCL drivers, and on the compilers of real GPUs. docs/opencl.md explains."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from compiling import COMPILERS, find_gpu_programs, report_usage
from installing import DRIVERS, FOLDER, ROOT, Unavailable

BUILD = ROOT / "build"
PROGRAMS = FOLDER / "programs"
TEST_PROGRAM = BUILD / "tests" / "test_opencl"
# Every group of tests runs with the GPU kernels. These run with others too.
FURTHER_TESTS = ("kernels cpu", "numerics cpu", "kernels gpu64")
# The kernels that verification uses by default, and those of `refold run`.
KINDS = {"general": [], "specialized": ["REFOLD_OPENCL_SPECIALIZE=1"]}
DATA_SIZED_OPERATORS = {"NonZero", "Compress", "Unique", "NonMaxSuppression"}


def recording(folder: Path) -> list[str]:
    """Words to put before a command, so that it leaves the source of its programs in that folder."""
    folder.mkdir(parents=True, exist_ok=True)
    return ["env", f"LD_PRELOAD={BUILD}/tests/librecord_programs.so", f"RECORD_PROGRAMS={folder.resolve()}"]


def passes_test(driver: str, prefix: list[str], test: str) -> bool:
    command = [*prefix, str(TEST_PROGRAM), *test.split()]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(f"{driver}: {test}: " + (f"FAILED\n{done.stdout}" if done.returncode else "passed"), flush=True)
    return done.returncode == 0


def test_kernels(driver: str) -> bool:
    """The run on Intel's runtime, which has every element type, also collects the programs for the GPU compilers."""
    prefix = DRIVERS[driver]()
    if driver == "intel":
        shutil.rmtree(PROGRAMS, ignore_errors=True)
        prefix += recording(PROGRAMS)
    groups = subprocess.check_output([TEST_PROGRAM, "--list"], text=True).split()
    tests = [*(f"{group} gpu" for group in groups), *FURTHER_TESTS]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(partial(passes_test, driver, prefix), tests)))


def verifies(label: str, prefix: list[str], model: Path) -> bool:
    name = model.parent.name if model.name == "model.onnx" else model.stem
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        optimize = [f"{BUILD}/refold", "optimize", str(model), f"{scratch}/model.onnx", "--device", "opencl", "--json"]
        done = subprocess.run([*prefix, *optimize], capture_output=True, text=True)
    if done.returncode:
        print(f"{label}: {name}: FAILED with status {done.returncode}: {done.stderr or done.stdout}", flush=True)
        return False
    verification = json.loads(done.stdout)["verification"]
    fallbacks = {kind for backend in verification["backends"] for kind in backend["fallback_types"]}
    is_good = verification["status"] == "verified" and fallbacks <= DATA_SIZED_OPERATORS
    outcome = f"{'' if is_good else 'FAILED: '}{verification['status']}"
    print(f"{label}: {name}: {outcome}; fell back: {', '.join(sorted(fallbacks)) or 'nothing'}", flush=True)
    return is_good


def verify_models(driver: str, folders: list[Path], kinds: list[str]) -> bool:
    models = sorted(path for folder in folders for path in [*folder.glob("*.onnx"), *folder.glob("*/model.onnx")])
    if not models:
        sys.exit(f"There is no ONNX model in {', '.join(map(str, folders))}")
    prefix = [*DRIVERS[driver](), "REFOLD_OPENCL_KERNELS=gpu"]
    outcomes = [verifies(f"{driver}, {kind}", [*prefix, *KINDS[kind]], model) for kind in kinds for model in models]
    return all(outcomes)


def for_each(names: Iterable[str], check: Callable[[str], bool]) -> bool:
    """Whether all checks pass that this machine can make. The others say why it cannot."""
    passed = True
    for name in names:
        try:
            passed &= check(name)
        except Unavailable as reason:
            print(f"{name}: SKIPPED: {reason}", flush=True)
    return passed


def compile_programs(vendors: list[str], paths: list[Path]) -> bool:
    if programs := find_gpu_programs(paths):
        return for_each(vendors, partial(report_usage, programs=programs))
    print(f"SKIPPED: there is no GPU program in {', '.join(map(str, paths))}")
    return True


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    test = commands.add_parser("test", help="run the kernel tests")
    test.add_argument("--drivers", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    verify = commands.add_parser("verify", help="optimize and verify models with the GPU kernels")
    verify.add_argument("folders", nargs="+", type=Path, help="each holds NAME.onnx or NAME/model.onnx")
    verify.add_argument("--drivers", nargs="+", choices=DRIVERS, default=["intel", "pocl7"])
    verify.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), help="of kernels")
    build = commands.add_parser("compile", help="compile programs for GPUs, and report registers and spills")
    build.add_argument("paths", nargs="*", type=Path, help="files or folders (default: what the tests built)")
    build.add_argument("--vendors", nargs="+", choices=COMPILERS, default=list(COMPILERS))
    single = commands.add_parser("with", help="run any command on a driver")
    single.add_argument("--record", type=Path, metavar="FOLDER", help="save the source of its programs there")
    single.add_argument("driver", choices=DRIVERS)
    single.add_argument("words", nargs=argparse.REMAINDER)
    return parser.parse_args()


def succeeds(arguments: argparse.Namespace) -> bool:
    if arguments.command == "test":
        return for_each(arguments.drivers, test_kernels)
    if arguments.command == "verify":
        return for_each(arguments.drivers, partial(verify_models, folders=arguments.folders, kinds=arguments.kinds))
    if arguments.command == "compile":
        return compile_programs(arguments.vendors, arguments.paths or [PROGRAMS])
    command = [*(recording(arguments.record) if arguments.record else []), *arguments.words]
    return for_each([arguments.driver], lambda driver: subprocess.call([*DRIVERS[driver](), *command]) == 0)


if __name__ == "__main__":
    sys.exit(not succeeds(parse_arguments()))
