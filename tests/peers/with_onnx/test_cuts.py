"""Cuts, new names and fixed dims, with ONNX Runtime as the referee."""

import numpy as np
import onnx
import pytest
from model_parts import declared_dims
from onnx_text import write_model

CHAIN = """(float[N,6] x, float[3] bias) => (float[N,made_up] y, float[N,3] rest) <int64[2] parts = {3,3}> {
    a = Relu(x)
    head, rest = Split<axis=1>(a, parts)
    b = Add(head, bias)
    y = Tanh(b)
}"""
X, BIAS = np.linspace(-1, 2, 12, dtype=np.float32).reshape(2, 6), np.array([1, -2, 3], np.float32)
A = np.maximum(X, 0)


def ports(infos):
    return [(info.name, declared_dims(info)) for info in infos]


@pytest.fixture
def edit(refold, tmp_path):
    """Returns the result's graph and its path, once it is verified both ways and valid."""

    def run(graph, *options):
        source, result = write_model(graph, tmp_path / "source.onnx"), tmp_path / "result.onnx"
        for command in ("optimize", "verify"):
            report = refold.json(command, source, result, "--device=cpu", *options)
            assert report["verification"]["status"] == "verified"
        onnx.checker.check_model(result, full_check=True)
        return onnx.load(result).graph, result

    return run


def test_any_tensor_can_end_the_model(edit, referee):
    graph, path = edit(CHAIN, "--keep-output=b", "--keep-output=a")
    assert ports(graph.output) == [("b", ["N", 3]), ("a", ["N", 6])]
    assert "Tanh" not in [node.op_type for node in graph.node]
    b, a = referee(path).run(None, {"x": X, "bias": BIAS})
    np.testing.assert_array_equal(a, A)
    np.testing.assert_array_equal(b, A[:, :3] + BIAS)


def test_a_cut_input_has_its_inferred_shape_and_unneeded_inputs_go(edit, referee):
    graph, path = edit(CHAIN, "--cut-input=b", "--keep-output=y")
    assert ports(graph.input) == [("b", ["N", 3])]
    np.testing.assert_allclose(referee(path).run(None, {"b": A[:, 3:]})[0], np.tanh(A[:, 3:]), rtol=1e-6)


def test_a_node_stays_for_the_outputs_that_are_not_cut(edit, referee):
    graph, path = edit(CHAIN, "--cut-input=head", "--input-shape=head:5,3")
    assert ports(graph.input) == [("x", ["N", 6]), ("bias", [3]), ("head", [5, 3])]
    y, rest = referee(path).run(None, {"x": X, "bias": BIAS, "head": np.zeros((5, 3), np.float32)})
    np.testing.assert_allclose(y, np.tile(np.tanh(BIAS), (5, 1)), rtol=1e-6)
    np.testing.assert_array_equal(rest, A[:, 3:])


def test_an_unknown_operator_that_is_cut_off_leaves_nothing_unverified(edit):
    graph, _ = edit("(float[N,4] x) => (float[N,4] y) { a = Relu(x) y = Mystery(a) }", "--keep-output=a")
    assert [node.op_type for node in graph.node] == ["Relu"]


def test_inputs_outputs_and_dims_are_renamed_at_once(edit, referee):
    graph, path = edit(CHAIN, "--rename=x=image", "--rename=y=rest", "--rename=rest=y", "--rename=N=batch")
    assert ports(graph.input) == [("image", ["batch", 6]), ("bias", [3])]
    assert ports(graph.output) == [("rest", ["batch", 3]), ("y", ["batch", 3])]
    np.testing.assert_array_equal(referee(path).run(["y"], {"image": X, "bias": BIAS})[0], A[:, 3:])


def test_a_dim_that_only_an_output_has_is_renamed(edit):
    graph, _ = edit("(float[N] x) => (int64[1,found] y) { y = NonZero(x) }", "--rename=found=hits")
    assert ports(graph.output) == [("y", [1, "hits"])]


def test_a_proved_size_of_an_output_is_written_though_no_rule_fires(edit):
    graph, _ = edit("(float[N,4] x) => (float[rows,made_up] y) { y = Relu(x) }")
    assert ports(graph.output) == [("y", ["rows", 4])]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("past + seq", 64),
        ("2*(past - seq)", 124),
        ("floor(past/2) + 1", 32),
        ("past//2", 31),
        ("Max(past, seq)", 63),
        ("past/2", "past/2"),
        ("past + other", "past + other"),
        ("seq - past", "seq - past"),
    ],
)
def test_fixed_dims_fix_the_formulas_over_them(refold, tmp_path, name, expected):
    path = write_model(
        "(float[past] a, float[seq] b, float[total] c) => (float[?] y) { y = Relu(c) }", tmp_path / "m.onnx"
    )
    model = onnx.load(path)
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = name
    onnx.save(model, path)
    assert refold.json("inspect", path, "--dim=past=63", "--dim=seq=1")["inputs"][2]["shape"] == [expected]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cut-input=heed", "did you mean 'head'"),
        ("--cut-input=parts", "no node computes 'parts'"),
        ("--cut-input=a --cut-input=b --keep-output=y", "no output depends on 'a'"),
        ("--rename=x=a", "two tensors would be named 'a'"),
        ("--rename=x=z --rename=y=z", "two tensors would be named 'z'"),
        ("--rename=x=p --rename=x=q", "renamed twice"),
        ("--rename=head=z", "no input, output or dim is named 'head'"),
        ("--fail-on=warning", "'warning' for check"),
        ("--fail-on=partial --no-verify", "needs the verification"),
    ],
)
def test_a_request_that_does_not_fit_writes_nothing(refold, tmp_path, options, message):
    source, result = write_model(CHAIN, tmp_path / "source.onnx"), tmp_path / "result.onnx"
    assert message in refold("optimize", source, result, *options.split(), status=2).stderr
    assert not result.exists()


def test_a_tensor_within_a_branch_is_no_place_to_cut(refold, tmp_path):
    graph = """(float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = t () => (float[2] p) { p = Neg(x) }, else_branch = e () => (float[2] q) { q = Abs(x) }>
    }"""
    path = write_model(graph, tmp_path / "source.onnx")
    assert "only within If" in refold("inspect", path, "--keep-output=p", status=2).stderr


def test_fail_on_partial(refold, tmp_path):
    graph = "(float[N,4] x) => (float[N,4] y) { a = Identity(x) b = Relu(a) y = Mystery(b) }"
    source, result = write_model(graph, tmp_path / "source.onnx"), tmp_path / "result.onnx"
    assert "partial" in refold("optimize", source, result, "--device=cpu", "--fail-on=partial", status=3).stderr
    assert not result.exists()
    refold("optimize", source, result, "--device=cpu")
    refold("verify", source, result, "--device=cpu", "--fail-on=partial", status=3)


def test_fail_on_warning(refold, tmp_path):
    path = write_model(
        "(float[N,4] x) => (float[3,4] y) <int64[2] s = {3,4}> { y = Reshape(x, s) }", tmp_path / "m.onnx"
    )
    assert refold.json("check", path)["warnings"] == 1
    refold("check", path, "--fail-on=warning", status=1)
    refold("check", path, "--fail-on=warning", "--dim=N=3")
