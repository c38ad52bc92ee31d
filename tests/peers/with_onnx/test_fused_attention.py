"""`refold run` joins spelled-out attention, GELU and normalizations, and must still give what ONNX Runtime gives."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from model_parts import shape_at
from onnx_text import parse
from run_command import run_model

CONSTANTS = """
    float zero = {0}, float half = {0.5}, float three = {3}, float lowest = {-3.4028234e38},
    int64 first = {0}, int64 second = {1}, int64 third = {2}, int64[1] axis2 = {2},
    int64[4] to_heads = {0, 0, 4, 3}, int64[3] to_tokens = {0, 0, 12}, int64[5] to_parts = {0, 0, 3, 4, 3},
    int64[3] thirds = {12, 12, 12}, int64[5] repeats = {1, 1, 2, 1, 1}, int64[4] repeated = {0, 4, -1, 3},
    int64[5] to_windows = {-1, 2, 4, 5, 5}, int64[4] from_windows = {-1, 4, 5, 5}, int64[5] tiles = {1, 2, 1, 1, 1},
    int64[1] axis1 = {1}, float one = {1}, float two = {2}, float root_two = {1.4142135}, float epsilon = {0.001}
"""
HEADS = "float[B,4,S,3] q, float[B,4,T,3] k, float[B,4,T,3] v"
GROUPED = "float[B,4,S,3] q, float[B,2,T,3] k, float[B,2,T,3] v"
SCORES = "kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)"
MIX = "p = Softmax(m)  y = MatMul(p, v)"
SPLIT_HEADS = """
    q4 = Reshape(q, to_heads)  qh = Transpose<perm=[0,2,1,3]>(q4)
    k4 = Reshape(k, to_heads)  kh = Transpose<perm=[0,2,3,1]>(k4)
    v4 = Reshape(v, to_heads)  vh = Transpose<perm=[0,2,1,3]>(v4)
"""
MERGE_HEADS = "o = MatMul(p, vh)  ot = Transpose<perm=[0,2,1,3]>(o)  y = Reshape(ot, to_tokens)"
ERF = "d = Div(x, root_two)  e = Erf(d)  g = Add(e, one)  h = Mul(x, g)"
ROOT_MEAN_SQUARE = "q = Pow(c, two)  v = ReduceMean<axes=[-1]>(q)  a = Add(v, epsilon)  r = Sqrt(a)"
NORMALIZED = f"m = ReduceMean<axes=[-1]>(x)  c = Sub(x, m)  {ROOT_MEAN_SQUARE}  n = Div(c, r)"


def repeating(axis: str, shape: str) -> str:
    return f"""
        k5 = Unsqueeze(k, {axis})  ke = Expand(k5, {shape})  kr = Reshape(ke, repeated)
        v5 = Unsqueeze(v, {axis})  ve = Expand(v5, {shape})  vr = Reshape(ve, repeated)
        kt = Transpose<perm=[0,1,3,2]>(kr)  s = MatMul(q, kt)  p = Softmax(s)  y = MatMul(p, vr)"""


# Each case has its inputs, its nodes, and the operators that must be left beside views.
FUSED = {"FusedAttention"}
CASES = {
    "scaled_dot_product_attention": (
        "float[B,S,12] q, float[B,T,12] k, float[B,T,12] v, float[B,1,S,T] mask",
        f"""{SPLIT_HEADS}  root = Sqrt(half)  qs = Mul(qh, root)  ks = Mul(kh, root)  s = MatMul(qs, ks)
            m = Add(s, mask)  w = Softmax(m)  bad = IsNaN(w)  p = Where(bad, zero, w)  {MERGE_HEADS}""",
        FUSED,
    ),
    "packed_and_gathered": (
        "float[B,S,36] x",
        f"""x5 = Reshape(x, to_parts)  parts = Transpose<perm=[2,0,3,1,4]>(x5)
            q = Gather(parts, first)  k = Gather(parts, second)  vh = Gather(parts, third)
            {SCORES}  m = Div(s, three)  p = Softmax(m)  {MERGE_HEADS}""",
        FUSED,
    ),
    "packed_and_split": (
        "float[B,S,36] x",
        f"q, k, v = Split<axis=2>(x, thirds)  {SPLIT_HEADS}  s = MatMul(qh, kh)  p = Softmax(s)  {MERGE_HEADS}",
        FUSED,
    ),
    "bias_and_two_choices": (
        f"{HEADS}, float[4,S,T] bias, bool[S,T] shown, bool[B,1,1,T] hidden",
        f"{SCORES}  a = Add(bias, s)  b = Where(shown, a, lowest)  m = Where(hidden, lowest, b)  {MIX}",
        FUSED,
    ),
    "capped": (HEADS, f"{SCORES}  a = Mul(s, half)  t = Tanh(a)  m = Mul(t, three)  {MIX}", FUSED),
    "mask_widens_the_batch": (
        "float[4,S,3] q, float[1,4,T,3] k, float[T,3] v, float[B,1,1,T] mask",
        f"{SCORES}  m = Add(s, mask)  {MIX}",
        FUSED,
    ),
    "repeated_heads": (GROUPED, repeating("axis2", "repeats"), FUSED),
    "windows": (
        "float[W,4,5,3] q, float[W,4,5,3] k, float[W,4,5,3] v, float[4,5,5] bias, float[2,1,5,5] mask",
        f"""{SCORES}  a = Add(s, bias)  b = Reshape(a, to_windows)  c = Add(b, mask)
            m = Reshape(c, from_windows)  {MIX}""",
        FUSED,
    ),
    "multi_head_attention": (
        "float[2,19,12] q, float[2,19,12] k, float[2,19,12] values, float[2,4,19,19] bias",
        'y = com.microsoft.MultiHeadAttention<num_heads=4>(q, k, values, "", "", bias)',
        FUSED,
    ),
    "tiled_heads_are_not_groups": (GROUPED, repeating("axis1", "tiles"), FUSED | {"Expand"}),
    "softmax_over_queries": (HEADS, f"{SCORES}  p = Softmax<axis=2>(s)  y = MatMul(p, v)", {"MatMul", "Softmax"}),
    "scale_after_the_mask": (
        f"{HEADS}, float[S,T] mask",
        f"{SCORES}  a = Add(s, mask)  m = Mul(a, half)  {MIX}",
        {"MatMul", "Softmax"},
    ),
    "nan_becomes_a_half": (
        f"{HEADS}, float[S,T] mask",
        f"{SCORES}  m = Add(s, mask)  w = Softmax(m)  bad = IsNaN(w)  p = Where(bad, half, w)  y = MatMul(p, v)",
        {"MatMul", "Softmax"},
    ),
    "weights_read_twice": (
        HEADS,
        f"{SCORES}  p = Softmax(s)  a = MatMul(p, v)  b = MatMul(p, k)  y = Add(a, b)",
        {"MatMul", "Softmax"},
    ),
    "gelu": ("float[B,S,5] x", f"{ERF}  y = Mul(h, half)", {"Gelu"}),
    "gelu_with_another_factor": ("float[B,S,5] x", f"{ERF}  y = Mul(h, three)", {"Div"}),
    "layer_norm": (
        "float[B,S,5] x, float[5] scale, float[1,5] bias",
        f"{NORMALIZED}  s = Mul(scale, n)  y = Add(s, bias)",
        {"LayerNormalization"},
    ),
    "layer_norm_scaled_by_row": (
        "float[B,5,5] x, float[5,1] scale",
        f"{NORMALIZED}  y = Mul(n, scale)",
        {"LayerNormalization", "Mul"},
    ),
    "rms_norm": (
        "float[B,S,5] c, float[5] scale",
        f"{ROOT_MEAN_SQUARE}  i = Reciprocal(r)  n = Mul(c, i)  y = Mul(n, scale)",
        {"RMSNormalization"},
    ),
    "layer_norm_broadcast_by_its_ones": (
        "float[B,1,5] x",
        f"""m = ReduceMean<axes=[-1]>(x)  c = Sub(x, m)  {ROOT_MEAN_SQUARE}
            ones = Constant<value=float[3,1] {{1, 1, 1}}>()  i = Div(ones, r)  y = Mul(c, i)""",
        {"ReduceMean", "Sub", "Pow", "Add", "Div", "Mul"},
    ),
}
SIZES = [{"B": 2, "S": 19, "T": 101, "W": 4}, {"B": 1, "S": 1, "T": 7, "W": 2}, {"B": 2, "S": 0, "T": 3, "W": 2}]


def draw_input(rng: np.random.Generator, declared: onnx.ValueInfoProto, sizes: dict[str, int]) -> np.ndarray:
    """A mask hides its first row with -inf and its last with the lowest float. Other tensors end in an infinity."""
    shape = shape_at(declared, sizes)
    array = rng.standard_normal(shape).astype(np.float32)
    if declared.type.tensor_type.elem_type == onnx.TensorProto.BOOL:
        return array > 0
    if declared.name == "mask" and array.size > shape[-1]:
        array[array < -1] = array.reshape(-1, shape[-1])[0] = -np.inf
        array.reshape(-1, shape[-1])[-1] = np.finfo(np.float32).min
    elif declared.name == "v" and array.size:
        array.flat[-1] = np.inf
    return array


@pytest.mark.parametrize("name", CASES)
def test_run_matches_the_separate_nodes(refold, referee, tmp_path: Path, name: str) -> None:
    inputs, nodes, operators = CASES[name]
    model = parse(f"({inputs}) => (float[] y) <{CONSTANTS}> {{ {nodes} }}", domains=["com.microsoft"])
    session = referee(model)
    rng = np.random.default_rng(0)
    for sizes in SIZES:
        feed = {declared.name: draw_input(rng, declared, sizes) for declared in model.graph.input}
        actual, calls = run_model(refold, tmp_path, model, feed)
        np.testing.assert_allclose(actual, session.run(None, feed)[0], atol=1e-5, strict=True)
        if sizes is SIZES[0]:
            left = calls.keys() - {"Reshape", "Unsqueeze"}
            is_expanded = "com.microsoft" in nodes  # and so has nodes that only compute sizes
            assert (left & {*FUSED, "Softmax"} if is_expanded else left) == operators
