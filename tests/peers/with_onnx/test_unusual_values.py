"""Strings, optional values and opsets that are too new, as the commands treat them."""

import numpy as np
import onnx
import pytest
from onnx_text import parse, write_model

pytestmark = pytest.mark.usefixtures("workspace")

LABELS = """(float[N,3] x, string[N] given) => (string[M,1] y)
    <string[3] labels = {"cat", "dog", ""}, int64[1] one = {1}> {
    i = Identity(x)
    best = ArgMax<axis=1, keepdims=0>(i)
    named = Gather(labels, best)
    last = Constant<value_strings=["end"]>()
    all = Concat<axis=0>(named, given, last)
    y = Unsqueeze(all, one)
}"""
BIASED = """(float[N,3] x, optional(float[N,3]) bias) => (float[N,3] y) {
    i = Identity(x)
    has = OptionalHasElement(bias)
    y = If<then_branch = with () => (float[N,3] a) { b = OptionalGetElement(bias) a = Add(i, b) },
           else_branch = without () => (float[N,3] c) { c = Neg(i) }>(has)
}"""


@pytest.mark.parametrize("graph", [LABELS, BIASED], ids=["strings", "optional"])
def test_they_are_verified(refold, referee, graph):
    report = refold.json("optimize", write_model(graph), "out.onnx", "--device", "cpu")
    assert (report["verification"]["status"], report["verification"]["stand_ins"]) == ("verified", [])
    feed = {"x": np.eye(3, dtype=np.float32)} | ({"given": np.array(list("abc"), object)} if graph == LABELS else {})
    np.testing.assert_array_equal(referee("out.onnx").run(None, feed), referee("model.onnx").run(None, feed))


@pytest.mark.parametrize(
    ("graph", "old", "new"),
    [
        (LABELS, '"dog"', '"dot"'),
        (LABELS, '"end"', '"and"'),
        (LABELS, "named, given", "given, named"),
        (BIASED, "Add", "Sub"),
        (BIASED, "Neg", "Abs"),
    ],
    ids=["initializer", "constant", "order", "with an element", "without one"],
)
def test_a_change_is_found(refold, graph, old, new):
    paths = write_model(graph), write_model(graph.replace(old, new), "changed.onnx")
    assert refold.json("verify", *paths, "--device", "cpu", status=1)["verification"]["status"] == "different"


def test_a_run_may_leave_out_an_optional_input(refold):
    np.save("x.npy", np.ones((2, 3), np.float32))
    for more, expected in (((), -1), (("--input", "bias=x.npy"), 2)):
        refold("run", write_model(BIASED), "--input", "x=x.npy", *more, "--output-dir", "out")
        np.testing.assert_array_equal(np.load("out/y.npy"), np.full((2, 3), expected))


def test_a_run_does_not_pass_digests_off_as_strings(refold):
    assert "output 'y' holds strings" in refold("run", write_model(LABELS), status=2).stderr


def test_an_opset_that_is_too_new_is_named(refold):
    onnx.save(parse("(float[N] x) => (float[N] y) { i = Identity(x) y = Neg(i) }", 99), "model.onnx")
    command = "optimize", "model.onnx", "out.onnx", "--device", "cpu"
    assert "its opset is 99" in " ".join(refold(*command).stdout.split())
    assert "its opset is 99" in refold.json(*command)["verification"]["notes"][-1]


def test_inspect_shows_an_optional_type(refold):
    assert "optional(f32[N,3])" in refold("inspect", write_model(BIASED)).stdout
