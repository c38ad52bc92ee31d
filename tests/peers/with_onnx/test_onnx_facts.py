"""Our ONNX schema and operator table, held against the onnx package and ONNX Runtime."""

import json
import subprocess
from collections import defaultdict

import onnx
import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from onnx import TensorProto, defs, helper
from onnxruntime.capi import _pybind_state

# A node that has one of these is opaque.
UNDECODED_ATTRIBUTES = {"activation_alpha", "activation_beta"}
UNDECODED_VERSIONS = {("Scan", 8)}
# Messages that hold no tensor or graph, and survive as unknown fields.
OMITTED_FIELDS = {
    "onnx.ModelProto.configuration",
    "onnx.NodeDeviceConfigurationProto.pipeline_stage",
    *(f"onnx.ShardingSpecProto.{name}" for name in ("device", "index_to_device_group_map", "sharded_dim")),
}
SECOND_OPERAND_IS_TYPED = {"Where"}
OUTPUT_IS_TYPED = {"BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow", "MelWeightMatrix"}


@pytest.fixture(scope="module")
def facts(build):
    return json.loads(subprocess.run([build / "tests/print_onnx_facts"], capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def rows(facts):
    known = [row for row in facts["operators"] if row["opset"] <= defs.onnx_opset_version()]
    return [(row, defs.get_schema(row["name"], row["opset"])) for row in known]


def describe_field(field):
    kind = (
        field.message_type.full_name if field.message_type else FieldDescriptorProto.Type.Name(field.type)[5:].lower()
    )
    values = {value.name: value.number for value in field.enum_type.values} if field.enum_type else {}
    return [field.number, kind, field.is_repeated, field.is_packed, bool(field.containing_oneof), values]


def test_the_schema_has_the_official_fields(facts):
    pool = onnx.ModelProto.DESCRIPTOR.file.pool
    for name, ours in facts["messages"].items():
        fields = pool.FindMessageTypeByName(name).fields
        assert ours == {f.name: describe_field(f) for f in fields if f.full_name not in OMITTED_FIELDS}, name


def test_each_version_of_an_operator_that_we_know_has_a_row(rows):
    covered = {(row["name"], schema.since_version) for row, schema in rows}
    names = {name for name, _ in covered}
    wanted = {
        (schema.name, schema.since_version)
        for schema in defs.get_all_schemas_with_history()
        if schema.name in names and not schema.domain and schema.since_version >= 7 and not schema.deprecated
    }
    assert wanted - covered <= UNDECODED_VERSIONS


def test_attributes_have_the_official_defaults(rows):
    for row, schema in rows:
        for name, attribute in schema.attributes.items():
            place = (row["name"], row["opset"], name)
            assert name in row["attributes"] or name in UNDECODED_ATTRIBUTES or row["is_composite"], place
            ours = row["attributes"].get(name)
            if ours is not None and attribute.default_value.name:
                default = helper.get_attribute_value(attribute.default_value)
                assert ours == (default.decode() if isinstance(default, bytes) else pytest.approx(default, 1e-7)), place


def type_name(number):
    return f"tensor({TensorProto.DataType.Name(number).lower()})"


def typed_parameter(schema):
    if schema.name in OUTPUT_IS_TYPED or not schema.inputs:
        return schema.outputs[0]
    return schema.inputs[schema.name in SECOND_OPERAND_IS_TYPED]


def test_new_nodes_have_types_that_the_standard_and_onnx_runtime_take(rows):
    kernels = defaultdict(list)
    for kernel in _pybind_state.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            kernels[kernel.op_name].append(kernel)
    refused = set()
    for row, schema in rows:
        if not row["types"] or schema.name == "Identity":  # it only stands in for a value that has the type already
            continue
        parameter = typed_parameter(schema)
        found = [k for k in kernels[schema.name] if k.version_range[0] <= schema.since_version <= k.version_range[1]]
        runs = {name for kernel in found for name in kernel.type_constraints.get(parameter.type_str, parameter.types)}
        if "tensor(float)" in runs:
            runs.add("tensor(float16)")
        allowed = parameter.types & runs if found else parameter.types  # without a kernel, it runs as a function
        allowed = {name[9:-1] if name.startswith("optional(") else name for name in allowed}
        allowed = {name[4:-1] if name.startswith("seq(") else name for name in allowed}
        refused |= {(schema.name, schema.since_version, name) for name in set(map(type_name, row["types"])) - allowed}
    assert not refused
