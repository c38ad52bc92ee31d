"""The default `refold optimize`, which verifies on OpenCL too, before and after its kernels are cached."""

import sys
import tempfile
from pathlib import Path

from harness import Bench, print_heading, print_mean, print_row
from process import Command, best_of, measure

MODELS = ("distilbert", "llama_past", "ppocr_rec", "vit_tiny")


def with_caches(folder: str, command: Command) -> Command:
    """Moves refold's cache and those of the drivers."""
    variables = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
    return ["env", *(f"{name}={folder}/{name}" for name in variables), *command]


def require_both_backends(bench: Bench, model: Path, result: Path) -> None:
    verification = bench.refold("optimize", model, result)["verification"]
    if len(verification["backends"]) < 2:
        raise RuntimeError(f"no OpenCL device verified {model}: {'; '.join(verification['notes'])}")


def compare_first_run_with_onnxslim(bench: Bench) -> None:
    names = [name for name in MODELS if name in bench.models] or list(bench.models)
    result = bench.scratch / "result.onnx"
    print_heading("Seconds for the default optimize", "model", "first run", "later run", "onnxslim")
    first_ratios, later_ratios = [], []
    for name in names:
        model = bench.models[name]
        with tempfile.TemporaryDirectory(dir=bench.scratch) as caches:
            optimize = with_caches(caches, [bench.program, "optimize", model, result])
            first = measure(optimize).check().seconds
            later = best_of(3, optimize).check().seconds
        require_both_backends(bench, model, result)
        slim: Command = [sys.executable, Path(__file__).with_name("peer.py"), "onnxslim", model, result]
        peer = best_of(2, slim, patience_seconds=10).check().seconds  # Python may have to compile its imports
        print_row(name, f"{first:.2f}", f"{later:.2f}", f"{peer:.2f}")
        first_ratios.append(first / peer)
        later_ratios.append(later / peer)
    print()
    print_mean("Time of a first run over onnxslim's", first_ratios, at_most=1.5)
    print_mean("Time of a later run over onnxslim's", later_ratios)
