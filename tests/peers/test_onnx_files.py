"""Saving ONNX files: nothing is lost, and what is written suits the onnx checker and ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

UNKNOWN_FIELD = b"\xc2\x3e\x05extra"  # field 1000
X = np.arange(8, dtype=np.float32).reshape(2, 4)


def foldable(body="y = Relu(v)", header='ir_version: 10, opset_import: ["" : 12, "my" : 1]', outputs="float[N,4] y"):
    """A model in which `v` is `x` again, behind two views."""
    return parser.parse_model(f"""<{header}> main (float[N,4] x) => ({outputs}) {{
        u = Unsqueeze<axes=[1]>(x)
        v = Squeeze<axes=[1]>(u)
        {body}
    }}""")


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
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [4]))
    result = optimized(refold, tmp_path, model, "--no-verify")
    assert list(result.graph.sparse_initializer) == list(model.graph.sparse_initializer)
    y, s = referee(result).run(None, {"x": X})
    assert (y - X).tolist() == [[0, 0, 5, 0]] * 2
    assert s.tolist() == ["a"]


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
