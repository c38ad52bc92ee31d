"""--dtype. The referees are ONNX Runtime, which computes most float16 nodes in float32, and ONNX's reference
evaluator, which computes in the type that a node has."""

import numpy as np
import onnx
import pytest
from model_parts import add_initializers
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_text import parse
from sessions import AS_WRITTEN, DEFAULT, run_all

TOLERANCE = 1e-2
BOTH_WAYS = pytest.mark.parametrize("options", [[], ["--no-verify"]], ids=["verified", "static"])


def normal(*dims, scale=1.0, seed=0):
    return (np.random.default_rng(seed).normal(size=dims) * scale).astype(np.float32)


def with_weights(graph, opset=17, **weights):
    model = parse(graph, opset)
    add_initializers(model, **{"w": normal(32, 32, scale=0.2, seed=1)} | weights)
    return model


class Conversion:
    def __init__(self, refold, folder, model, *options, dtype="float16"):
        self.source, self.result = folder / f"to-{dtype}-in.onnx", folder / f"to-{dtype}.onnx"
        onnx.save(model, self.source)
        self.report = refold.json("optimize", self.source, self.result, "--dtype", dtype, "--device", "cpu", *options)
        onnx.checker.check_model(self.result, full_check=True)
        self.model = onnx.load(self.result)
        self.kept = [node["type"] for node in self.report["unconverted"]]
        self.casts = self.report["after"]["operators"].get("Cast", 0)
        self.status = self.report["verification"]["status"]

    def weight_types(self):
        return {tensor.data_type for tensor in self.model.graph.initializer if np.prod(tensor.dims) >= 256}

    def check(self, **feed):
        (expected,) = run_all(self.source, AS_WRITTEN, [feed])
        outcomes = [run_all(self.result, mode, [feed])[0] for mode in (AS_WRITTEN, DEFAULT)]
        with np.errstate(all="ignore"):
            outcomes.append(ReferenceEvaluator(self.model).run(None, feed))
        for outcome in outcomes:
            assert not isinstance(outcome, str), outcome
            for wanted, got in zip(expected, outcome, strict=True):
                assert np.isfinite(wanted).all()
                slack = TOLERANCE * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
                np.testing.assert_allclose(got, wanted, rtol=0, atol=slack, strict=True)


LAYERS = "(float[N,32] x) => (float[N,32] y) { a = MatMul(x, w)  b = Relu(a)  y = MatMul(b, w) }"


@BOTH_WAYS
def test_layers_go_to_float16_and_back(refold, tmp_path, options):
    half = Conversion(refold, tmp_path, with_weights(LAYERS), *options, dtype="fp16")
    assert (half.kept, half.casts, half.weight_types()) == ([], 2, {TensorProto.FLOAT16})
    assert half.status == ("skipped" if options else "verified")
    assert not half.report["exact"]
    half.check(x=normal(3, 32))
    refold("verify", half.source, half.result, "--dtype", "fp16", "--device", "cpu")
    full = Conversion(refold, tmp_path, half.model, *options, dtype="fp32")
    assert (full.kept, full.casts, full.weight_types()) == ([], 0, {TensorProto.FLOAT})
    full.check(x=normal(3, 32))


def test_a_float16_interface_stays(refold, tmp_path):
    model = with_weights(LAYERS.replace("float[", "float16["), w=normal(32, 32, scale=0.2).astype(np.float16))
    full = Conversion(refold, tmp_path, model, dtype="float32")
    assert (full.status, full.casts, full.weight_types()) == ("verified", 2, {TensorProto.FLOAT})
    full.check(x=normal(3, 32).astype(np.float16))


def test_a_model_that_overflows_in_float16_is_widened(refold, tmp_path):
    graph = """(float16[N,32] x) => (float16[N,32] y) {
        a = MatMul(x, w)  s = Mul(a, a)  m = ReduceMean<axes=[1]>(s)  r = Sqrt(m)  y = Div(a, r) }"""
    weights = normal(32, 32, scale=200).astype(np.float16)
    full = Conversion(refold, tmp_path, with_weights(graph, w=weights), dtype="float32")
    assert (full.status, full.kept) == ("verified", [])
    assert any("overflows or loses its digits" in note for note in full.report["verification"]["notes"])
    full.check(x=normal(3, 32).astype(np.float16))
    refold("verify", full.source, full.result, "--dtype", "fp32", "--device", "cpu")

    (division,) = [node for node in full.model.graph.node if node.op_type == "Div"]
    division.input[1] = division.input[0]
    onnx.save(full.model, full.result)
    refold("verify", full.source, full.result, "--dtype", "fp32", "--device", "cpu", status=1)


def test_a_model_of_light_nodes_is_converted_too(refold, tmp_path):
    half = Conversion(refold, tmp_path, parse("(float[N] x) => (float[N] y) { y = Tanh(x) }"))
    assert (half.kept, half.casts) == ([], 2)


# Each makes v from a, which is float[N,32], and names the node that the run must find.
FOUND_BY_RUNNING = {
    "overflow": ("k = Constant<value=float{300}>()  b = Mul(a, k)  c = Mul(b, b)  d = Sqrt(c)  v = Div(d, k)", "Mul"),
    "underflow": (
        "k = Constant<value=float{1e-4}>()  b = Mul(a, k)  c = Mul(b, b)  d = Sqrt(c)  v = Div(d, k)",
        "Mul",
    ),
    "cancellation": ("k = Constant<value=float{900}>()  b = Add(a, k)  c = Abs(b)  v = Sub(c, k)", "Add"),
}


@pytest.mark.parametrize("name", FOUND_BY_RUNNING)
def test_verification_finds_what_must_stay(refold, tmp_path, name):
    body, culprit = FOUND_BY_RUNNING[name]
    graph = f"(float[N,32] x) => (float[N,32] y) {{ a = MatMul(x, w)  {body}  y = MatMul(v, w) }}"
    half = Conversion(refold, tmp_path, with_weights(graph), "--exact")
    assert half.status == "verified"
    assert culprit in half.kept
    assert any(culprit in sentence for sentence in half.report["fitting"])
    assert (half.casts, half.weight_types()) == (4, {TensorProto.FLOAT16})
    assert 0 < half.report["verification"]["backends"][0]["max_error"] <= TOLERANCE
    half.check(x=normal(3, 32))


def test_a_sum_that_overflows_only_when_it_is_long_stays(refold, tmp_path):
    graph = """(float[N,32] x) => (float[1,32] y) <float k={600}, int64[1] rows={0}> {
        a = MatMul(x, w)  s = Sigmoid(a)  b = Mul(s, k)  y = ReduceSum(b, rows) }"""
    half = Conversion(refold, tmp_path, with_weights(graph))
    assert "ReduceSum" in half.kept
    half.check(x=normal(300, 32))
    refold("verify", half.source, half.result, "--dtype", "fp16", "--device", "cpu")


@BOTH_WAYS
@pytest.mark.parametrize("scale", [0, 1e-3, 300])
def test_a_spelled_out_norm_takes_any_scale(refold, tmp_path, options, scale):
    model = with_weights("""(float[N,32] x) => (float[N,32] y) <float two={2}, float eps={1e-12}> {
        a = MatMul(x, w)  s = Pow(a, two)  m = ReduceMean<axes=[1]>(s)  e = Add(m, eps)  r = Sqrt(e)  n = Div(a, r)
        y = MatMul(n, w) }""")
    half = Conversion(refold, tmp_path, model, *options)
    assert half.casts == 4
    half.check(x=normal(3, 32, scale=scale))


@BOTH_WAYS
@pytest.mark.parametrize("level", ["-3.4e38", "-1e9", "-10000"])
def test_masks_stay_masks_when_summed_and_when_a_row_is_masked_whole(refold, tmp_path, options, level):
    model = with_weights(f"""(float[N,32] x, bool[N,32] p, bool[N,32] q) => (float[N,32] y)
        <float low={{{level}}}, float less={{-60000}}, float zero={{0}}> {{
        a = MatMul(x, w)  m = Where(p, zero, low)  n = Where(q, zero, less)  both = Add(m, n)  s = Add(a, both)
        t = Softmax(s)  y = MatMul(t, w) }}""")
    half = Conversion(refold, tmp_path, model, *options)
    assert half.weight_types() == {TensorProto.FLOAT16}
    mask = np.arange(32) < np.array([[32], [5], [0]])
    half.check(x=normal(3, 32), p=mask, q=mask | (np.arange(32) < 16))


@BOTH_WAYS
def test_a_mask_that_the_caller_supplies(refold, tmp_path, options):
    graph = """(float[N,32] x, float[N,32] mask) => (float[N,32] y) {
        a = MatMul(x, w)  s = Add(a, mask)  t = Softmax(s)  y = MatMul(t, w) }"""
    half = Conversion(refold, tmp_path, with_weights(graph), *options)
    mask = np.where(np.arange(32) < np.array([[5], [0]]), 0, np.finfo(np.float32).min).astype(np.float32)
    half.check(x=normal(2, 32), mask=mask)


@BOTH_WAYS
def test_positions_and_sizes_stay_exact(refold, tmp_path, options):
    graph = """(float[N,32] x, int64[N,1] at) => (float[N,32] y, int64[2] size) <float half={0.5}> {
        p = Cast<to=1>(at)  angle = Mul(p, rates)  c = Cos(angle)  a = MatMul(x, w)  y = Mul(a, c)
        s = Shape(x)  f = Cast<to=1>(s)  h = Mul(f, half)  size = Cast<to=7>(h) }"""
    half = Conversion(refold, tmp_path, with_weights(graph, rates=normal(32)), *options)
    assert half.weight_types() == {TensorProto.FLOAT16}
    half.check(x=normal(4099, 32), at=np.arange(4099).reshape(-1, 1))


@BOTH_WAYS
def test_what_a_step_depends_on_stays(refold, tmp_path, options):
    graph = """(float[N,32] x) => (float[N,32] y, float[N,32] z) { a = MatMul(x, w)  y = Floor(a)  z = MatMul(x, u) }"""
    half = Conversion(refold, tmp_path, with_weights(graph, u=normal(32, 32)), *options)
    assert half.kept == ["MatMul", "Floor"]
    half.check(x=normal(500, 32))


def test_an_operand_and_an_operator_without_float16_stay(refold, tmp_path):
    graph = """(float[1,1,N,32] x) => (float[1,1,?,32] y) <float[4] k={1,1,2,1}, float[0] roi={}, int64 axis={3}> {
        a = MatMul(x, w)  r = Resize(a, roi, k)  b = MatMul(r, w)  c = CumSum(b, axis)  y = MatMul(c, w) }"""
    half = Conversion(refold, tmp_path, with_weights(graph, opset=11))
    assert half.kept == ["CumSum"]
    half.check(x=normal(1, 1, 3, 32))


def test_bodies_and_functions_are_converted(refold, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[2,32] x, bool c) => (float[2,32] y) <int64 trips={3}, bool go={1}> {
        a = local.Layer(x, w)  b = local.Layer(a, w)
        r = Loop(trips, go, b) <body = l (int64 i, bool on, float[2,32] h) => (bool more, float[2,32] g) {
            more = Identity(on)  m = MatMul(h, w)  g = Add(m, a) }>
        y = If(c) <then_branch = t () => (float[2,32] p) { p = MatMul(r, w) },
                   else_branch = e () => (float[2,32] q) { q = Neg(b) }> }
        <domain: "local", opset_import: ["" : 17]> Layer (s, k) => (t) { u = MatMul(s, k)  t = Tanh(u) }""")
    model.graph.initializer.append(numpy_helper.from_array(normal(32, 32, scale=0.2), "w"))
    half = Conversion(refold, tmp_path, model)
    assert (half.status, half.weight_types()) == ("verified", {TensorProto.FLOAT16})
    for condition in (True, False):
        half.check(x=normal(2, 32), c=np.array(condition))


def test_an_unknown_operator_keeps_its_operands_and_the_verdict_is_partial(refold, tmp_path):
    model = with_weights(LAYERS.replace("Relu", "custom.Mystery"))
    model.opset_import.add(domain="custom", version=1)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("b", TensorProto.FLOAT, ["N", 32]))
    half = Conversion(refold, tmp_path, model)
    assert (half.status, half.kept, half.casts) == ("partial", ["custom.Mystery"], 4)
    assert any("not run" in sentence for sentence in half.report["fitting"])


def test_a_node_with_an_operand_of_unknown_type_stays(refold, tmp_path):
    model = with_weights("(float[32,32] x) => (float[32,32] y) { b = custom.Mystery(x)  y = Add(w, b) }")
    model.opset_import.add(domain="custom", version=1)
    assert Conversion(refold, tmp_path, model).weight_types() == {TensorProto.FLOAT}


def test_external_weights_stay_external(refold, tmp_path):
    onnx.save(
        with_weights(LAYERS.replace("32", "64"), w=normal(64, 64)), tmp_path / "in.onnx", save_as_external_data=True
    )
    refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--dtype", "fp16", "--device", "cpu")
    assert (tmp_path / "out.onnx.data").stat().st_size == 64 * 64 * 2


def test_all_targets_in_one_run(refold, tmp_path, models):
    model = onnx.load(models / "decoder.onnx")
    half = Conversion(refold, tmp_path, model, "--opset", 11, "--max-rank", 4)
    assert half.status == "verified"
    assert half.result.stat().st_size < 0.6 * half.source.stat().st_size
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([half.source.name, half.result.name])


def test_paddle_is_refused(refold, tmp_path, models):
    result = refold("optimize", models / "paddle_pir/model.json", tmp_path / "out.json", "--dtype", "fp16", status=2)
    assert "--dtype" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_transposed_batch_still_loads_in_the_runtime(refold, tmp_path):
    graph = """(float[A,B,32] x) => (float[B,?,32] y) {
        p = MatMul(x, w)
        c = Concat<axis=0>(p, p)
        t = Transpose<perm=[1,0,2]>(c)
        y = MatMul(t, w)
    }"""
    conversion = Conversion(refold, tmp_path, with_weights(graph))
    assert conversion.weight_types() == {TensorProto.FLOAT16}
    conversion.check(x=normal(2, 3, 32))
