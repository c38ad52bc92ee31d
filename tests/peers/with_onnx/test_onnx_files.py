"""Saving ONNX files: nothing is lost, and what is written suits the onnx checker and ONNX Runtime."""

import numpy as np
import onnx
import pytest
from model_parts import add_initializers
from onnx import TensorProto, helper, numpy_helper, parser
from run_command import run_model

UNKNOWN_FIELD = b"\xc2\x3e\x05extra"  # field 1000
X = np.arange(8, dtype=np.float32).reshape(2, 4)


def foldable(body="y = Relu(v)", header='ir_version: 10, opset_import: ["" : 12, "my" : 1]', outputs="float[N,4] y"):
    """A model in which `v` is `x` again, behind two views."""
    return parser.parse_model(f"""<{header}> main (float[N,4] x) => ({outputs}) {{
        u = Unsqueeze<axes=[1]>(x)
        v = Squeeze<axes=[1]>(u)
        {body}
    }}""")


def sparse_vector(name):
    """It holds [0, 0, 5, 0]."""
    values, indices = numpy_helper.from_array(np.float32([5]), name), numpy_helper.from_array(np.int64([2]))
    return helper.make_sparse_tensor(values, indices, [4])


def optimized(refold, folder, model, *options):
    onnx.save(model, folder / "in.onnx")
    refold("optimize", folder / "in.onnx", folder / "out.onnx", "--device", "cpu", *options)
    return onnx.load(folder / "out.onnx")


def assert_same_results(referee, folder):
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    before, after = (referee(folder / name).run(None, {"x": X}) for name in ("in.onnx", "out.onnx"))
    for want, got in zip(before, after, strict=True):
        np.testing.assert_array_equal(got, want)


def test_without_rules_the_bytes_stay(refold, models, tmp_path):
    paths = sorted(models.glob("*.onnx"))
    assert paths
    for path in paths:
        refold("optimize", path, tmp_path / "out.onnx", "--rules", "none")
        assert (tmp_path / "out.onnx").read_bytes() == path.read_bytes()


def test_what_no_rule_touched_survives(refold, tmp_path):
    model = foldable('t = my.Op<text="a", numbers=[1.5]>(v)  y = Add(t, w)')
    graph = model.graph
    graph.initializer.append(helper.make_tensor("w", TensorProto.FLOAT, [4], [1, 2, 3, 4]))
    graph.input.append(helper.make_tensor_value_info("unused", TensorProto.STRING, ["?"]))
    graph.value_info.append(helper.make_tensor_value_info("t", TensorProto.FLOAT, ["N", 4]))
    graph.input[0].type.denotation = "IMAGE"
    model.configuration.add(name="devices", num_devices=2)
    graph.node[2].device_configurations.add(configuration_id="devices")
    for record in (model, graph, *graph.node[2:], *graph.initializer, *graph.input, *graph.output, *graph.value_info):
        record.doc_string = "über"
        record.metadata_props.add(key="key", value="value")
        record.MergeFromString(UNKNOWN_FIELD)

    result = optimized(refold, tmp_path, model)
    del graph.node[:2]
    graph.node[0].input[0] = "x"
    assert result.SerializeToString() == model.SerializeToString()


def test_sparse_and_string_constants_survive(refold, referee, tmp_path):
    model = foldable('y = Add(v, w)  s = Constant<value_strings=["a"]>()', outputs="float[N,4] y, string[1] s")
    model.graph.sparse_initializer.append(sparse_vector("w"))
    result = optimized(refold, tmp_path, model, "--no-verify")
    assert list(result.graph.sparse_initializer) == list(model.graph.sparse_initializer)
    y, s = referee(result).run(None, {"x": X})
    assert (y - X).tolist() == [[0, 0, 5, 0]] * 2
    assert s.tolist() == ["a"]


def test_a_view_of_a_sparse_tensor_is_explained(refold, tmp_path):
    model = foldable("f = Flatten<axis=0>(w)  y = Add(v, f)")
    model.graph.sparse_initializer.append(sparse_vector("w"))
    onnx.save(model, tmp_path / "in.onnx")
    done = refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--no-verify", "--explain")
    assert "it reads a sparse tensor" in done.stdout


def test_an_opset_from_the_future_is_left_alone(refold, tmp_path):
    model = foldable(header='ir_version: 99, opset_import: ["" : 99]')
    assert optimized(refold, tmp_path, model) == model


def test_nodes_out_of_order_are_saved_in_order(refold, referee, tmp_path):
    model = foldable("t = Relu(v)  y = Neg(t)")
    model.graph.node.reverse()
    assert [node.op_type for node in optimized(refold, tmp_path, model).graph.node] == ["Relu", "Neg"]
    assert_same_results(referee, tmp_path)


def test_shapes_that_the_checker_would_dispute_are_not_stored(refold, referee, tmp_path):
    body = """s = Constant<value=int64[3] {0,1,4}>()
        r = Reshape(v, s)
        p = MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(r)
        y = Neg(p)"""
    optimized(refold, tmp_path, foldable(body, outputs="float[N,1,?] y"))
    assert_same_results(referee, tmp_path)


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_is_gathered_beside_the_result(refold, referee, tmp_path, one_file):
    model = foldable("t = MatMul(v, a)  y = MatMul(t, b)", outputs="float[N,3] y")
    rng = np.random.default_rng(0)
    for name, shape in ("b", (70001, 3)), ("a", (4, 70001)):
        model.graph.initializer.append(numpy_helper.from_array(rng.standard_normal(shape, np.float32), name))
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, all_tensors_to_one_file=one_file, location="w")
    refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--device", "cpu")

    result = onnx.load(tmp_path / "out.onnx", load_external_data=False)
    b, a = ({entry.key: entry.value for entry in tensor.external_data} for tensor in result.graph.initializer)
    assert a["location"] == b["location"] == "out.onnx.data"
    assert int(a["offset"]) > 0
    assert int(a["offset"]) % 65536 == 0
    assert_same_results(referee, tmp_path)


def stored_outside(path):
    graph = onnx.load(path, load_external_data=False).graph
    return {tensor.name for tensor in graph.initializer if tensor.data_location == TensorProto.EXTERNAL}


def save_with_external(model, path, names):
    for tensor in model.graph.initializer:
        if tensor.name in names:
            onnx.external_data_helper.set_external_data(tensor, "weights")
    onnx.save(model, path)


@pytest.mark.parametrize("sizes", ["s = Identity(ones)", "s = Add(half, rest)", "s = Identity(outside)"])
def test_only_weights_go_to_the_data_file(refold, referee, tmp_path, sizes):
    parts = [f"p{i}" for i in range(200)]
    body = f"""{sizes}  t = MatMul(v, a)  {",".join(parts)} = Split<axis=1>(t, s)
        c = Concat<axis=1>({",".join(reversed(parts))})  d = MatMul(c, small)  y = MatMul(d, large)"""
    model = foldable("", 'ir_version: 10, opset_import: ["" : 13]')
    model.graph.CopyFrom(parser.parse_graph(f"g (float[N,4] x) => (float[N,40000] y) {{ v = Identity(x) {body} }}"))
    ones, rng = np.ones(200, np.int64), np.random.default_rng(0)
    add_initializers(model, ones=ones, half=ones * 2, rest=-ones, outside=ones)
    for name, shape in ("a", (4, 200)), ("small", (200, 8)), ("large", (8, 40000)):
        add_initializers(model, **{name: rng.standard_normal(shape, np.float32)})
    save_with_external(model, tmp_path / "in.onnx", {"a", "outside"})
    refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--device", "cpu", "--exact")
    assert stored_outside(tmp_path / "out.onnx") == {"a", "large"}
    assert_same_results(referee, tmp_path)


@pytest.mark.parametrize("options", [(), ("--freeze-initializers",)])
@pytest.mark.parametrize("is_input", [False, True])
@pytest.mark.parametrize("external", [set(), {"a"}])
@pytest.mark.parametrize("use", ["y = Add(t, w)", "i = Identity(w)  y = Add(t, i)"])
def test_a_sparse_initializer_survives(refold, referee, tmp_path, use, external, is_input, options):
    model = foldable(f"t = MatMul(v, a)  {use}", outputs="float[N,1000] y")
    add_initializers(model, a=np.ones((4, 1000), np.float32))
    values, indices = np.arange(500, dtype=np.float32), np.arange(500) * 2
    sparse = helper.make_sparse_tensor(numpy_helper.from_array(values, "w"), numpy_helper.from_array(indices), [1000])
    model.graph.sparse_initializer.append(sparse)
    if is_input:
        model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [1000]))
    save_with_external(model, tmp_path / "in.onnx", external)
    refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", "--device", "cpu", *options)
    result = onnx.load(tmp_path / "out.onnx", load_external_data=False)
    assert list(result.graph.sparse_initializer) == [sparse]
    assert ("w" in [value.name for value in result.graph.input]) == (is_input and not options)
    before, after = (referee(tmp_path / name).run(None, {"x": X})[0] for name in ("in.onnx", "out.onnx"))
    np.testing.assert_array_equal(after, before)


def test_annotations_name_no_removed_value(refold, tmp_path):
    model = foldable()
    add_initializers(model, u_scale=np.float32(1), y_scale=np.float32(2))
    for tensor, scale in ("u", "u_scale"), ("y", "y_scale"), ("x", "v"):
        annotation = model.graph.quantization_annotation.add(tensor_name=tensor)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=scale)
    model.configuration.add(name="devices", num_devices=2)
    configuration = model.graph.node[2].device_configurations.add(configuration_id="devices")
    for name in "v", "y":
        configuration.sharding_spec.add(tensor_name=name, device=[0, 1])

    graph = optimized(refold, tmp_path, model).graph
    assert [annotation.tensor_name for annotation in graph.quantization_annotation] == ["y"]
    assert [tensor.name for tensor in graph.initializer] == ["y_scale"]
    assert [spec.tensor_name for spec in graph.node[0].device_configurations[0].sharding_spec] == ["y"]


@pytest.mark.parametrize("number", [0, -1, 40, 999])
@pytest.mark.parametrize("place", ["initializer", "sparse", "constant", "attribute", "branch"])
def test_an_undefined_element_type_is_damage(refold, tmp_path, place, number):
    model = foldable("""c = Constant<value=float[1] {1}>()  m = my.Op<table=float[1] {1}>(v)
        b = If<then_branch = a () => (float[1] p) <float[1] k = {1}> { p = Neg(k) },
               else_branch = b () => (float[1] q) { q = Neg(c) }>(flag)
        y = Sum(m, c, w, s, b)""")
    graph = model.graph
    add_initializers(model, w=np.float32([1]), flag=np.array(True))
    graph.sparse_initializer.append(sparse_vector("s"))
    onnx.save(model, tmp_path / "whole.onnx")
    refold("inspect", tmp_path / "whole.onnx")
    {
        "initializer": graph.initializer[0],
        "sparse": graph.sparse_initializer[0].values,
        "constant": graph.node[2].attribute[0].t,
        "attribute": graph.node[3].attribute[0].t,
        "branch": graph.node[4].attribute[0].g.initializer[0],
    }[place].data_type = number
    onnx.save(model, tmp_path / "in.onnx")
    assert "has no element type" in refold("optimize", tmp_path / "in.onnx", tmp_path / "out.onnx", status=2).stderr


def test_an_element_type_of_a_later_version_is_kept(refold, tmp_path):
    model = foldable("t = Cast<to=1>(w)  y = Add(v, t)", 'ir_version: 99, opset_import: ["" : 12]')
    model.graph.initializer.add(name="w", data_type=40, dims=[4], raw_data=b"abc")
    assert list(optimized(refold, tmp_path, model).graph.initializer) == list(model.graph.initializer)


@pytest.mark.parametrize("indices", [[1, 6], [[0, 1], [1, 2]]])
@pytest.mark.parametrize("as_node", [False, True])
def test_sparse_tensors_are_run_and_stay_sparse(refold, referee, tmp_path, indices, as_node):
    def with_indices(numbers):
        model = foldable("t = Transpose(w)  y = MatMul(v, t)", outputs="float[N,2] y")
        values = numpy_helper.from_array(np.float32([5, 7]), "w")
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(numbers), [2, 4])
        if as_node:
            model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
        else:
            model.graph.sparse_initializer.append(sparse)
        return model

    result = optimized(refold, tmp_path, with_indices(np.int64(indices)))
    assert not result.graph.initializer
    y, _ = run_model(refold, tmp_path, result, {"x": X})
    np.testing.assert_array_equal(y, referee(result).run(None, {"x": X})[0])

    onnx.save(with_indices(np.int64(indices) + 2), tmp_path / "in.onnx")
    assert "an index is out of range" in refold("inspect", tmp_path / "in.onnx", status=2).stderr
