"""ONNX Runtime's transformer optimizer fuses as much in a result as in its original.

Each model is one layer, spelled as PyTorch exports Hugging Face's.
"""

import re
from collections import Counter

import numpy as np
import onnx
import pytest
from model_parts import add_initializers
from onnx_text import parse
from onnxruntime.transformers.optimizer import optimize_by_fusion

HEADS, WIDTH = 2, 8
CONSTANTS = {
    "zero": 0, "one": 1, "at0": [0], "at1": [1], "at2": [2], "last": [-1], "end": [2**31],
    "heads": [0, 0, HEADS, WIDTH // HEADS], "merged": [0, 0, WIDTH], "positions": [list(range(16))],
    "unit": np.float32(1), "two": np.float32(2), "half": np.float32(0.5), "hidden": np.float32(-10000),
}  # fmt: skip
TABLES = {"words": 32, "kinds": 2, "places": 16}

EMBEDDINGS = """
    shape = Shape(ids) length = Gather(shape, one) stop = Unsqueeze(length, at0)
    counted = Slice(positions, at0, stop, at1, at1)
    word = Gather(words, ids) kind = Gather(kinds, types) place = Gather(places, counted)
    token = Add(word, kind) embedded = Add(token, place)
    x = LayerNormalization(embedded, b_scale, b_shift)
    row = Unsqueeze(mask, at1) rows = Unsqueeze(row, at2)
    q0 = MatMul(x, w_q) q1 = Add(b_q, q0)
    k0 = MatMul(x, w_k)
    v0 = MatMul(x, w_v) v1 = Add(b_v, v0) v2 = Reshape(v1, heads) v = Transpose<perm=[0,2,1,3]>(v2)
"""
BERT_HEADS = """
    q2 = Reshape(q1, heads) q = Transpose<perm=[0,2,1,3]>(q2)
    k1 = Add(b_k, k0) k2 = Reshape(k1, heads) k = Transpose<perm=[0,2,3,1]>(k2)
"""
OUTPUT = """
    weights = Softmax<axis=-1>(scores) context = MatMul(weights, v)
    c0 = Transpose<perm=[0,2,1,3]>(context) c1 = Reshape(c0, merged) c2 = MatMul(c1, w_o) c3 = Add(b_o, c2)
    residual = Add(x, c3) y = LayerNormalization(residual, b_scale2, b_shift2)
"""
EAGER = """
    seen = Cast<to=1>(rows) unseen = Sub(unit, seen) penalty = Mul(unseen, hidden)
    product = MatMul(q, k) scaled = Div(product, two) scores = Add(scaled, penalty)
"""
SDPA = """
    square = Concat<axis=0>(at1, at1, stop, stop) full = Expand(rows, square)
    seen = Cast<to=1>(full) unseen = Sub(unit, seen) is_unseen = Cast<to=9>(unseen)
    penalty = Where(is_unseen, hidden, unseen)
    dims = Shape(q) width = Slice(dims, last, end) real = Cast<to=1>(width) root = Sqrt(real) scale = Div(unit, root)
    q_scale = Sqrt(scale) k_scale = Sqrt(scale) q_scaled = Mul(q, q_scale) k_scaled = Mul(k, k_scale)
    product = MatMul(q_scaled, k_scaled) scores = Add(product, penalty)
"""
WHISPER = """
    q2 = Mul(q1, half) q3 = Reshape(q2, heads) q = Transpose<perm=[0,2,1,3]>(q3)
    k1 = Reshape(k0, heads) k = Transpose<perm=[0,2,3,1]>(k1) scores = MatMul(q, k)
"""


def build_model(attention):
    body = EMBEDDINGS + attention + OUTPUT
    model = parse(f"(int64[B,S] ids, int64[B,S] types, int64[B,S] mask) => (float[B,S,{WIDTH}] y) {{ {body} }}")
    rng = np.random.default_rng(0)
    shapes = {name: (WIDTH,) * (2 if name[0] == "w" else 1) for name in sorted(re.findall(r"\b[wb]_\w+", body))}
    shapes |= {name: (rows, WIDTH) for name, rows in TABLES.items()}
    arrays = CONSTANTS | {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    add_initializers(model, **arrays)
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    return model


def fused_operators(path, kind):
    graph = optimize_by_fusion(onnx.load(path), kind, HEADS, WIDTH).model.graph
    return Counter(node.op_type for node in graph.node)


@pytest.mark.parametrize(
    ("kind", "attention"),
    [("bert", BERT_HEADS + EAGER), ("bert", BERT_HEADS + SDPA), ("bart", WHISPER)],
    ids=["eager BERT", "BERT with sdpa", "Whisper"],
)
def test_the_same_operators_are_fused(refold, tmp_path, kind, attention):
    source, result = tmp_path / "source.onnx", tmp_path / "result.onnx"
    onnx.save(build_model(attention), source)
    refold("optimize", source, result, "--device", "cpu")
    expected = fused_operators(source, kind)
    assert expected["Attention"] == expected["EmbedLayerNormalization"] == 1
    assert fused_operators(result, kind) == expected


def test_an_unusual_scale_does_not_invite_a_fusion_that_would_ignore_it(refold, tmp_path):
    unusual = SDPA.replace("q_scale = Sqrt(scale) k_scale = Sqrt(scale)", "q_scale = Abs(two) k_scale = Abs(two)")
    source, result = tmp_path / "source.onnx", tmp_path / "result.onnx"
    onnx.save(build_model(BERT_HEADS + unusual), source)
    assert "merge-scales" in refold.json("optimize", source, result, "--device", "cpu")["rules"]
    assert fused_operators(source, "bert")["Attention"] == fused_operators(result, "bert")["Attention"] == 0
