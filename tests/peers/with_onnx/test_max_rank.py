"""--max-rank, with ONNX Runtime as the referee. REFOLD_CHAINS sets the number of random chains."""

import os

import numpy as np
import onnx
import pytest
from model_parts import graphs_in, shape_at
from onnx_text import parse
from rank_chains import random_chain
from sessions import AS_WRITTEN, DEFAULT, run_all

SIZES = [(2, 3), (1, 1), (3, 1), (0, 2), (2, 0), (0, 0)]


def feeds_for(model):
    data = np.random.default_rng(0)
    for a, b in SIZES:
        shapes = {info.name: shape_at(info, {"A": a, "B": b}) for info in model.graph.input}
        yield {name: data.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def highest_rank(path):
    """By the shapes that are stored, which ONNX's checker and runtime hold to the nodes."""
    ranks = [0]
    for graph in graphs_in(onnx.load(path).graph):
        stored = {value.name: value.type.tensor_type for value in [*graph.value_info, *graph.input, *graph.output]}
        made = [name for node in graph.node if node.op_type != "Constant" for name in node.output]
        assert all(stored[name].HasField("shape") for name in made)
        ranks += [len(kind.shape.dim) for kind in stored.values()] + [len(t.dims) for t in graph.initializer]
    return max(ranks)


def check_lowering(refold, folder, model, *options, rank=4):
    source, result = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    report = refold.json("optimize", source, result, "--max-rank", rank, "--device", "cpu", *options)
    assert report["verification"]["status"] == "verified"
    onnx.checker.check_model(result, full_check=True)
    assert highest_rank(result) <= rank
    feeds = list(feeds_for(model))
    expected = run_all(source, AS_WRITTEN, feeds)
    assert not isinstance(expected[0], str), expected[0]
    for feed, wanted, by_default, got in zip(
        feeds, expected, run_all(source, DEFAULT, feeds), run_all(result, DEFAULT, feeds), strict=True
    ):
        if isinstance(wanted, str) or isinstance(by_default, str):
            continue
        assert not isinstance(got, str), f"{[x.shape for x in feed.values()]} {got}"
        for a, b in zip(wanted, got, strict=True):
            np.testing.assert_allclose(b, a, rtol=1e-4, atol=1e-4 * np.abs(a).max(initial=1), strict=True)
    return [node.op_type for node in onnx.load(result).graph.node]


@pytest.mark.parametrize("seed", range(int(os.environ.get("REFOLD_CHAINS", "60"))))
def test_random_chain(refold, tmp_path, seed):
    check_lowering(refold, tmp_path, random_chain(seed), rank=5 if seed % 10 == 9 else 4)


def test_an_open_size_beside_a_literal_zero_leaves_out_the_empty_axes(refold, tmp_path):
    model = parse("""(float[A,B,12] x) => (float[?,?,?,?] y)
        <int64[2] lead={1,-1}, int64[2] tail={2,3}> {
        b = Shape<start=1, end=2>(x)  s = Concat<axis=0>(lead, b, tail)  r = Reshape<allowzero=1>(x, s)
        y = ReduceMax<axes=[3], keepdims=0>(r) }""")
    check_lowering(refold, tmp_path, model)


def test_packed_heads_are_picked_before_they_are_transposed(refold, tmp_path):
    model = parse("""(float[A,B,24] x) => (float[A,2,B,4] y) <int64[5] s={0,0,3,2,4}, int64 one={1}> {
        r = Reshape(x, s)  t = Transpose<perm=[2,0,3,1,4]>(r)  y = Gather(t, one) }""")
    assert check_lowering(refold, tmp_path, model).count("Transpose") == 1


@pytest.mark.parametrize(("perm", "fewest"), [("0,1,3,2,4,5", 1), ("0,2,4,1,3,5", 2), ("5,4,3,2,1,0", 2)])
def test_a_transpose_becomes_the_fewest(refold, tmp_path, perm, fewest):
    model = parse(f"""(float[144] x) => (float[144] y) <int64[6] s={{2,3,2,3,2,2}}, int64[1] flat={{-1}}> {{
        r = Reshape(x, s)  t = Transpose<perm=[{perm}]>(r)  y = Reshape(t, flat) }}""")
    assert check_lowering(refold, tmp_path, model).count("Transpose") == fewest


# Each makes v from r, which is float[A,2,3,2,4].
OPERATORS = {
    "layer norm": "w = Constant<value=float[4]{1,2,3,4}>()  v = LayerNormalization(r, w)",
    "wide layer norm": "w = Constant<value=float[4]{1,2,3,4}>()  v = LayerNormalization<axis=1>(r, w)",
    "composite": "v = MeanVarianceNormalization<axes=[2,4]>(r)",
    "instance norm": "w = Constant<value=float[2]{1,2}>()  v = InstanceNormalization(r, w, w)",
    "global pool": "v = GlobalAveragePool(r)",
    "arg max": "i = ArgMax<axis=2, keepdims=0>(r)  v = Cast<to=1>(i)",
    "top k": "k = Constant<value=int64[1]{2}>()  t, i = TopK<axis=2>(r, k)  f = CastLike(i, t)  v = Add(t, f)",
    "gather elements": "i = ArgMax<axis=2>(r)  v = GatherElements<axis=2>(r, i)",
    "scatter elements": "i = ArgMax<axis=2>(r)  u = ReduceMin<axes=[2]>(r)  v = ScatterElements<axis=2>(r, i, u)",
    "gather nd": """t = Transpose<perm=[1,2,3,4,0]>(r)  i = Constant<value=int64[2,4]{1,2,0,-1,-2,0,1,3}>()
        v = GatherND(t, i)""",
    "scatter nd": """t = Transpose<perm=[1,2,3,4,0]>(r)  i = Constant<value=int64[2,4]{1,2,0,-1,-2,0,1,3}>()
        p = GatherND(t, i)  u = Neg(p)  v = ScatterND(t, i, u)""",
    "one hot": """i = ArgMax<axis=4, keepdims=0>(r)  d = Constant<value=int64{4}>()  o = Constant<value=float[2]{0,1}>()
        v = OneHot<axis=2>(i, d, o)""",
    "trilu": "v = Trilu(r)",
    "einsum": 'v = Einsum<equation="abcde,afcge->cagbdf">(r, r)',
    "fill": "d = Shape(r)  o = ConstantOfShape<value=float[1]{2}>(d)  m = Less(r, o)  v = Where(m, o, r)",
    "quantization": """k = Constant<value=float[3]{0.1,0.2,0.3}>()  z = Constant<value=int8[3]{0,1,2}>()
        q = QuantizeLinear<axis=2>(r, k, z)  v = DequantizeLinear<axis=2>(q, k, z)""",
    "vector product": "w = Constant<value=float[4]{1,2,3,4}>()  v = MatMul(r, w)",
    "unknown rank": """f = Flatten(r)  u = Squeeze(f)  n = Shape<end=1>(x)  k = Constant<value=int64[4]{2,3,2,4}>()
        d = Concat<axis=0>(n, k)  w = Reshape(u, d)  v = Transpose<perm=[0,2,1,4,3]>(w)""",
    "branch results": """n = Size(x)  k = Constant<value=int64{50}>()  c = Less(n, k)  v = If(c) <
        then_branch = a () => (float[?,2,3,2,4] p) { p = Transpose<perm=[0,3,2,1,4]>(r) },
        else_branch = b () => (float[?,2,3,2,4] q) { q = Softmax<axis=2>(r) }>""",
    "carried": """n = Constant<value=int64{3}>()  go = Constant<value=bool{1}>()  v = Loop(n, go, r) <
        body = b (int64 i, bool c, float[?,2,3,2,4] h) => (bool more, float[?,2,3,2,4] g) {
            more = Identity(c)  t = Transpose<perm=[0,3,2,1,4]>(h)  g = Add(t, r) }>""",
    "function": "v = local.Swap(r)",
    "bodies": """n = Size(x)  k = Constant<value=int64{50}>()  c = Less(n, k)  v = If(c) <
        then_branch = a () => (float[?,?] p) { t = Transpose<perm=[0,3,2,1,4]>(r)  p = Flatten(t) },
        else_branch = b () => (float[?,?] q) { u = Reshape(x, s)  w = Softmax<axis=2>(u)  q = Flatten(w) }>""",
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operator(refold, tmp_path, name):
    graph = f"""(float[A,48] x) => (float[?,?] y) <int64[5] s={{0,2,3,2,4}}> {{
        r = Reshape(x, s)  {OPERATORS[name]}  y = Flatten(v) }}
        <domain: "local", opset_import: ["" : 17]> Swap (a) => (b) {{ b = Transpose<perm=[0,2,1,4,3]>(a) }}"""
    check_lowering(refold, tmp_path, parse(graph, domains=["local"]))


def test_a_single_trip_is_inlined_although_its_output_has_a_rank_that_was_not_known(refold, tmp_path):
    model = parse("""(float[A,3] x) => (float[?,?] y) <int64 one={1}, bool go={1}> {
        s = ReduceSum<keepdims=0>(x)  q = SequenceConstruct(s, x)  p = SequenceAt(q, one)
        v = Loop(one, go) <body = b (int64 i, bool c) => (bool more, float[] t) { more = Not(c)  t = Tanh(p) }>
        y = Flatten(v) }""")
    onnx.save(model, tmp_path / "in.onnx")
    report = refold.json("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--device", "cpu")
    assert "Loop" not in report["after"]["operators"]


def test_what_cannot_be_lowered_is_named_with_the_rank_that_works(refold, tmp_path):
    model = parse("""(float[1,1,2,2,2] x) => (float[8,1] y) <float[1,1,1,1,1] w={2}, int64[6] s={2,1,2,1,2,1}> {
        c = Conv(x, w)  r = Reshape(c, s)  t = Transpose(r)  y = Flatten<axis=6>(t) }""")
    onnx.save(model, tmp_path / "in.onnx")
    message = refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--max-rank", 4, status=2).stderr
    assert "Conv, input 'x'" in message
    assert "--max-rank 5" in message
    assert not (tmp_path / "out.onnx").exists()
    check_lowering(refold, tmp_path, model, rank=5)


@pytest.mark.parametrize("maker", ["q = Squeeze(f)", "q = other.Unknown(f)"])
def test_a_tensor_of_unknown_rank_is_left_alone(refold, tmp_path, maker):
    model = parse(f"""(float[A,48] x) => (float[] y) <int64[5] s={{0,2,3,2,4}}> {{
        r = Reshape(x, s)  t = Softmax<axis=2>(r)  f = Flatten(t)  {maker}  y = Relu(q) }}""")
    model.opset_import.add(domain="other", version=1)
    onnx.save(model, tmp_path / "in.onnx")
    done = refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--max-rank", 4, "--device", "cpu")
    assert "whose rank only a run tells" in " ".join(done.stdout.split())
    stored = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "out.onnx")).graph.value_info
    assert max(len(value.type.tensor_type.shape.dim) for value in stored) <= 4


def test_what_a_loop_stacks_has_one_more_axis(refold, tmp_path):
    model = parse("""(float[A,12] x, int64 n) => (float[?,?] y) <int64[4] s={0,2,3,2}, bool go={1}> {
        v = Loop(n, go) <body = b (int64 i, bool c) => (bool more, float[] t) { more = Identity(c)  t = Reshape(x, s) }>
        y = Flatten(v) }""")
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(model, source)
    message = refold("optimize", source, result, "--max-rank", 4, status=2).stderr
    assert "--max-rank 5" in message and "Loop" in message
    refold("optimize", source, result, "--max-rank", 5, "--device", "cpu")
