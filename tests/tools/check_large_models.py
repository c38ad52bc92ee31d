"""Check models that are too large for the test suite. Usage: check_large_models.py REFOLD SCRATCH_FOLDER

Optimizes and verifies an 8 GB transformer with the heap capped at 2 GB, and saves a single file that is past protobuf's
limit. ONNX Runtime must load and run both results. Needs 17 GB of disk.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, parser

WIDTH, HEADS, LAYERS = 4096, 32, 10
HEAP_BYTES = 2 * 10**9
HEADER = '<ir_version: 10, opset_import: ["" : 17]>'

# In `x@`, the @ stands for the layer's number.
LAYER = """
    n@ = LayerNormalization(x@, gain)
    shape@ = Shape<end=2>(n@)
    split@ = Concat<axis=0>(shape@, heads)
    join@ = Concat<axis=0>(shape@, width)
    q@ = MatMul(n@, wq@)  qr@ = Reshape(q@, split@)  qt@ = Transpose<perm=[0,2,1,3]>(qr@)
    k@ = MatMul(n@, wk@)  kr@ = Reshape(k@, split@)  kt@ = Transpose<perm=[0,2,3,1]>(kr@)
    v@ = MatMul(n@, wv@)  vr@ = Reshape(v@, split@)  vt@ = Transpose<perm=[0,2,1,3]>(vr@)
    s@ = MatMul(qt@, kt@)  p@ = Softmax(s@)  c@ = MatMul(p@, vt@)
    ct@ = Transpose<perm=[0,2,1,3]>(c@)  cr@ = Reshape(ct@, join@)  o@ = MatMul(cr@, wo@)  r@ = Add(x@, o@)
    u@ = MatMul(r@, up@)  a@ = Relu(u@)  d@ = MatMul(a@, down@)  NEXT = Add(r@, d@)
"""
WEIGHTS = dict.fromkeys(("wq", "wk", "wv", "wo"), (WIDTH, WIDTH)) | {
    "up": (WIDTH, 4 * WIDTH),
    "down": (4 * WIDTH, WIDTH),
}


def write_weight(data: BinaryIO, name: str, shape: tuple[int, int]) -> TensorProto:
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights")
    tensor.external_data.add(key="offset", value=str(data.tell()))
    block = np.random.default_rng(data.tell()).standard_normal(100_003, np.float32) / np.float32(2 * shape[0] ** 0.5)
    data.write(np.resize(block, shape).data)
    return tensor


def write_transformer(path: Path) -> None:
    body = "".join(LAYER.replace("@", str(i)).replace("NEXT", f"x{i + 1}") for i in range(LAYERS))
    constants = f"int64[2] heads = {{{HEADS}, {WIDTH // HEADS}}}, int64[1] width = {{{WIDTH}}}"
    kind = f"float[batch,seq,{WIDTH}]"
    model = parser.parse_model(f"{HEADER} main ({kind} x0) => ({kind} x{LAYERS}) <{constants}> {{ {body} }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(WIDTH, np.float32), "gain"))
    with (path.parent / "weights").open("wb") as data:
        for layer in range(LAYERS):
            model.graph.initializer.extend(write_weight(data, f"{name}{layer}", dims) for name, dims in WEIGHTS.items())
    onnx.save(model, path)


def field_header(number: int, size: int) -> bytes:
    return bytes([number << 3 | 2, *(size >> shift & 0x7F | 0x80 for shift in range(0, 28, 7)), size >> 28])


def write_oversized_file(path: Path) -> None:
    """A table of zeros just past 2 GiB, within the model file. No protobuf library would write this."""
    rows = 2**31 // (4 * WIDTH) + 1
    text = f"{HEADER} main (int64[1] x0) => (float[1,{WIDTH}] y) {{ y = Gather(table, x0) }}"
    model = parser.parse_model(text)
    size = 4 * WIDTH * rows
    start = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, WIDTH]).SerializeToString()
    start += field_header(9, size)
    start = model.graph.SerializeToString() + field_header(5, len(start) + size) + start
    model.ClearField("graph")
    with path.open("wb") as file:
        file.write(model.SerializeToString() + field_header(7, len(start) + size) + start)
        file.truncate(file.tell() + size)


def cap_heap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP_BYTES, HEAP_BYTES))


def optimize_and_run(program: Path, source: Path, example: np.ndarray) -> None:
    result = source.with_name("result.onnx")
    started = time.monotonic()
    subprocess.run([program, "optimize", source, result, "--device", "cpu"], preexec_fn=cap_heap, check=True)
    print(f"Optimized in {time.monotonic() - started:.0f} s")
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_prepacking", "1")
    output = onnxruntime.InferenceSession(result, options).run(None, {"x0": example})[0]
    if not np.isfinite(output).all():
        raise SystemExit("ONNX Runtime's output is not finite")
    print(f"ONNX Runtime ran the result: {output.shape}", flush=True)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("program", type=Path)
    arguments.add_argument("scratch", type=Path)
    options = arguments.parse_args()
    for write, example in (
        (write_oversized_file, np.array([5])),
        (write_transformer, np.ones((1, 2, WIDTH), np.float32)),
    ):
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            write(Path(folder) / "model.onnx")
            optimize_and_run(options.program.resolve(), Path(folder) / "model.onnx", example)


if __name__ == "__main__":
    main()
