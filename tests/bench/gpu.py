"""Time OpenCL on a GPU, beside PyTorch on CUDA if that is installed. Both compute in float32, without TF32.

This runs in the folder that tests/drivers/pack.py makes, and needs no package."""

import argparse
import importlib.util
import json
import random
import shutil
import tempfile
from array import array
from pathlib import Path

from harness import Bench, find_models, print_figure, print_heading, print_row

PACK = Path(__file__).resolve().parent
SAMPLE_SHAPES = {"resnet50": [3, 224, 224], "bert_base": [128]}
SHARE_OF_CUBLAS = 0.7
TIME_OVER_PYTORCH = 1.5
WEIGHT_RANGE = 0.02
WEIGHTS_PER_BLOCK = 100003


def fill_weights(path: Path, size: int) -> None:
    """Not with zeros, which a GPU multiplies faster."""
    draw = random.Random(0)
    block = array("f", (draw.uniform(-WEIGHT_RANGE, WEIGHT_RANGE) for _ in range(WEIGHTS_PER_BLOCK))).tobytes()
    with path.open("wb") as file:
        while file.tell() < size:
            file.write(block)


def unpack_models(scratch: Path) -> dict[str, Path]:
    folder = shutil.copytree(PACK / "timed", scratch / "timed")
    for name, size in json.loads((folder / "weights.json").read_text()).items():
        fill_weights(folder / name, size)
    return find_models([folder])


def time_product(bench: Bench, side: int, repeat: int) -> float:
    options = ["--test-shape", f"row:1,{side}", "--device", "opencl", "--repeat", repeat, "--profile"]
    profile = bench.refold("run", bench.models["product"], *options)["profile"]
    return float(next(entry["ms"] for entry in profile if entry["type"] == "MatMul"))


def time_model(bench: Bench, name: str, shape: list[int], repeat: int) -> float:
    options: list[object] = ["--device", "opencl", "--repeat", repeat]
    for entry in bench.refold("inspect", bench.models[name])["inputs"]:
        options += ["--test-shape", f"{entry['name']}:{','.join(map(str, shape))}"]
    run = bench.refold("run", bench.models[name], *options)
    if run["fallback_nodes"]:
        print(f"In {name}, {', '.join(run['fallback_types'])} fell back to the CPU.")
    return float(run["median_ms"])


def why_no_pytorch() -> str | None:
    if not importlib.util.find_spec("torch"):
        return "torch is not installed"
    import torch

    return None if torch.cuda.is_available() else "torch finds no CUDA device"


def compare_with_pytorch(ours: dict[tuple[str, int], float], product_ms: float, side: int, repeat: int) -> None:
    import gpu_pytorch

    theirs = gpu_pytorch.time_product(side, repeat)
    print_figure(f"Speed of the product over cuBLAS's ({theirs:.2f} ms)", theirs / product_ms, at_least=SHARE_OF_CUBLAS)
    for (name, batch), milliseconds in ours.items():
        theirs = gpu_pytorch.time_model(name, [batch, *SAMPLE_SHAPES[name]], repeat)
        what = f"Time of {name} at batch {batch} over PyTorch's ({theirs:.2f} ms)"
        print_figure(what, milliseconds / theirs, at_most=TIME_OVER_PYTORCH)


def measure(bench: Bench, side: int, batches: list[int], repeat: int) -> None:
    print_heading("Milliseconds on OpenCL", "work", "refold")
    product_ms = time_product(bench, side, repeat)
    print_row(f"{side}-cubed product", f"{product_ms:.2f}")
    times = {}
    for name in sorted(SAMPLE_SHAPES.keys() & bench.models.keys()):
        for batch in batches:
            times[name, batch] = time_model(bench, name, [batch, *SAMPLE_SHAPES[name]], repeat)
            print_row(f"{name}, batch {batch}", f"{times[name, batch]:.2f}")
    print()
    print_figure("TFLOP/s of the product", 2 * side**3 / product_ms / 1e9)
    for name in sorted(SAMPLE_SHAPES.keys() - bench.models.keys()):
        print(f"- {name} is not measured: it was in no folder that was packed.")
    if reason := why_no_pytorch():
        print(f"- cuBLAS and PyTorch are not measured: {reason}.")
    else:
        compare_with_pytorch(times, product_ms, side, repeat)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=4096, help="of the product (default: %(default)s)")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--repeat", type=int, default=30)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(PACK / "refold", unpack_models(Path(scratch)), Path(scratch), threads=1, peer_seconds=0)
        measure(bench, arguments.side, arguments.batches, arguments.repeat)


if __name__ == "__main__":
    main()
