from collections import Counter

import numpy as np
import onnx
import pytest
from batch_graphs import draw_samples, find_fault, judge
from model_parts import declared_dims
from onnx_text import write_model

CPU = ("--device", "cpu")
HEADS = """(float[{B},6,8] x) => (float[{B},6,8] y)
<int64[4] heads = {{{B},6,2,4}}, int64[3] merged = {{{H},6,4}},
 int64[4] parted = {{{B},2,6,4}}, int64[3] back = {{{B},6,8}}> {{
    a = Reshape(x, heads)
    b = Transpose<perm=[0,2,1,3]>(a)
    q = Reshape(b, merged)
    k = Transpose<perm=[0,2,1]>(q)
    s = MatMul(q, k)
    p = Softmax<axis=2>(s)
    o = MatMul(p, q)
    c = Reshape(o, parted)
    d = Transpose<perm=[0,2,1,3]>(c)
    y = Reshape(d, back)
}}"""
BAKED = "(float[1,2,3] x) => (float[1,6] y) <int64[2] s = {1,6}> { a = Reshape(x, s) y = Softmax(a) }"

# The graph, the batch of its inputs, and the shape that its output is declared with afterwards.
REPAIRED = {
    "merged with heads": (HEADS.format(B=1, H=2), 1, ["batch", 6, 8]),
    "merged with heads at 3": (HEADS.format(B=3, H=6), 3, ["batch", 6, 8]),
    "squeezed away": (
        """(float[1,3,4] x) => (float[1,3,3] y) <int64[1] first = {0}> {
            a = Squeeze(x, first)  b = Transpose(a)  c = MatMul(a, b)  y = Unsqueeze(c, first) }""",
        1,
        ["batch", 3, 3],
    ),
    "reduced over all axes": (
        "(float[1,3] x) => (float y) { y = ReduceMax<keepdims=0>(x) }",
        1,
        ["batch"],
    ),
    "moved to the second axis": (
        "(float[2,3,4] x) => (float[3,2,4] y) { y = Transpose<perm=[1,0,2]>(x) }",
        2,
        [3, "batch", 4],
    ),
    "a triangle of each sample": ("(float[2,3,4] x) => (float[2,3,4] y) { y = Trilu(x) }", 2, ["batch", 3, 4]),
    "class token": (
        """(float[2,2,2] x) => (float[2,3,2] y) <float[2,1,2] token = {1,2,1,2}> { y = Concat<axis=1>(token, x) }""",
        2,
        ["batch", 3, 2],
    ),
    "the size of the export": (
        "(float[2,3] x) => (float[2,3] y) { n = Size(x)  f = Cast<to=1>(n)  y = Div(x, f) }",
        2,
        ["batch", 3],
    ),
    "each sample's own index": (
        """(float[3,4] x) => (float[3] y) <int64[1] flat = {12}, int64[3] starts = {0,4,8}> {
            i = ArgMin<axis=1, keepdims=0>(x)  j = Add(i, starts)  a = Reshape(x, flat)  y = Gather(a, j) }""",
        3,
        ["batch"],
    ),
    "recurrent state": (
        """(float[2,3,1] x) => (float[1,2,1] y) <float[1,1,1] w = {0.5}, float[1,2,1] h = {0.3,0.3}> {
            a = Transpose<perm=[1,0,2]>(x)  all, y = RNN<hidden_size=1>(a, w, w, , , h) }""",
        2,
        [1, "batch", 1],
    ),
    "loop": (
        """(float[1,3] x) => (float[1,3] y) <int64 n = {3}, float[1,3] zero = {0,0,0}, int64[2] s = {1,3}> {
            y = Loop(n, , zero) <body = g (int64 i, bool c, float[1,3] h) => (bool d, float[1,3] k) {
                d = Identity(c)  a = Add(h, x)  b = Reshape(a, s)  k = Tanh(b) }> }""",
        1,
        ["batch", 3],
    ),
}

# How a target is computed from the length n, its allowzero, and lengths at which the Reshape succeeds.
COMPUTED_TARGETS = {
    "-1 beside a literal 0": ("target = Concat<axis=0>(one, n, open)", 1, (0, 1, 3)),
    "-1 or 0": ("k = Sub(n, two)  four = Mul(two, two)  target = Concat<axis=0>(one, k, four)", 0, (1, 2)),
    "through floats": (
        "f = Cast<to=1>(n)  h = Mul(f, half)  c = Ceil(h)  k = Cast<to=7>(c)  target = Concat<axis=0>(one, k, open)",
        0,
        (1, 2, 3, 4),
    ),
}

# The graph, and the node and the reason that the refusal names.
REFUSED = {
    "softmax over the batch": ("(float[4,3] x) => (float[4,3] y) { y = Softmax<axis=0>(x) }", "Softmax 'y': it mixes"),
    "a triangle across the batch": ("(float[4,4] x) => (float[4,4] y) { y = Trilu(x) }", "Trilu 'y': it mixes"),
    "a constant that differs": (
        "(float[2,2] x) => (float[2,2] y) <float[2,2] c = {1,2,1,3}> { y = Add(x, c) }",
        "Add 'y': it reads a constant that differs",
    ),
    "the sample's number": (
        "(int64[2] x) => (int64[2] y) <int64[2] c = {0,1}> { y = Add(x, c) }",
        "Add 'y': what it gives a sample depends on the sample's position",
    ),
    "an index into the sample before": (
        """(float[2,4] x) => (float[2] y) <int64[1] flat = {8}, int64[2] i = {-1,3}> {
            a = Reshape(x, flat)  y = Gather(a, i) }""",
        "Gather 'y': its indices are not proved",
    ),
    "a size from the data": (
        "(float[1,3] x) => (int64[2,?] y) { y = NonZero(x) }",
        "NonZero 'y': the size of its output depends on each sample's data",
    ),
    "a branch on the data": (
        """(float[1] x) => (float[1] y) { c = Cast<to=9>(x)
            y = If(c) <then_branch = t () => (float[1] a) { a = Neg(x) },
                       else_branch = e () => (float[1] b) { b = Exp(x) }> }""",
        "If 'y': its branch depends on each sample's data",
    ),
    "a list that a loop fills": (
        """(float[1,3] x) => (float[1,2,3] y) <int64 n = {2}> { none = SequenceEmpty()
            all = Loop(n, , none) <body = g (int64 i, bool c, seq(float[1,3]) s) => (bool d, seq(float[1,3]) t) {
                d = Identity(c)  t = SequenceInsert(s, x) }>
            y = ConcatFromSequence<axis=1, new_axis=1>(all) }""",
        "Loop 'all': the batch cannot be followed through a sequence",
    ),
    "inputs that disagree": (
        "(float[1,3] x, float[2,1,3] h) => (float[2,1,3] y) { y = Add(x, h) }",
        "input 'x' has a batch of 1, but 'h' one of 2",
    ),
}


def repair(refold, source, *options):
    result = source.with_name("result.onnx")
    report = refold.json("optimize", source, result, "--dynamic-batch", *CPU, *options)
    assert report["verification"]["status"] == "verified"
    onnx.checker.check_model(result, full_check=True)
    return result


@pytest.mark.parametrize("name", REPAIRED)
def test_each_sample_gets_what_it_got(refold, tmp_path, name):
    graph, exported, shape = REPAIRED[name]
    source = write_model(graph, tmp_path / "source.onnx")
    result = repair(refold, source)
    assert declared_dims(onnx.load(result).graph.output[0]) == shape
    assert find_fault(source, result, draw_samples(onnx.load(source), 0, 0), exported) is None


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_saves_nothing(refold, tmp_path, name):
    graph, cause = REFUSED[name]
    source, result = write_model(graph, tmp_path / "source.onnx"), tmp_path / "result.onnx"
    assert cause in refold("optimize", source, result, "--dynamic-batch", *CPU, status=2).stderr
    assert not result.exists()


def test_the_result_has_no_more_nodes_than_the_export(refold, tmp_path):
    source = write_model(HEADS.format(B=3, H=6), tmp_path / "source.onnx")
    counts = [Counter(n.op_type for n in onnx.load(path).graph.node) for path in (source, repair(refold, source))]
    assert counts[1] <= counts[0]


@pytest.mark.parametrize("name", COMPUTED_TARGETS)
def test_a_computed_target_means_what_it_meant(refold, referee, tmp_path, name):
    target, allowzero, lengths = COMPUTED_TARGETS[name]
    graph = f"""(float[1,n,4] x) => (float[1,?,?] y)
        <int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] open = {{-1}}, float half = {{0.5}}> {{
        n = Shape<start=1, end=2>(x)  {target}
        a = Reshape<allowzero={allowzero}>(x, target)  y = Transpose<perm=[0,2,1]>(a) }}"""
    source = write_model(graph, tmp_path / "source.onnx")
    result = repair(refold, source)
    for length in lengths:
        x = np.arange(3 * length * 4, dtype=np.float32).reshape(3, length, 4)
        expected = np.concatenate([referee(source).run(None, {"x": sample[None]})[0] for sample in x])
        np.testing.assert_array_equal(referee(result).run(None, {"x": x})[0], expected, strict=True)


def test_an_output_that_is_also_read_needs_no_copy(refold, tmp_path):
    graph = "(float[1,3] x) => (float[1,3] y, float[1,3] z) { y = Exp(x) z = Neg(y) }"
    result = repair(refold, write_model(graph, tmp_path / "source.onnx"))
    assert [node.op_type for node in onnx.load(result).graph.node] == ["Exp", "Neg"]


def test_a_batch_that_is_only_declared_dynamic_is_found(refold, referee, tmp_path):
    graph = "(float[N,2,3] x) => (float[4,6] y) <int64[2] s = {4,6}> { y = Reshape(x, s) }"
    source = write_model(graph, tmp_path / "source.onnx")
    assert "--dynamic-batch" in refold("check", source).stdout
    result = repair(refold, source)
    assert declared_dims(onnx.load(result).graph.output[0]) == ["N", 6]
    x = np.arange(18, dtype=np.float32).reshape(3, 2, 3)
    assert np.array_equal(referee(result).run(None, {"x": x})[0], x.reshape(3, 6))


def test_a_batch_that_cannot_be_derived_must_be_given(refold, tmp_path):
    graph = "(float[N,8] x) => (float[4,?] y) <int64[2] s = {4,-1}> { y = Reshape(x, s) }"
    source = write_model(graph, tmp_path / "source.onnx")
    assert "--dim" in refold("optimize", source, tmp_path / "result.onnx", "--dynamic-batch", status=2).stderr
    assert declared_dims(onnx.load(repair(refold, source, "--dim", "N=4")).graph.output[0]) == ["batch", 8]


def test_input_shape_places_the_batch_and_shares_other_inputs(refold, referee, tmp_path):
    graph = """(float[1,3] x, float[2,1,3] h, float[3] gain) => (float[2,1,3] y) <int64[3] s = {2,1,3}> {
        a = Add(x, h)  b = Reshape(a, s)  y = Mul(b, gain) }"""
    source = write_model(graph, tmp_path / "source.onnx")
    result = repair(refold, source, "--input-shape", "h:2,batch,3", "--input-shape", "gain:3")
    assert [declared_dims(info) for info in onnx.load(result).graph.input] == [["batch", 3], [2, "batch", 3], [3]]
    rng = np.random.default_rng(0)
    x, h, gain = (rng.random(shape, np.float32) for shape in ((4, 3), (2, 4, 3), (3,)))
    assert np.allclose(referee(result).run(None, {"x": x, "h": h, "gain": gain})[0], (x + h) * gain)


def test_a_composite_operator_stays_whole_where_it_keeps_samples_apart(refold, tmp_path):
    graph = "(float[1,3,4] x) => (float[1,3,4] y) {{ y = MeanVarianceNormalization<axes=[{}]>(x) }}"
    for axes, stays in (("1,2", True), ("0,1,2", False)):
        source = write_model(graph.format(axes), tmp_path / "source.onnx")
        result = repair(refold, source)
        assert ([node.op_type for node in onnx.load(result).graph.node] == ["MeanVarianceNormalization"]) == stays
        assert find_fault(source, result, draw_samples(onnx.load(source), 0, 0), 1) is None


def test_input_shape_alone_refuses_a_baked_dim(refold, tmp_path):
    source, result = write_model(BAKED, tmp_path / "source.onnx"), tmp_path / "result.onnx"
    error = refold("optimize", source, result, "--input-shape", "x:batch,2,3", status=2).stderr
    assert "Reshape 'a' runs only where it is 1" in error
    assert "--dynamic-batch" in error
    assert "--dynamic-batch" not in refold("optimize", source, result, "--input-shape", "x:1,2,w", status=2).stderr
    assert not result.exists()
    free = write_model("(float[1,3] x) => (float[1,3] y) { y = Relu(x) }", tmp_path / "free.onnx")
    refold("optimize", free, result, "--input-shape", "x:batch,3", *CPU)


@pytest.mark.parametrize(
    ("body", "status", "finding"),
    [
        ("<int64[2] s = {-1,6}> { a = Reshape(x, s) y = Softmax(a) }", 0, "verified"),
        ("<int64[2] s = {1,6}> { a = Reshape(x, s) y = Softmax(a) }", 1, "the second model fails"),
        (
            "<int64[2] s = {1,-1}, int64[2] t = {-1,6}> { a = Reshape(x, s) b = Softmax(a) y = Reshape(b, t) }",
            1,
            "at a batch of 3, output 'y' differs",
        ),
        (
            """<int64[2] s = {-1,6}, int64[1] a = {0}, int64[1] b = {1}> {
                first = Slice(x, a, b)  c = Reshape(first, s)  y = Softmax(c) }""",
            1,
            "output 'y' differs",
        ),
    ],
)
def test_verify_judges_another_tools_repair(refold, tmp_path, body, status, finding):
    source = write_model(BAKED, tmp_path / "source.onnx")
    other = write_model(f"(float[N,2,3] x) => (float[N,6] y) {body}", tmp_path / "other.onnx")
    done = refold("verify", source, other, "--dynamic-batch", status=status)
    assert finding in done.stdout + done.stderr


def test_verify_finds_samples_that_mix_in_both_models(refold, tmp_path):
    graph = "(float[{0},3] x) => (float[{0},3] y) {{ y = Softmax<axis=0>(x) }}"
    for size in (4, "N"):
        write_model(graph.format(size), tmp_path / f"{size}.onnx")
    refold("verify", tmp_path / "4.onnx", tmp_path / "N.onnx", "--dynamic-batch", *CPU, status=1)
    refold("verify", tmp_path / "4.onnx", tmp_path / "4.onnx", "--dynamic-batch", *CPU, status=1)


def test_random_graphs_are_refused_or_right(refold, tmp_path):
    verdicts = Counter(judge(refold.path, seed, tmp_path) for seed in range(200))
    assert [verdict for verdict in verdicts if verdict.startswith("seed")] == []
    assert verdicts["right at 1"] > 20 * verdicts["refused at 1"]
    assert min(verdicts["right at 5"], verdicts["refused at 5"]) > 10
