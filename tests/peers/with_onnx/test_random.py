"""What the random operators draw, and that optimizing keeps each draw."""

import numpy as np
import onnx
import pytest
from onnx_text import write_model

pytestmark = pytest.mark.usefixtures("workspace")
COUNT = 40000
ERROR = 5 / COUNT**0.5  # five standard errors of a mean, for a deviation of 1


def outputs_of(refold, graph, names="y"):
    refold("run", write_model(graph), "--output-dir", "out")
    return [np.load(f"out/{name}.npy") for name in names]


def filled(value):
    return f"size = Constant<value_ints=[{COUNT}]>() x = ConstantOfShape<value=float[1] {{{value}}}>(size)"


def test_normal_numbers_are_normal_and_independent(refold):
    draws = f"{filled(0)} y = RandomNormal<shape=[{COUNT}], mean=3.0, scale=2.0>() z = RandomNormalLike(x)"
    y, z = outputs_of(refold, f"() => (float[N] y, float[N] z) {{ {draws} }}", "yz")
    for unit in ((y - 3) / 2, z):
        assert [unit.mean(), unit.std(), (unit < -1).mean()] == pytest.approx([0, 1, 0.1587], abs=ERROR)
    assert abs(np.corrcoef(y, z)[0, 1]) < ERROR


def test_uniform_numbers_fill_their_range(refold):
    (y,) = outputs_of(refold, f"() => (double[N] y) {{ {filled(0)} y = RandomUniformLike<low=-2.0, dtype=11>(x) }}")
    assert y.dtype == np.float64
    assert np.histogram(y, 3, (-2, 1))[0] / COUNT == pytest.approx([1 / 3] * 3, abs=ERROR / 2)


def test_bernoulli_and_dropout_keep_their_odds(refold):
    constants = "<float ratio = {0.75}, bool trains = {1}>"
    nodes = f"{filled(0.25)} b = Bernoulli(x) y, m = Dropout(x, ratio, trains)"
    b, y, m = outputs_of(refold, f"() => (float[N] b, float[N] y, bool[N] m) {constants} {{ {nodes} }}", "bym")
    assert [b.mean(), m.mean()] == pytest.approx([0.25, 0.25], abs=ERROR / 2)
    np.testing.assert_array_equal(y, m)


def test_multinomial_follows_its_logits(refold):
    graph = f"() => (int32[1,N] y) <float[1,3] x = {{0, -99, 1.0986}}> {{ y = Multinomial<sample_size={COUNT}>(x) }}"
    (y,) = outputs_of(refold, graph)
    assert np.bincount(y[0]) / COUNT == pytest.approx([0.25, 0, 0.75], abs=ERROR / 2)


def test_each_trip_of_a_loop_draws_anew(refold):
    body = "body (int64 i, bool go) => (bool on, float[1] r) { on = Identity(go) r = RandomNormal<shape=[1]>() }"
    (y,) = outputs_of(refold, f'() => (float[9,1] y) <int64 trips = {{9}}> {{ y = Loop<body={body}>(trips, "") }}')
    assert len(np.unique(y)) == 9


def test_draws_are_neither_folded_nor_merged(refold):
    nodes = """a = RandomNormalLike(c) b = RandomNormalLike(c) y = Identity(b) z = Identity(a)
               p = Bernoulli(c) q = Bernoulli(c) v = Identity(q) w = Identity(p)"""
    outputs = ", ".join(f"float[4] {name}" for name in "yzvw")
    write_model(f"() => ({outputs}) <float[4] c = {{0.5, 0.5, 0.5, 0.5}}> {{ {nodes} }}")
    assert refold.json("optimize", "model.onnx", "out.onnx", "--device", "cpu")["verification"]["status"] == "verified"
    kept = sorted(node.op_type for node in onnx.load("out.onnx").graph.node)
    assert kept == ["Bernoulli"] * 2 + ["RandomNormalLike"] * 2
