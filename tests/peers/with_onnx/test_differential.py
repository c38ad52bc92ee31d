import numpy as np
import onnx
import pytest
from comparison import difference, inference_error
from differential import KINDS, fuzz, silent_rules
from onnx_text import write_model
from sessions import DEFAULT, run_all, run_on_filled_memory


def test_random_graphs_keep_their_outputs_and_reach_every_rule(refold):
    tally = fuzz(refold.path, first=0, count=1000)
    assert tally.faults == []
    assert set(tally.kinds) == KINDS
    assert not tally.refusals["--opset"]
    assert silent_rules(refold.path, tally) == []


def test_stale_sizes_do_not_become_the_target_of_two_views(refold, tmp_path):
    """ONNX Runtime leaves the original's views apart, because a Shape reads what lies between them."""
    graph = """(float[A,B,4] x) => (float[3,1,5,2,2] y, int64[1] area)
    <int64[4] pairs = {0,0,2,2}, int64[1] axes = {1}> {
        a = Reshape(x, pairs)
        y = Unsqueeze(a, axes)
        first = Shape<end=1>(x)
        again = Shape<end=1>(a)
        area = Mul(first, again)
    }"""
    source, result = write_model(graph, tmp_path / "source.onnx"), tmp_path / "result.onnx"
    refold("optimize", source, result, "--device", "cpu")
    feeds = [{"x": np.ones((2, 6, 4), np.float32)}]
    for path in (source, result):
        assert (
            difference(run_all(path, DEFAULT, feeds)[0], [np.ones((2, 1, 6, 2, 2), np.float32), np.array([4])]) is None
        )


def test_stale_sizes_do_not_contradict_what_is_stored_behind_them(refold, tmp_path):
    graph = """(float[A] x) => (float[1] y, float[8] z)
    <int64[1] start = {-9}, int64[1] end = {-1}, int64[1] eight = {8}> {
        y = Neg(x)
        a = Slice(y, start, end)
        b = Identity(a)
        c = Tanh(b)
        z = Reshape(c, eight)
    }"""
    source, result = write_model(graph, tmp_path / "source.onnx"), tmp_path / "result.onnx"
    refold("optimize", source, result, "--device", "cpu")
    assert inference_error(result) is None


@pytest.mark.parametrize("declared", ["float[1]", "float[1,?,5]"])
def test_a_stale_output_behind_unequal_parts_is_corrected(refold, tmp_path, declared):
    """ONNX's inference sees the shape of the parts only after folding. Opset 12 has no Split to put in their place."""
    graph = f"""(float[A,2] x) => ({declared} y) <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64 last = {{-1}}> {{
        shape = Shape(x)
        target = Abs(shape)
        a = Reshape(x, target)
        rows = Gather(shape, zero)
        rest = Sub(rows, one)
        sizes = Concat<axis=0>(one, rest)
        parts = SplitToSequence(a, sizes)
        part = SequenceAt(parts, last)
        y = Unsqueeze<axes=[0]>(part)
    }}"""
    source, result = write_model(graph, tmp_path / "source.onnx", opset=12), tmp_path / "result.onnx"
    refold("optimize", source, result, "--device", "cpu")
    assert inference_error(result) is None
    dims = onnx.load(result).graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_value or None for dim in dims] == [1, None, 2]


def test_unwritten_memory_holds_what_it_was_filled_with(tmp_path):
    graph = """(float16[1,A] a, float16[1,B] b) => (float16[2,?] y) {
        c = Concat<axis=0>(a, b)
        y = Neg(c)
    }"""
    path = write_model(graph, tmp_path / "source.onnx")
    for width in (1, 6, 40):
        feed = {"a": np.ones((1, width), np.float16), "b": np.ones((1, 0), np.float16)}
        zeros, positive, negative = (-outputs[0][1] for outputs in run_on_filled_memory(path, DEFAULT, feed))
        assert (zeros == 0).all() and (positive > 0).all() and (negative < 0).all()
