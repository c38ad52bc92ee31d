"""--opset, held against ONNX's checker, its node tests and ONNX Runtime.

REFOLD_OPSETS may list other opsets to convert the node tests to, as "13 18 23".
"""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
from model_parts import graphs_in
from node_tests import as_array, node_tests
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

NEWEST_IN_RUNTIME = 28
OPSETS = [int(word) for word in os.environ.get("REFOLD_OPSETS", f"11 {NEWEST_IN_RUNTIME}").split()]
RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Dropout"}


def assert_close(got, want):
    if isinstance(want, list):
        for a, b in zip(got, want, strict=True):
            assert_close(a, as_array(b))
    elif want is None or want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, strict=want is not None and want.dtype.kind in "biu")
    else:
        tolerance = 5e-3 if want.dtype == np.float16 else 1e-3
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, strict=True)


def fault_in_runtime(referee, model, test):
    try:
        outputs = referee(model).run(None, test.feed)
        if not RANDOM & {node.op_type for node in test.model.graph.node}:
            assert_close(outputs, list(test.outputs))
    except Exception as error:  # ONNX Runtime's errors share no base class
        return " ".join(str(error).split())[:300]
    return None


@pytest.fixture(scope="module")
def passing_tests(referee):
    """Those that ONNX Runtime passes as they are. Their sizes and axes are constants, which older opsets need."""
    tests = (test.with_constants({onnx.TensorProto.INT64}) for test in node_tests())
    return [test for test in tests if not fault_in_runtime(referee, test.model, test)]


@pytest.mark.parametrize("opset", OPSETS)
def test_node_tests_pass_or_are_refused(refold, referee, passing_tests, tmp_path, opset):
    source, result = tmp_path / "source.onnx", tmp_path / "result.onnx"
    refused, wrong = [], []
    for test in passing_tests:
        onnx.save(test.model, source)
        done = refold(
            "optimize", source, result, "--opset", opset, "--no-verify", "--skip-rules", "fold-constants", status=None
        )
        if done.returncode:
            assert done.returncode == 2 and "cannot hold these operators" in done.stderr, test.name + done.stderr
            refused.append(test.name)
            continue
        converted = onnx.load(result)
        assert {entry.domain: entry.version for entry in converted.opset_import}[""] == opset
        try:
            onnx.checker.check_model(converted, full_check=True)
            fault = fault_in_runtime(referee, converted, test)
        except Exception as error:
            fault = " ".join(str(error).split())[:300]
        if fault:
            wrong.append(f"{test.name}: {fault}")
    print(f"{len(refused)} of {len(passing_tests)} refused:", *refused)
    assert not wrong, "\n".join(wrong)
    assert len(refused) < len(passing_tests) / 5


def write(path, opset, graph, imports="", functions=""):
    header = f'<ir_version: 10, opset_import: ["": {opset}{imports}]>'
    onnx.save(onnx.parser.parse_model(f"{header} main {graph} {functions}"), path)
    return path


def node_types(graph):
    return {node.op_type for each in graphs_in(graph) for node in each.node}


@pytest.fixture
def convert(refold, tmp_path):
    """Holds a verified conversion against the original in default sessions, on float inputs of those shapes."""

    def run(source, opset, *shapes):
        result = tmp_path / "result.onnx"
        report = refold.json("optimize", source, result, "--opset", opset, "--device=cpu", "--fail-on=partial")
        onnx.checker.check_model(result, full_check=True)
        original, converted = (onnxruntime.InferenceSession(path) for path in (source, result))
        for group in shapes:
            random = np.random.default_rng(0)
            inputs = zip(original.get_inputs(), group, strict=True)
            feed = {info.name: random.normal(size=shape).astype(np.float32) for info, shape in inputs}
            assert_close(converted.run(None, feed), original.run(None, feed))
        return onnx.load(result), report

    return run


SPLIT_ROWS = """(float[B,S] like, float[R,4] x) => (float[B,S,4] y) <int64[1] four = {4}> {
    sizes = Shape(like)
    target = Concat<axis=0>(sizes, four)
    y = Reshape<allowzero=1>(x, target)
}"""


def test_a_mismatch_on_empty_tensors_is_announced_and_spared(refold, convert, tmp_path):
    source = write(tmp_path / "source.onnx", 18, SPLIT_ROWS)
    _, report = convert(source, 13, [(2, 3), (6, 4)], [(2, 0), (0, 4)])
    assert any("empty tensor reaches Reshape" in note for note in report["fitting"])
    empty = ["--test-shape=like:0,3", "--test-shape=x:0,4", "--device=cpu"]
    assert "does not match" in refold("optimize", source, tmp_path / "b.onnx", "--opset=13", *empty, status=3).stderr
    refold("verify", source, tmp_path / "result.onnx", *empty, status=1)
    assert convert(source, 14, [(0, 3), (0, 4)])[1]["fitting"] == []


def test_an_empty_cache_still_passes_a_reshape_that_can_be_lined_up(convert, tmp_path):
    graph = """(float[B,2,P,4] x) => (float[R,P,4] y) <int64[1] two = {2}> {
        batch = Shape<end=1>(x)
        rest = Shape<start=2>(x)
        rows = Mul(batch, two)
        target = Concat<axis=0>(rows, rest)
        y = Reshape<allowzero=1>(x, target)
    }"""
    shapes = [[(3, 2, 5, 4)], [(3, 2, 0, 4)], [(0, 2, 5, 4)]]
    _, report = convert(write(tmp_path / "source.onnx", 18, graph), 11, *shapes)
    assert not any("empty" in note for note in report["fitting"])


@pytest.mark.parametrize(("before", "after"), [(11, 13), (11, 18), (13, 11)])
@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax", "Hardmax"])
def test_softmax_keeps_its_meaning(convert, tmp_path, operator, before, after):
    graph = f"(float[N,3,4] x) => (float[N,3,4] y) {{ y = {operator}<axis=1>(x) }}"
    convert(write(tmp_path / "source.onnx", before, graph), after, [(2, 3, 4)], [(0, 3, 4)])


def test_bodies_and_functions_are_converted(convert, tmp_path):
    graph = """(float[N,4] x) => (float[N,4] y) <float zero = {0}> {
        sum = ReduceSum<keepdims=0>(x)
        c = GreaterOrEqual(sum, zero)
        y = If(c) <then_branch = t () => (float[N,4] p) { p = local.Block(x) },
                   else_branch = e () => (float[N,4] q) { q = Mish(x) }>
    }"""
    function = '<domain: "local", opset_import: ["": 20]> Block (a) => (b) { g = Gelu(a) b = HardSwish(g) }'
    source = write(tmp_path / "source.onnx", 20, graph, ', "local": 1', function)
    model, report = convert(source, 11, [(1, 4)], [(2, 4)], [(3, 4)], [(5, 4)])
    assert (model.ir_version, len(model.functions), len(model.opset_import)) == (6, 0, 1)
    assert {"If", "Erf", "Softplus"} <= node_types(model.graph)
    assert report["after"]["description"] == "ONNX, IR 6, opset 11"
    assert not report["exact"]


@pytest.mark.parametrize(("opset", "expected"), [(17, "Erf"), (20, "Gelu")])
def test_the_runtimes_own_operators_become_standard_ones(convert, tmp_path, opset, expected):
    graph = (
        "(float[N,4] x, float[4] b) => (float[N,4] y) { g = com.microsoft.BiasGelu(x, b) y = com.microsoft.Gelu(g) }"
    )
    model, _ = convert(write(tmp_path / "source.onnx", 17, graph, ', "com.microsoft": 1'), opset, [(2, 4), (4,)])
    assert [entry.domain for entry in model.opset_import] == [""]
    assert expected in node_types(model.graph)


def test_a_normalization_of_unknown_rank_is_spelled_out(refold, tmp_path):
    graph = "(float[] x) => (float[] y) <float[2,2] w = {1,2,3,4}> { y = LayerNormalization<axis=1>(x, w, w) }"
    source, result = write(tmp_path / "source.onnx", 17, graph), tmp_path / "result.onnx"
    refold("optimize", source, result, "--opset=13", "--device=cpu", "--fail-on=partial")
    feed = {"x": np.random.default_rng(0).normal(size=(3, 2, 2)).astype(np.float32)}
    assert_close(*(onnxruntime.InferenceSession(path).run(None, feed) for path in (result, source)))


def test_a_normalization_behind_a_cast_loads_with_the_runtimes_fusions(convert, tmp_path):
    graph = """(float[N,3] x) => (float[N,3] y) <float zero = {0}, float[3] w = {1,2,3}, float[3] b = {3,2,1}> {
        positive = Greater(x, zero)
        ones = Cast<to=1>(positive)
        y = LayerNormalization(ones, w, b)
    }"""
    convert(write(tmp_path / "source.onnx", 17, graph), 13, [(5, 3)])


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("dtype", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4])
def test_packed_weights_stay_packed_in_the_file(convert, tmp_path, dtype, opset):
    graph = (
        "(float[N,255] x) => (float[N,129] y) { w = DequantizeLinear<axis=0, block_size=32>(q, s) y = MatMul(x, w) }"
    )
    source = write(tmp_path / "source.onnx", 21, graph)
    model, random = onnx.load(source), np.random.default_rng(0)
    packed = random.bytes((255 * 129 + 1) // 2)
    model.graph.initializer.append(onnx.TensorProto(name="q", data_type=dtype, dims=[255, 129], raw_data=packed))
    model.graph.initializer.append(numpy_helper.from_array(random.random((8, 129), np.float32) / 100, "s"))
    onnx.save(model, source)
    result, _ = convert(source, opset)
    assert packed in [tensor.raw_data for tensor in result.graph.initializer]
    assert result.ByteSize() < 1.5 * model.ByteSize()
    feed = {"x": random.random((2, 255), np.float32)}
    assert_close(
        onnxruntime.InferenceSession(result.SerializeToString()).run(None, feed),
        ReferenceEvaluator(model).run(None, feed),
    )


# Each is named after an operator that the result must have.
FAILING_BODIES = {
    "If": """scaled_shape = Shape(scaled)  first = Gather(scaled_shape, zero)  is_single = Equal(first, one)
        chosen = If(is_single) <then_branch = a () => (float16[] p) { p = Squeeze(scaled, zero) },
                                else_branch = b () => (float16[] q) { q = Identity(scaled) }>
        extra = Neg(x)""",
    "Loop": """trips = Sub(pairs, two)
        chosen, extra = Loop(trips, , scaled) <body = b (int64 i, bool go, float16[] state)
            => (bool again, float16[] p, float16[2,?] q) {
                again = Identity(go)  p = Squeeze(scaled, zero)  q = Neg(p) }>""",
    "Scan": """steps = Reshape(x, rest)  total = ReduceMax<keepdims=0>(x)  is_small = Less(total, half)
        chosen = If(is_small) <else_branch = b () => (float16[] q) { q = Identity(scaled) },
            then_branch = a () => (float16[] p) { p = Scan(steps) <num_scan_inputs = 1,
                body = c (float16 step) => (float16[] r) { r = Squeeze(scaled, zero) }> }>
        extra = Neg(x)""",
    "SequenceEmpty": """scaled_shape = Shape(scaled)  first = Gather(scaled_shape, zero)  is_single = Equal(first, one)
        parts = If(is_single) <else_branch = b () => (seq(float16[]) q) { q = SequenceConstruct(scaled) },
            then_branch = a () => (seq(float16[]) p) { r = Squeeze(scaled, zero)  p = SequenceConstruct(r) }>
        chosen = ConcatFromSequence<axis=0>(parts)  extra = Neg(x)""",
}


@pytest.mark.parametrize("operator", FAILING_BODIES)
def test_a_body_that_always_fails_does_not_keep_the_result_from_loading(refold, tmp_path, operator):
    """The comparison of float16 values pins the body's owner, and opset 13 needs another Reshape, whose shape shows."""
    graph = f"""(float16[4,A] x) => (bool[2,2,A] y, float16[] extra)
    <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] rest = {{-1}},
     float16 half = {{14336}}> {{
        shape = Shape(x)  rows = Gather(shape, zero)  pairs = Div(rows, two)  target = Concat<axis=0>(pairs, two, rest)
        split = Reshape<allowzero=1>(x, target)  scaled = Mul(split, half)
        {FAILING_BODIES[operator]}
        bent = Tanh(chosen)  y = Less(bent, half) }}"""
    source, result = write(tmp_path / "source.onnx", 14, graph), tmp_path / "result.onnx"
    assert refold.json("optimize", source, result, "--opset=13", "--device=cpu")["verification"]["status"] == "verified"
    assert operator in node_types(onnx.load(result).graph)
    feed = {"x": np.linspace(-3, 3, 12, dtype=np.float16).reshape(4, 3)}
    assert_close(*(onnxruntime.InferenceSession(path).run(None, feed) for path in (result, source)))


def test_an_operator_of_another_domain_stays(refold, tmp_path):
    graph = "(float[N,4] x) => (float[N,4] y) { a = com.example.Mystery(x) y = Softmax<axis=0>(a) }"
    source, result = write(tmp_path / "source.onnx", 17, graph, ', "com.example": 3'), tmp_path / "result.onnx"
    assert "com.example.Mystery" in refold.json("optimize", source, result, "--opset=11", "--device=cpu")["fitting"][-1]
    assert [(entry.domain, entry.version) for entry in onnx.load(result).opset_import] == [("", 11), ("com.example", 3)]


@pytest.mark.parametrize(
    ("graph", "opset", "message"),
    [
        (
            """(float[N] x, int64[2,1] i, float[2] u, int64[1] axes) => (float[?] y) {
                s = ScatterND<reduction="add">(x, i, u)
                y = ReduceSum(s, axes)
            }""",
            11,
            "ScatterND, ReduceSum; the nearest that works is --opset 16",
        ),
        ("(float[N] x) => (float[N] y) { y = RandomNormalLike(x) }", 23, "the nearest that works is --opset 21"),
        ("(float[N] x) => (float[N] y) { y = Mystery(x) }", 13, "Mystery; no other opset works"),
        ("(float[N] x) => (float[N] y) { y = Relu(x) }", 10, "not an opset from 11 to"),
    ],
)
def test_a_refusal_names_the_operators_and_the_nearest_opset(refold, tmp_path, graph, opset, message):
    source, result = write(tmp_path / "source.onnx", 18, graph), tmp_path / "result.onnx"
    assert message in refold("optimize", source, result, "--opset", opset, status=2).stderr
    assert not result.exists()
