"""`refold run` keeps a quantized model's tensors in 8 bits, and must give what ONNX Runtime gives node by node."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from model_parts import add_initializers, shape_at
from onnx_text import parse
from run_command import run_model

rng = np.random.default_rng(0)


def levels(dtype, *shape):
    """Signed ones are small, since ONNX Runtime's products saturate on processors without VNNI."""
    return rng.integers(*((-60, 60) if dtype == np.int8 else (0, 256)), shape).astype(dtype)


def floats(low, high, *shape):
    return np.asarray(rng.uniform(low, high, shape), np.float32)


X_SCALE, W_SCALES = np.float32(0.0213), floats(0.002, 0.004, 6)
# x, w and b are a layer's input, weights and bias; y and t are results. A further s is a scale and z a zero point, and
# a last s makes that one for each channel.
CONSTANTS = {
    "xs": X_SCALE,
    "xz": np.uint8(121),
    "ys": np.float32(0.0471),
    "yz": np.uint8(99),
    "ts": np.float32(0.0593),
    "tz": np.uint8(30),
    "signed_z": np.int8(-7),
    "ws": W_SCALES[0],
    "wss": W_SCALES,
    "wzs": levels(np.uint8, 6) // 8 + 112,
    "bs": X_SCALE * W_SCALES[0],
    "bss": X_SCALE * W_SCALES,
    "bias": rng.integers(-9000, 9000, 6).astype(np.int32),
    "huge_bias": np.full(6, 2**31 - 2, np.int32),
    "float_bias": floats(-1, 1, 6),
    "column": floats(0.5, 1, 6, 1),
    "kernel": levels(np.int8, 6, 6, 3, 3),
    "unsigned_kernel": levels(np.uint8, 6, 6, 3, 3),
    "thin_kernel": levels(np.int8, 6, 1, 3, 3),
    "line_kernel": levels(np.int8, 6, 3, 2),
    "matrix": levels(np.int8, 6, 6),
    "unsigned_matrix": levels(np.uint8, 6, 6),
    "nibbles": levels(np.uint8, 5, 1, 8),
    "nibble_scales": floats(0.01, 0.1, 5, 1),
    "half_scales": floats(0.01, 0.1, 5, 1).astype(np.float16),
    "zero": np.float32(0),
    "two": np.float32(2),
    "negative": np.float32(-0.02),
    "tiny": np.float32(1e-7),
}
IMAGE, ROWS = "uint8[N,6,H,W] x", "uint8[N,H,6] x"
IMAGES = f"{IMAGE}, uint8[N,6,H,W] r"
X = "a = DequantizeLinear(x, xs, xz)"
Y = "y = QuantizeLinear(c, ys, yz)"
KERNEL = "w = DequantizeLinear(kernel, ws)"
CONV = "c = Conv<pads=[1,1,1,1]>(a, w, b)"
PLAIN_CONV = f"{X}  {KERNEL}  b = DequantizeLinear(bias, bs)  {CONV}"
AGAIN = "q = QuantizeLinear(c, ys, yz)  d = DequantizeLinear(q, ys, yz)"
LAST = "y = QuantizeLinear(e, ts, tz)"
DYNAMIC = "q, s, z = DynamicQuantizeLinear(x)"
NBITS = "com.microsoft.MatMulNBits<K=6, N=5, bits=4, block_size=16"

# Each case has its inputs, its nodes, and the operators that must be left beside those that only move elements.
CASES = {
    "conv": (IMAGE, f"{PLAIN_CONV}  {Y}", "QuantizedConv"),
    "conv_by_channel": (
        IMAGE,
        f"""{X}  w = DequantizeLinear<axis=0>(unsigned_kernel, wss, wzs)  b = DequantizeLinear<axis=0>(bias, bss)
            {CONV}  k = Clip(c, zero, two)  y = QuantizeLinear(k, ys, yz)""",
        "QuantizedConv",
    ),
    "signed_depthwise": (
        "int8[N,6,H,W] x",
        """a = DequantizeLinear(x, xs, signed_z)  w = DequantizeLinear(thin_kernel, ws)
           c = Conv<group=6, pads=[1,1,1,1], strides=[2,1]>(a, w)  k = Relu(c)  y = QuantizeLinear(k, ys, signed_z)""",
        "QuantizedConv",
    ),
    "grouped_line_to_floats": (
        "uint8[N,6,W] x",
        f"{X}  w = DequantizeLinear(line_kernel, ws)  y = Conv<group=2, pads=[1,0]>(a, w, float_bias)",
        "QuantizedConv",
    ),
    "residual_and_activation": (
        IMAGE,
        f"{PLAIN_CONV}  {AGAIN}  s = Add(a, d)  e = Relu(s)  {LAST}",
        "QuantizedConv",
    ),
    "swish": (IMAGE, f"{PLAIN_CONV}  {AGAIN}  g = Sigmoid(d)  e = Mul(d, g)  {LAST}", "QuantizedConv"),
    "swish_quantized_at_each_step": (
        IMAGE,
        f"""{PLAIN_CONV}  {AGAIN}  g = Sigmoid(d)  gq = QuantizeLinear(g, ws)  gd = DequantizeLinear(gq, ws)
            m = Mul(d, gd)  mq = QuantizeLinear(m, ts, tz)  md = DequantizeLinear(mq, ts, tz)
            o = DequantizeLinear(yz, xs, xz)  e = Add(o, md)  {LAST}""",
        "QuantizedConv",
    ),
    "bias_after_the_product": (
        ROWS,
        f"""{X}  w = DequantizeLinear(matrix, ws)  c = MatMul(a, w)  {AGAIN}
            b = DequantizeLinear(wzs, xs, xz)  e = Add(b, d)  {LAST}""",
        "QuantizedMatMul",
    ),
    "max_pool": (
        IMAGE,
        f"{X}  c = MaxPool<kernel_shape=[2,2], pads=[1,1,0,0]>(a)  y = QuantizeLinear(c, xs, xz)",
        "MaxPool",
    ),
    "squeeze_and_excite": (
        IMAGE,
        f"{X}  c = GlobalAveragePool(a)  {AGAIN}  e = Mul(a, d)  {LAST}",
        "QuantizedGlobalPool QuantizedMul",
    ),
    "concat": (IMAGES, f"{X}  b = DequantizeLinear(r, ys, yz)  c = Concat<axis=1>(a, b)  {Y}", "Lookup"),
    "gemm": (
        "uint8[N,6,1,1] x",
        f"""{X}  f = Flatten(a)  w = DequantizeLinear<axis=0>(matrix, wss)  b = DequantizeLinear<axis=0>(bias, bss)
            c = Gemm<transB=1>(f, w, b)  {Y}""",
        "QuantizedMatMul",
    ),
    "transposed_weights": (
        ROWS,
        f"{X}  w = DequantizeLinear<axis=0>(matrix, wss)  t = Transpose(w)  y = MatMul(a, t)",
        "QuantizedMatMul",
    ),
    "two_activations": (ROWS, f"{X}  t = Transpose<perm=[0,2,1]>(a)  c = MatMul(a, t)  {Y}", "QuantizedMatMul"),
    "dynamic_product": (
        "float[N,H,6] x",
        f"""{DYNAMIC}  i = MatMulInteger(q, unsigned_matrix, z, wzs)  f = Cast<to=1>(i)  k = Mul(s, wss)
            m = Mul(f, k)  y = Add(float_bias, m)""",
        "DynamicQuantizeLinear QuantizedMatMul",
    ),
    "dynamic_conv": (
        "float[N,6,H,W] x",
        f"""{DYNAMIC}  i = ConvInteger<pads=[1,1,1,1]>(q, unsigned_kernel, z, xz)  f = Cast<to=1>(i)
            k = Mul(s, ws)  y = Mul(f, k)""",
        "DynamicQuantizeLinear QuantizedConv",
    ),
    "dynamic_operator": (
        "float[N,H,6] x",
        'y = com.microsoft.DynamicQuantizeMatMul(x, matrix, wss, "", float_bias)',
        "DynamicQuantizeLinear QuantizedMatMul",
    ),
    "linear_operators": (
        IMAGE,
        """q = QLinearConv<pads=[1,1,1,1]>(x, xs, xz, kernel, ws, signed_z, ys, yz, bias)
           y = com.microsoft.QLinearAdd(q, ys, yz, x, xs, xz, ts, tz)""",
        "QuantizedConv",
    ),
    "gemm_operator": (
        "uint8[N,6] x",
        "y = com.microsoft.QGemm<transB=1>(x, xs, xz, matrix, ws, signed_z, bias, ys, yz)",
        "QuantizedMatMul",
    ),
    "packed": ("float[N,H,6] x", f"m = {NBITS}>(x, nibbles, nibble_scales)  y = Relu(m)", "StoredMatMulNBits"),
    "packed_and_rounded": (
        "float[N,H,6] x",
        f"y = {NBITS}, accuracy_level=4>(x, nibbles, nibble_scales)",
        "StoredMatMulNBits",
    ),
    # Near misses.
    "scales_along_the_sum": (
        ROWS,
        f"{X}  w = DequantizeLinear<axis=0>(matrix, wss)  y = MatMul(a, w)",
        "DequantizeLinear MatMul",
    ),
    "activations_by_channel": (
        ROWS,
        "a = DequantizeLinear<axis=2>(x, wss, wzs)  w = DequantizeLinear(matrix, ws)  y = MatMul(a, w)",
        "DequantizeLinear MatMul",
    ),
    "sum_of_any_length": (
        ROWS,
        f"{X}  t = Transpose<perm=[0,2,1]>(a)  y = MatMul(t, a)",
        "DequantizeLinear MatMul",
    ),
    "scaled_gemm": (
        "uint8[N,6] x",
        f"{X}  w = DequantizeLinear(matrix, ws)  y = Gemm<alpha=2.0>(a, w)",
        "DequantizeLinear Gemm",
    ),
    "bias_in_other_steps": (
        IMAGE,
        f"{X}  {KERNEL}  b = DequantizeLinear<axis=0>(bias, bss)  {CONV}  {Y}",
        "QuantizedConv QuantizeLinear",
    ),
    "bias_would_overflow": (
        IMAGE,
        f"{X}  {KERNEL}  b = DequantizeLinear(huge_bias, bs)  {CONV}  {Y}",
        "QuantizedConv QuantizeLinear",
    ),
    "floats_are_read_twice": (
        IMAGE,
        f"{PLAIN_CONV}  {AGAIN}  y = Max(c, d)",
        "QuantizedConv QuantizeLinear DequantizeLinear Max",
    ),
    "residual_is_broadcast": (
        f"{IMAGE}, uint8[N,6,1,1] r",
        f"{PLAIN_CONV}  {AGAIN}  o = DequantizeLinear(r, xs, xz)  e = Add(d, o)  {LAST}",
        "QuantizedConv QuantizedAdd",
    ),
    "levels_are_read_in_other_steps": (
        IMAGE,
        f"{PLAIN_CONV}  q = QuantizeLinear(c, ys, yz)  d = DequantizeLinear(q, xs, yz)  e = Add(d, a)  {LAST}",
        "QuantizedConv QuantizedAdd",
    ),
    "scale_by_row": (
        "uint8[N,6,6] x",
        "i = MatMulInteger(x, matrix)  f = Cast<to=1>(i)  y = Mul(f, column)",
        "QuantizedMatMul Cast Mul",
    ),
    "negative_scale_turns_the_order": (
        IMAGE,
        f"a = DequantizeLinear(x, negative, xz)  c = MaxPool<kernel_shape=[2,2], pads=[1,1,0,0]>(a)  {Y}",
        "DequantizeLinear MaxPool QuantizeLinear",
    ),
    "sum_in_far_finer_steps": (
        IMAGES,
        f"{X}  b = DequantizeLinear(r, xs, xz)  c = Add(a, b)  y = QuantizeLinear(c, tiny, yz)",
        "DequantizeLinear Add QuantizeLinear",
    ),
    "function_of_two_tensors": (
        IMAGES,
        f"{X}  b = DequantizeLinear(r, xs, xz)  c = Sub(a, b)  {Y}",
        "DequantizeLinear Sub QuantizeLinear",
    ),
    "functions_of_two_tensors": (
        IMAGES,
        f"""{X}  c = Sigmoid(a)  {AGAIN}  o = DequantizeLinear(r, xs, xz)  e = Mul(d, o)  {LAST}""",
        "Lookup QuantizedMul",
    ),
    "scales_are_fed": (
        "float[N,H,6] x, float[5,1] fed",
        f"y = {NBITS}>(x, nibbles, fed)",
        "MatMulNBits",
    ),
}
SIZES = [{"N": 2, "H": 9, "W": 7}, {"N": 1, "H": 1, "W": 1}]
MOVES = {"Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Concat"}


def draw_input(random: np.random.Generator, declared: onnx.ValueInfoProto, sizes: dict[str, int]) -> np.ndarray:
    shape = shape_at(declared, sizes)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
    return (random.standard_normal(shape) if dtype.kind == "f" else random.integers(0, 256, shape)).astype(dtype)


def build_model(inputs: str, nodes: str) -> onnx.ModelProto:
    model = parse(f"({inputs}) => (y) {{ {nodes} }}", domains=["com.microsoft"])
    read = sorted({name for node in model.graph.node for name in node.input} & CONSTANTS.keys())
    add_initializers(model, **{name: CONSTANTS[name] for name in read})
    return model


def run(refold, folder: Path, model: onnx.ModelProto, feed: dict[str, np.ndarray]) -> tuple[np.ndarray, set[str]]:
    """Returns y, and the operators that ran beside those that only move elements."""
    y, calls = run_model(refold, folder, model, feed, "--repeat", 1)
    return y, {name.removeprefix("ChannelsLast").removeprefix("com.microsoft.") for name in calls} - MOVES


@pytest.mark.parametrize("name", CASES)
def test_run_matches_the_separate_nodes(refold, referee, tmp_path: Path, name: str) -> None:
    inputs, nodes, operators = CASES[name]
    model = build_model(inputs, nodes)
    session = referee(model)
    random = np.random.default_rng(0)
    for sizes in SIZES:
        feed = {declared.name: draw_input(random, declared, sizes) for declared in model.graph.input}
        actual, left = run(refold, tmp_path, model, feed)
        expected = session.run(None, feed)[0]
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, atol=2e-5, rtol=1e-5, strict=True)
        else:  # a result that is almost halfway between two levels may get either
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            assert np.abs(actual.astype(int) - expected).sum() <= expected.size // 300
        if sizes is SIZES[0]:
            assert left == set(operators.split())


@pytest.mark.parametrize("name", ["residual_and_activation", "squeeze_and_excite", "dynamic_product", "packed"])
def test_an_empty_batch_gives_an_empty_result(refold, tmp_path: Path, name: str) -> None:
    model = build_model(*CASES[name][:2])
    x = draw_input(np.random.default_rng(0), model.graph.input[0], {"N": 0, "H": 3, "W": 2})
    assert run(refold, tmp_path, model, {"x": x})[0].shape[:-1] == x.shape[:-1]


def test_16_bit_scales_are_stored_too(refold, referee, tmp_path: Path) -> None:
    model = build_model("float16[N,6] x", f"y = {NBITS}>(x, nibbles, half_scales)")
    feed = {"x": draw_input(np.random.default_rng(0), model.graph.input[0], {"N": 3})}
    actual, left = run(refold, tmp_path, model, feed)
    np.testing.assert_allclose(actual, referee(model).run(None, feed)[0], atol=2e-3, strict=True)
    assert left == {"Cast", "StoredMatMulNBits"}
