"""Measure refold against its peers, and print the figures as Markdown. docs/performance.md has the method."""

import argparse
import os
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from first_run import compare_first_run_with_onnxslim
from growth import measure_growth
from harness import Bench, find_models
from optimizing import compare_with_copy, compare_with_peers
from racing import compare_with_runtimes
from running import compare_opencl_with_cpu, compare_results_with_originals

ROOT = Path(__file__).resolve().parents[2]
SECTIONS = {
    "run": compare_with_runtimes,
    "opencl": compare_opencl_with_cpu,
    "results": compare_results_with_originals,
    "copy": compare_with_copy,
    "optimize": compare_with_peers,
    "first": compare_first_run_with_onnxslim,
    "growth": measure_growth,
}
PACKAGES = ("onnxruntime", "openvino", "onnxsim", "onnxslim", "onnxscript")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each holds NAME.onnx or NAME/model.onnx")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--models", nargs="+", metavar="NAME", help="only these")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--peer-seconds", type=int, default=15, help="when to stop a peer (default: %(default)s)")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "refold")
    return parser.parse_args()


def describe_machine() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = names[0].partition(": ")[2] if names else os.uname().machine
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return f"{processor}, {len(os.sched_getaffinity(0))} cores; {versions}"


def main() -> int:
    arguments = parse_arguments()
    models = find_models(arguments.folders)
    if unknown := set(arguments.models or []) - models.keys():
        sys.exit(f"No model is named {', '.join(sorted(unknown))}")
    if not models:
        sys.exit(f"There is no ONNX model in {', '.join(map(str, arguments.folders))}")
    chosen = {name: models[name] for name in arguments.models or models}
    print(describe_machine())
    failed = False
    # Beside the program, because the usual folder for temporary files may not be on a disk.
    with tempfile.TemporaryDirectory(dir=arguments.program.parent) as scratch:
        bench = Bench(arguments.program.resolve(), chosen, Path(scratch), arguments.threads, arguments.peer_seconds)
        for section in arguments.sections:
            try:
                SECTIONS[section](bench)
            except Exception as error:  # ONNX Runtime's errors share no other base class
                print(f"\nThe section '{section}' failed: {error}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
