"""A slice of the mutation test, and its converse: what other tools get right raises no alarm."""

import onnx
import onnx.parser
import onnxruntime
import pytest
from mutation_score import judge_mutants

BRANCHING = """
<ir_version: 8, opset_import: ["" : 17]>
branching (float[batch, 6, length] x, int64 rate) => (float[batch, ?, ?] y)
<int64 fast = {16000}, int64[3] halves = {0, 3, -1}, float gain = {0.5}>
{
    is_fast = Equal(rate, fast)
    y = If(is_fast) <
        then_branch = fast_path () => (float[?, ?, ?] a) {
            t = Transpose<perm = [0, 2, 1]>(x)
            s = Softmax<axis = 2>(t)
            a = Sub(s, gain)
        },
        else_branch = slow_path () => (float[?, ?, ?] b) {
            r = Reshape(x, halves)
            m = Mul(r, gain)
            b = Tanh(m)
        }
    >
}
"""


def feed_for(model, sizes, **ranges):
    """Gives dynamic dims the sizes in turn, by name, and inputs the ranges from 0 to 1 unless told otherwise."""
    named, feed = {}, {}
    for value in model.graph.input:
        dims = value.type.tensor_type.shape.dim
        shape = [dim.dim_value or named.setdefault(dim.dim_param, sizes[len(named) % len(sizes)]) for dim in dims]
        low, high = ranges.get(value.name, (0, 1))
        feed[value.name] = {"shape": shape, "low": low, "high": high}
    return feed


def assert_all_caught(refold, path, feeds, count):
    mutants = list(judge_mutants(refold.path, path, feeds, count))
    assert len(mutants) == count
    assert [mutant for mutant in mutants if not mutant.caught] == []
    return {mutant.kind for mutant in mutants}


@pytest.mark.parametrize(("name", "sizes"), [("encoder", [(1, 7), (3, 4)]), ("cnn", [(1, 32, 32), (3, 32, 64)])])
def test_mutants_of_exports_are_caught(refold, models, name, sizes):
    path = models / f"{name}.onnx"
    feeds = [feed_for(onnx.load(path), each, input_ids=(0, 20)) for each in sizes]
    assert len(assert_all_caught(refold, path, feeds, 16)) >= 6


def test_mutants_inside_one_branch_are_caught(refold, tmp_path):
    model = onnx.parser.parse_model(BRANCHING)
    onnx.save(model, tmp_path / "model.onnx")
    feeds = [feed_for(model, (3, 4), rate=(rate, rate)) for rate in (8000, 16000)]
    kinds = assert_all_caught(refold, tmp_path / "model.onnx", feeds, 16)
    assert {"fails_when_empty in a branch", "wrong_permutation in a branch"} <= kinds


@pytest.mark.parametrize("name", ["encoder", "decoder", "cnn"])
def test_results_of_onnx_runtime_raise_no_alarm(refold, models, tmp_path, name):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "peer.onnx")
    onnxruntime.InferenceSession(str(models / f"{name}.onnx"), options, providers=["CPUExecutionProvider"])
    verification = refold.json("verify", models / f"{name}.onnx", tmp_path / "peer.onnx", "--device", "cpu")
    assert verification["verification"]["status"] == "verified"
    assert verification["verification"]["changed_nodes"] > 0
