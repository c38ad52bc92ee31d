"""`run` keeps images channels-last between convolutions. Holds that against ONNX Runtime, and counts the Transposes."""

import numpy as np
import pytest
from model_parts import add_initializers
from onnx_text import parse
from run_command import run_model

WEIGHTS = {
    "w": (8, 3, 3, 3),
    "point": (8, 8, 1, 1),
    "wide": (8, 16, 1, 1),
    "depth": (8, 1, 3, 3),
    "doubling": (16, 1, 3, 3),
    "up": (8, 5, 2, 2),
    "line": (8, 8, 3),
    "bias": (8,),
    "pair": (2,),
    "triple": (3,),
    "planes": (8, 1, 1),
    "matrix": (8, 8),
}
INTEGERS = {
    "one": [1],
    "two": [2],
    "six": [6],
    "last": [-1],
    "margins": [0, 0, 1, 2, 0, 0, 2, 0],
    "sequence": [0, 8, -1],
    "halves": [0, 2, -1],
    "thirds": [0, 3, -1],
    "grouped": [0, 2, 4, 6, 8],
    "ungrouped": [0, 8, 6, 8],
    "misgrouped": [0, 2, 4, 8, 6],
}
SIZES = [(1, 3, 6, 8), (2, 3, 5, 3), (0, 3, 6, 8)]

# What follows `c = Conv(x, w)`, and how many Transposes may run, the one before that Conv included.
CASES = {
    "residual": ("d = Conv<group=8, pads=[1,1,1,1]>(c, depth, bias) r = Relu(d) y = Add(r, c)", 2),
    "squeeze and excite": ("g = GlobalAveragePool(c) e = Conv(g, point) s = Sigmoid(e) y = Mul(c, s)", 2),
    "pools": ("m = MaxPool<kernel_shape=[2,2]>(c) y = AveragePool<kernel_shape=[3,1], pads=[1,0,1,0]>(m)", 2),
    "batch norm": ("v = Abs(bias) b = BatchNormalization(c, bias, bias, bias, v) y = Conv(b, point)", 2),
    "instance norm": ("n = InstanceNormalization(c, bias, bias) r = Relu(n) y = Conv(r, point)", 2),
    "by channel": ("p = PRelu(c, planes) y = Conv(p, point)", 2),
    "by column": ("m = ReduceMax<axes=[0,1,2], keepdims=0>(x) a = Sub(c, m) y = Conv(a, point)", 2),
    "concat": ("r = Neg(c) j = Concat<axis=-3>(c, r) y = Conv(j, wide)", 2),
    "concat with the input": ("y = Concat<axis=1>(x, c)", 2),
    "split": ("a, b = Split<axis=1>(c) y = Mul(a, b)", 2),
    "slice": ("a = Slice(c, two, six, one) y = Slice(a, one, six, last)", 2),
    "pad": ('p = Pad<mode="reflect">(c, margins) y = Conv(p, point)', 2),
    "nearest": ("s = Constant<value=float[4] {1,1,2,3}>() r = Resize(c, , s) y = Conv(r, point)", 2),
    "linear": ('s = Constant<value=float[4] {1,1,2,1.5}>() r = Resize<mode="linear">(c, , s) y = Conv(r, point)', 2),
    "transposed": ("y = ConvTranspose<strides=[2,2]>(c, up)", 2),
    "mean": ("y = ReduceMean<axes=[2,3], keepdims=0>(c)", 1),
    "sum of channels": ("y = ReduceSum<keepdims=0>(c, one)", 1),
    "softmax": ("s = Softmax<axis=1>(c) y = Conv(s, point)", 2),
    "own transposes": (
        "t = Transpose<perm=[0,2,3,1]>(c) m = MatMul(t, matrix) b = Transpose<perm=[0,3,1,2]>(m) y = Conv(b, point)",
        2,
    ),
    "another transpose": ("y = Transpose<perm=[3,1,0,2]>(c)", 2),
    "shape": ("s = Shape<start=1>(c) y = Cast<to=1>(s)", 1),
    "quantized": (
        "k = Constant<value=float {0.5}>() q = QuantizeLinear(c, k)"
        " m = MaxPool<kernel_shape=[3,2], pads=[1,0,1,1]>(q) y = DequantizeLinear(m, k)",
        2,
    ),
    "within a branch": (
        "k = Constant<value=float {0}>() s = ReduceSum<keepdims=0>(x) p = Less(s, k)"
        " i = If<then_branch=a () => (float[] t) {t = Conv(c, point)},"
        " else_branch=b () => (float[] e) {e = Neg(c)}>(p) y = Add(i, c)",
        4,
    ),
    # Near misses, which go back to the first order.
    "indices": ("m, i = MaxPool<kernel_shape=[2,2]>(c) y = Cast<to=1>(i)", 2),
    "sum of rows": ("s = ReduceSum<keepdims=0>(c, two) y = Conv(s, line)", 4),
    "softmax of columns": ("y = Softmax(c)", 2),
    "two filters for each channel": ("y = Conv<group=8>(c, doubling)", 2),
    "flatten": ("y = Flatten(c)", 2),
}
SHUFFLE = "g = Reshape(c, {}) t = Transpose<perm=[0,2,1,3,4]>(g) s = Reshape(t, ungrouped) y = Conv(s, point)"
GROUP_NORM = (
    "g = Reshape(c, {0}) n = InstanceNormalization(g, {1}, {1}) s = Shape(c) r = Reshape(n, s) y = Conv(r, point)"
)
FIXED_SIZE_CASES = {
    "group norm": (GROUP_NORM.format("halves", "pair"), 2),
    "groups that cut through channels": (GROUP_NORM.format("thirds", "triple"), 4),
    "sequence": ("r = Reshape(c, sequence) y = Transpose<perm=[0,2,1]>(r)", 1),
    "shuffle": (SHUFFLE.format("grouped"), 3),
    "shuffle through other pixels": (SHUFFLE.format("misgrouped"), 5),
}


def build_model(body, dims):
    """Weights and pixels are small whole numbers, so that no order of summation changes a maximum or a level."""
    model = parse(f"(float[{dims}] x) => (float[] y) {{ c = Conv<pads=[1,1,1,1]>(x, w) {body} }}")
    random = np.random.default_rng(1)
    arrays = {name: random.integers(-3, 4, shape).astype(np.float32) for name, shape in WEIGHTS.items()}
    arrays |= {name: np.array(items, np.int64) for name, items in INTEGERS.items()}
    add_initializers(model, **arrays)
    return model


def check(refold, referee, folder, model, sizes, transposes):
    session = referee(model)
    for size in sizes:
        x = np.random.default_rng(2).integers(-3, 4, size).astype(np.float32)
        actual, calls = run_model(refold, folder, model, {"x": x})
        (expected,) = session.run(None, {"x": x})
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5 * np.abs(expected).max(initial=1))
        assert calls.get("Transpose", 0) <= transposes


@pytest.mark.parametrize("name", CASES)
def test_any_size(refold, referee, tmp_path, name):
    body, transposes = CASES[name]
    check(refold, referee, tmp_path, build_model(body, "N,3,H,W"), SIZES, transposes)


@pytest.mark.parametrize("name", FIXED_SIZE_CASES)
def test_views(refold, referee, tmp_path, name):
    body, transposes = FIXED_SIZE_CASES[name]
    check(refold, referee, tmp_path, build_model(body, "N,3,6,8"), [(1, 3, 6, 8), (3, 3, 6, 8)], transposes)


@pytest.mark.parametrize("extreme", [np.inf, 1e30])
def test_an_extreme_pixel_stays_within_its_windows(refold, referee, tmp_path, extreme):
    """These sizes take Winograd's method."""
    model = parse("(float[1,32,24,24] x) => (float[1,32,24,24] y) { y = Conv<pads=[1,1,1,1]>(x, w) }")
    random = np.random.default_rng(3)
    add_initializers(model, w=random.normal(size=(32, 32, 3, 3)).astype(np.float32))
    x = random.normal(size=(1, 32, 24, 24)).astype(np.float32)
    x[0, 3, 9, 6] = extreme
    actual, _ = run_model(refold, tmp_path, model, {"x": x})
    assert (np.abs(actual) > 1e3).sum() == 32 * 9
    np.testing.assert_allclose(actual, referee(model).run(None, {"x": x})[0], 1e-5, 1e-4)
