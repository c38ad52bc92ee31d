"""`refold run`: the files that it reads and writes, and what it says."""

import os

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_text import write_model

pytestmark = pytest.mark.usefixtures("workspace")


def write_copies(arrays, output_names):
    """A model that copies input xN, which is like arrays[N], to an output of the Nth name."""
    types = [helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for a in arrays]
    graph = helper.make_graph(
        [helper.make_node("Identity", [f"x{i}"], [name]) for i, name in enumerate(output_names)],
        "copies",
        [helper.make_value_info(f"x{i}", kind) for i, kind in enumerate(types)],
        [helper.make_value_info(name, kind) for name, kind in zip(output_names, types, strict=True)],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "model.onnx")


def test_input_names_may_hold_separators(refold):
    write_model('(float[N] "a:0", float[N] "a:0=b") => (float[N] y) { y = Add("a:0", "a:0=b") }')
    np.save("x=1.npy", np.float32([1, 2, 3]))
    refold("run", "model.onnx", "--input", "a:0=x=1.npy", "--input", "a:0=b=x=1.npy", "--output-dir", ".")
    assert np.load("y.npy").tolist() == [2, 4, 6]
    ran = refold.json("run", "model.onnx", "--test-shape", "a:0:5", "--test-shape", "a:0=b:5")
    assert ran["outputs"][0]["shape"] == [5]


def test_run_says_what_input_it_expected(refold):
    write_model("(float[N, 2] a, float[N, 2] b) => (float[N, 2] y) { y = Add(a, b) }")
    np.save("good.npy", np.zeros((1, 2), np.float32))
    np.save("type.npy", np.zeros((1, 2), np.float64))
    np.save("shape.npy", np.zeros((1, 3), np.float32))
    for extra in [], ["--input=b=type.npy"], ["--input=b=shape.npy"]:
        message = refold("run", "model.onnx", "--input=a=good.npy", *extra, status=2).stderr
        assert "'b'" in message and "f32[N,2]" in message


def test_run_times_and_profiles(refold):
    report = refold.json("run", "models/cnn.onnx", "--repeat", "3", "--threads", "1", "--profile")
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert any("Conv" in row["type"] and row["ms"] > 0 for row in report["profile"])


def test_run_sums_up_each_output(refold):
    write_model("(float[N] x) => (float[N] y) { y = Reciprocal(x) }")
    for elements, summary in ([1, 0, 0.25], "[3], from 1 to 4, mean 2.5, 1 not finite"), ([0], "[1], 1 not finite"):
        np.save("x.npy", np.float32(elements))
        assert f"f32{summary}\n" in refold("run", "model.onnx", "--input", "x=x.npy").stdout


def test_npy_files_are_as_numpy_writes_them(refold, workspace):
    rng = np.random.default_rng(0)
    types = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", ml_dtypes.bfloat16]
    arrays = [rng.integers(0, 99, shape).astype(t) for t in types for shape in [(), (0, 2), (5,), (2, 3, 4)]]
    write_copies(arrays, [f"y{i}" for i in range(len(arrays))])
    for order, endianness, version in ("C", "<", (1, 0)), ("F", "<", (2, 0)), ("F", ">", (3, 0)):
        for i, array in enumerate(arrays):
            dtype = array.dtype if array.dtype.kind == "V" else array.dtype.newbyteorder(endianness)
            with open(f"x{i}.npy", "wb") as file:
                np.lib.format.write_array(file, array.astype(dtype, order=order), version)
        refold("run", "model.onnx", *(f"--input=x{i}=x{i}.npy" for i in range(len(arrays))), "--output-dir=out")
        for i, array in enumerate(arrays):
            copy = np.load(f"out/y{i}.npy")
            assert (copy.shape, copy.dtype.str[1:]) == (array.shape, array.dtype.str[1:])
            assert copy.tobytes() == array.tobytes()

    whole = (workspace / "x3.npy").read_bytes()
    for length in 0, 7, 9, 40, len(whole) - 1:
        (workspace / "cut.npy").write_bytes(whole[:length])
        assert "cut.npy" in refold("run", "model.onnx", "--input=x3=cut.npy", status=2).stderr


def test_names_from_a_model_stay_text(refold):
    names = ["../up", "/root", "a/b", "a_b", "\x1b[2J", "n" * 300]
    write_copies([np.float32([0])] * len(names), names)
    assert "\x1b" not in refold("run", "model.onnx", "--output-dir", "out").stdout
    assert "\x1b" not in refold("inspect", "model.onnx", "--graph").stdout
    assert len(os.listdir("out")) == len(names)
    assert sorted(os.listdir()) == ["model.onnx", "models", "out"]
