"""Holds ONNX Runtime's own operators against its CPU provider."""

import re
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from runtime_cases import CASES, IN_DEFAULT_DOMAIN, Case, levels, normal, scales, weights

TOLERANCES = {"float16": 5e-3, "float32": 2e-5}


def build_model(case, symbols=None):
    """The operands are initializers, apart from those for which `symbols` gives the names of the leading dims."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(case.inputs)]
    inputs, initializers = [], []
    for index, (name, x) in enumerate(zip(names, case.inputs, strict=True)):
        if leading := (symbols or {}).get(index):
            dims = [*leading, *x.shape[len(leading) :]]
            inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), dims))
        elif name:
            initializers.append(numpy_helper.from_array(np.array(x, order="C"), name))
    results = [f"y{i}" if i in case.outputs else "" for i in range(max(case.outputs) + 1)]
    domain = "" if case.op in IN_DEFAULT_DOMAIN else "com.microsoft"
    node = helper.make_node(case.op, names, results, domain=domain, **case.attributes)
    outputs = [onnx.ValueInfoProto(name=name) for name in results if name]
    opsets = [helper.make_opsetid("", 14), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "case", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def assert_agrees(case, actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        tolerance = (case.tolerance or TOLERANCES[expected.dtype.name]) * np.abs(expected).max(initial=1)
        np.testing.assert_allclose(actual, expected, 0, tolerance, equal_nan=False)
        return
    steps = np.abs(actual.astype(int) - expected)
    ties = expected.size // 100 if expected.dtype.itemsize == 1 else 0
    assert steps.max() <= 1 and steps.sum() <= ties


@pytest.mark.parametrize("name", CASES)
def test_results_agree(refold, referee, tmp_path, name):
    case = CASES[name]
    expected = referee(build_model(replace(case, inputs=case.referee_inputs or case.inputs))).run(None, {})
    onnx.save(build_model(case), tmp_path / "model.onnx")
    refold("run", tmp_path / "model.onnx", "--output-dir", tmp_path)
    for index, result in zip(case.outputs, expected, strict=True):
        assert_agrees(case, np.load(tmp_path / f"y{index}.npy"), result)


def test_a_query_that_sees_no_key_gives_zeros_in_standard_operators(refold, referee, tmp_path):
    case = CASES["GroupQueryAttention: padding beyond the window"]
    onnx.save(build_model(case, {0: case.inputs[0].shape}), tmp_path / "in.onnx")
    refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--opset=18", "--device=cpu")
    expected, found = (
        referee(tmp_path / name).run(["y0"], {"x0": case.inputs[0]})[0] for name in ("in.onnx", "out.onnx")
    )
    assert not expected[0, -1].any()
    assert_agrees(case, found, expected)


def save_standard_node(path, op, inputs):
    """Returns the feed of the first operand. The others are initializers."""
    model = build_model(Case(op, "", inputs), {0: inputs[0].shape})
    model.graph.node[0].domain = ""
    model.opset_import[0].version = 18
    onnx.save(model, path)
    return {"x0": inputs[0]}


def columns_that_are_not_finite():
    columns = normal(1, 8, 6)
    columns[0, 0, 0], columns[0, 7, 4] = np.nan, np.inf
    return columns


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Col2Im", [columns_that_are_not_finite(), np.array([3, 4]), np.array([2, 2])]),
        ("DFT", [normal(2, 0, 2)]),
    ],
)
def test_an_older_opset_keeps_unusual_results(refold, referee, tmp_path, op, inputs):
    feed = save_standard_node(tmp_path / "in.onnx", op, inputs)
    refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--opset=11", "--device=cpu")
    expected, found = (referee(tmp_path / name).run(None, feed)[0] for name in ("in.onnx", "out.onnx"))
    np.testing.assert_allclose(found, expected, atol=1e-6, strict=True)


@pytest.mark.parametrize("op", ["MatMulInteger", "QLinearMatMul"])
@pytest.mark.parametrize("rows", [(2, 3), ()])
def test_each_matrix_may_have_its_own_quantization(refold, referee, tmp_path, op, rows):
    a, b = (levels(*rows, 8), scales(), levels()), (weights(2, 8, 5), scales(2, 1, 5), weights(2, 1, 5) // 8)
    y = np.array(0.2, np.float32), np.array(128, np.uint8)
    inputs = [a[0], b[0], a[2], b[2]] if op == "MatMulInteger" else [*a, *b, *y]
    feed = save_standard_node(tmp_path / "model.onnx", op, inputs)
    np.save(tmp_path / "x0.npy", feed["x0"])
    refold("run", tmp_path / "model.onnx", "--input", f"x0={tmp_path / 'x0.npy'}", "--output-dir", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y0.npy"), referee(tmp_path / "model.onnx").run(None, feed)[0])


KEPT_WHOLE = {"packed and rotated": True, "window": True, "no past": True}
KEPT_WHOLE |= dict.fromkeys(
    ["packed and rotated in float16", "positions", "capped score bias", "smooth", "sinks"], False
)


@pytest.mark.parametrize("label", KEPT_WHOLE)
def test_common_group_query_attention_runs_as_one_node(refold, tmp_path, label):
    case = CASES[f"GroupQueryAttention: {label}"]
    onnx.save(build_model(case, {0: case.inputs[0].shape}), tmp_path / "model.onnx")
    types = {row["type"] for row in refold.json("run", tmp_path / "model.onnx", "--profile")["profile"]}
    assert types == {"CachedAttention"} if KEPT_WHOLE[label] else "CachedAttention" not in types


def test_each_listed_operator_has_a_case(root):
    listed = (root / "docs/operators.md").read_text().split("## ONNX Runtime's operators")[1]
    assert set(re.findall(r"^\| (\w+) \| (?:com|the)", listed, re.MULTILINE)) == {case.op for case in CASES.values()}


TOKENS = ["batch", "length"]
CACHE = ["batch", 2, "past"]
SYMBOLIC = {
    "FusedMatMul: alpha": {0: TOKENS},
    "SkipLayerNormalization: plain": {0: TOKENS, 1: ["other_batch", "other_length"]},
    "EmbedLayerNormalization: all": {0: TOKENS, 1: TOKENS, 7: TOKENS},
    "Attention: flags": {0: TOKENS, 3: ["batch", "total"], 4: [2, "batch", 4, "past"]},
    "Attention: ends": {0: TOKENS, 3: ["batch"], 4: [2, "batch", 4, "past"]},
    "MultiHeadAttention: flags": {0: TOKENS, 1: ["batch", "keys"], 2: ["batch", "keys"], 4: ["batch", "keys"]},
    "RotaryEmbedding: tokens": {0: TOKENS, 1: TOKENS},
    "GroupQueryAttention: packed and rotated": {0: TOKENS, 3: CACHE, 4: CACHE, 5: ["batch"]},
    "MatMulNBits: bias": {0: TOKENS},
    "GatherBlockQuantized: int4": {1: TOKENS},
    "DynamicQuantizeMatMul: all": {0: TOKENS},
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_shapes_flow_through(refold, referee, tmp_path, name):
    """A Reshape of the result to the first dims of an input is dropped, and the model is verified in full."""
    case, symbols = CASES[name], SYMBOLIC[name]
    model = build_model(case, symbols)
    feed = {f"x{index}": np.ascontiguousarray(case.inputs[index]) for index in symbols}
    expected = referee(model).run(["y0"], feed)[0]
    model.graph.node[0].output[0] = "result"
    for constant, items in {"zero": [0], "two": [2], "width": expected.shape[2:]}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.array(items), constant))
    model.graph.node.extend(
        [
            helper.make_node("Shape", [f"x{min(symbols)}"], ["shape"]),
            helper.make_node("Slice", ["shape", "zero", "two"], ["front"]),
            helper.make_node("Concat", ["front", "width"], ["target"], axis=0),
            helper.make_node("Reshape", ["result", "target"], ["y0"], allowzero=1),
        ]
    )
    onnx.save(model, tmp_path / "in.onnx")
    report = refold.json("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--device", "cpu")
    assert report["verification"]["status"] == "verified"
    assert [node.op_type for node in onnx.load(tmp_path / "out.onnx").graph.node] == [case.op]
    np.testing.assert_array_equal(referee(tmp_path / "out.onnx").run(["y0"], feed)[0], expected)


def test_verify_sees_a_changed_attribute(refold, tmp_path):
    name = "Attention: flags"
    case = CASES[name]
    onnx.save(build_model(case, SYMBOLIC[name]), tmp_path / "a.onnx")
    onnx.save(
        build_model(replace(case, attributes=case.attributes | {"unidirectional": 1}), SYMBOLIC[name]),
        tmp_path / "b.onnx",
    )
    refold("verify", tmp_path / "a.onnx", tmp_path / "b.onnx", "--device", "cpu", status=1)


def test_check_counts_no_view_of_an_expansion(refold, tmp_path):
    name = "Attention: flags"
    onnx.save(build_model(CASES[name], SYMBOLIC[name]), tmp_path / "model.onnx")
    assert "0 of 0 views proved valid; 0 errors, 0 warnings" in refold("check", tmp_path / "model.onnx").stdout


UNCOVERED = {
    "Attention: plain": {"do_rotary": 1},
    "GroupQueryAttention: no past": {"k_quant_type": "PER_TENSOR"},
    "FusedConv: Tanh": {"activation": "Unheard"},
    "MatMulNBits: bias": {"weight_prepacked": 1},
    "RotaryEmbedding: tokens": {"is_packed_batching": 1},
}


@pytest.mark.parametrize("name", UNCOVERED)
def test_a_form_that_is_not_covered_is_not_guessed(refold, tmp_path, name):
    case = replace(CASES[name], attributes=CASES[name].attributes | UNCOVERED[name])
    onnx.save(build_model(case), tmp_path / "model.onnx")
    assert case.op in refold("run", tmp_path / "model.onnx", status=2).stderr
