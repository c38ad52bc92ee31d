"""Make a small folder that tests and times refold on a GPU machine with no network, compiler or packages."""

import argparse
import json
import re
import shutil
import subprocess
from pathlib import Path

import onnx
from installing import ROOT

BUILD = ROOT / "build"
PROGRAMS = (BUILD / "refold", BUILD / "tests" / "test_opencl")
SCRIPTS = ("drivers/on_gpu.sh", "bench/gpu.py", "bench/gpu_pytorch.py", "bench/harness.py")
# The driver needs the C library of its own machine.
C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so")
TIMED_MODELS = ("resnet50", "bert_base")
LARGEST_KEPT_BYTES = 16384
# The factor is made on the device and the result is reduced there, so that next to nothing is copied.
PRODUCT = """
<ir_version: 8, opset_import: ["": 17]>
product (float[1, side] row) => (float[1, 1] largest) {
    column = Transpose(row)
    factor = Add(row, column)
    square = MatMul(factor, factor)
    largest = ReduceMax(square)
}
"""


def pack_programs(pack: Path) -> None:
    (pack / "lib").mkdir()
    for program in PROGRAMS:
        shutil.copy(program, pack)
        for name, path in re.findall(r"(\S+) => (/\S+)", subprocess.check_output(["ldd", program], text=True)):
            if not C_LIBRARY.match(name):
                shutil.copyfile(path, pack / "lib" / name)


def pack_without_weights(original: Path, folded: Path, weights: str) -> int:
    """Folds a model, and points its large tensors into a file that gpu.py fills. Returns the size of that."""
    subprocess.run([PROGRAMS[0], "optimize", original, folded, "--no-verify"], check=True, stdout=subprocess.DEVNULL)
    model = onnx.load(folded)
    size = 0
    for tensor in model.graph.initializer:
        length = len(tensor.raw_data)
        if tensor.data_type == onnx.TensorProto.FLOAT and length > LARGEST_KEPT_BYTES:
            onnx.external_data_helper.set_external_data(tensor, weights, size, length)
            tensor.ClearField("raw_data")
            size += length
    folded.write_bytes(model.SerializeToString())
    return size


def pack_timed_models(target: Path, folders: list[Path]) -> None:
    target.mkdir()
    onnx.save(onnx.parser.parse_model(PRODUCT), target / "product.onnx")
    sizes = {}
    for name in TIMED_MODELS:
        paths = [path for folder in folders for path in (folder / f"{name}.onnx", folder / name / "model.onnx")]
        if original := next(filter(Path.exists, paths), None):
            sizes[f"{name}.weights"] = pack_without_weights(original, target / f"{name}.onnx", f"{name}.weights")
    (target / "weights.json").write_text(json.dumps(sizes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path, help="the folder to make")
    parser.add_argument("folders", nargs="*", type=Path, help=f"where to look for {' and '.join(TIMED_MODELS)}")
    arguments = parser.parse_args()
    pack = arguments.pack
    pack.mkdir()
    pack_programs(pack)
    for script in SCRIPTS:
        shutil.copy(ROOT / "tests" / script, pack)
    (pack / "examples").mkdir()
    for model in (ROOT / "models").glob("*.onnx"):
        shutil.copy(model, pack / "examples")
    pack_timed_models(pack / "timed", arguments.folders)


if __name__ == "__main__":
    main()
