"""How the operators changed from opset to opset: our table against ONNX's schemas, and --opset across each change."""

import itertools
import re
from collections import defaultdict

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_text import parse

OLDEST_READ = 7
NEWER_THAN_OPSET_11 = re.compile(r"bfloat16|float[468]e|int[24]\)")


@pytest.fixture(scope="module")
def table(root):
    """The marks of src/formats/onnx/versions.c, by operator and opset."""
    histories = re.findall(r'\{"(\w+)", "(.*)"\}', (root / "src/formats/onnx/versions.c").read_text())
    return {
        name: {int(opset): marks for opset, marks in re.findall(r"(\d+)(\S*)", versions)}
        for name, versions in histories
    }


@pytest.fixture(scope="module")
def schemas():
    """The versions of each standard operator, from the oldest."""
    by_name = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        if not schema.domain:
            by_name[schema.name].append(schema)
    return by_name


def test_the_table_is_complete(root, table, schemas):
    assert list(table) == sorted(table)
    rows = re.findall(r'"(\w+)", (?:OP_\w+, )?\{(\d+)', (root / "src/formats/onnx/operators.c").read_text())
    known = {name: {int(first_opset): ""} for name, first_opset in rows} | table
    assert known.keys() == schemas.keys()
    for name, listed in known.items():
        versions = {schema.since_version for schema in schemas[name]}
        assert {opset for opset, marks in listed.items() if marks != "x"} <= versions <= listed.keys(), name


def forms(schema):
    """Each attribute with its type and default, and each place for a value with whether it may be left out."""
    attributes = {(name, a.type, a.required, str(a.default_value)) for name, a in schema.attributes.items()}
    inputs = {("input", index, value.option) for index, value in enumerate(schema.inputs)}
    return attributes | inputs | {("output", index, value.option) for index, value in enumerate(schema.outputs)}


def marks_for_changes(old, new):
    """For each kind of change between two versions, the marks that may stand for it."""
    if forms(old) != forms(new):
        yield "!" if old.attributes.keys() - new.attributes.keys() else "+!"
    values = [*zip(old.inputs, new.inputs, strict=False), *zip(old.outputs, new.outputs, strict=False)]
    for before, after in values:
        if any(not NEWER_THAN_OPSET_11.search(name) for name in after.types - before.types):
            yield "t!"
        if lost := before.types - after.types:
            yield "i!" if all("int" in name for name in lost) else "!"


def test_the_table_marks_each_change_that_a_schema_shows(table, schemas):
    unmarked = {
        (name, new.since_version, wanted)
        for name, versions in schemas.items()
        for old, new in itertools.pairwise(versions)
        for wanted in marks_for_changes(old, new)
        if new.since_version > OLDEST_READ and not set(wanted) & set(table[name][new.since_version])
    }
    assert not unmarked


BRANCHES = (
    "<then_branch = a () => (bfloat16[2] p) { p = Neg(x) }, else_branch = b () => (bfloat16[2] q) { q = Abs(x) }>"
)
NO_LONGER_TAKEN = [
    (9, 11, "Dropout", "(float[2] x) => (float[2] y, float[2] mask) { y, mask = Dropout(x) }"),
    (12, 13, "Erf", "(int32[2] x) => (int32[2] y) { y = Erf(x) }"),
    (18, 28, "ReduceLogSum", "(int32[2] x) => (int32[1] y) { y = ReduceLogSum(x) }"),
    (18, 28, "ReduceLogSumExp", "(int64[2] x) => (int64[1] y) { y = ReduceLogSumExp(x) }"),
]
NOT_YET_TAKEN = [
    (14, 13, "Identity", "(seq(int16[2]) x) => (seq(int16[2]) y) { y = Identity(x) }"),
    (16, 15, "If", f"(bool c, bfloat16[2] x) => (bfloat16[2] y) {{ y = If(c) {BRANCHES} }}"),
    (22, 21, "EyeLike", "(float[2,2] x) => (bfloat16[2,2] y) { y = EyeLike<dtype=16>(x) }"),
    (28, 27, "OneHot", "(int64[2] x, int64 n, bfloat16[2] v) => (bfloat16[2,?] y) { y = OneHot(x, n, v) }"),
]


@pytest.mark.parametrize(("before", "after", "operator", "graph"), NO_LONGER_TAKEN + NOT_YET_TAKEN)
def test_a_type_that_the_operator_lacks_there_is_refused(refold, tmp_path, before, after, operator, graph):
    onnx.save(parse(graph, before), source := tmp_path / "source.onnx")
    onnx.checker.check_model(source, full_check=True)
    done = refold("optimize", source, tmp_path / "result.onnx", "--opset", after, "--no-verify", status=2)
    assert f"cannot hold these operators as they are used: {operator};" in done.stderr


def test_a_type_that_refold_does_not_know_is_not_taken_to_an_older_opset(refold, tmp_path):
    float6 = onnx.TensorProto.FLOAT6E2M3
    rounded = parse(f"(float[2] x) => (float[2] y) {{ coarse = Cast<to={float6}>(x)  y = Cast<to=1>(coarse) }}", 28)
    listed = parse("(seq(float[2]) x) => (bool y) { y = OptionalHasElement(x) }", 28)
    listed.graph.input[0].type.sequence_type.elem_type.tensor_type.elem_type = float6
    for model in (rounded, listed):
        model.ir_version = 14
        onnx.save(model, source := tmp_path / "source.onnx")
        command = "optimize", source, tmp_path / "result.onnx", "--no-verify"
        refold(*command)
        assert "has no element type" in refold(*command, "--opset=27", status=2).stderr


def convert(refold, folder, graph, before, after):
    onnx.save(parse(graph, before), source := folder / "source.onnx")
    refold("optimize", source, result := folder / "result.onnx", "--opset", after, "--device=cpu")
    onnx.checker.check_model(result, full_check=True)
    return result


@pytest.mark.parametrize(
    ("before", "after", "graph"),
    [
        (12, 13, "(double[2] x) => (double[2] y) { y = Erf(x) }"),
        (15, 14, "(float[2] x, bfloat16[2] n) => (float[2] y) { y = Pow(x, n) }"),
        (18, 19, "(int32[2] x, float s) => (uint8[2] y) { y = QuantizeLinear(x, s) }"),
        (18, 27, "(int32[2] x) => (int32[1] y) { y = ReduceLogSum(x) }"),
        (22, 21, "(float8e5m2[2] x) => (float8e5m2[2] y) { y = Dropout(x) }"),
        (21, 16, f"(bool c, bfloat16[2] x) => (bfloat16[2] y) {{ y = If(c) {BRANCHES} }}"),
    ],
)
def test_a_type_that_can_be_written_there_is_kept(refold, tmp_path, before, after, graph):
    result = convert(refold, tmp_path, graph, before, after)
    assert onnx.load(result).graph.input == parse(graph).graph.input


def test_int32_positions_are_widened(refold, tmp_path):
    graph = """(float[3,2] x, int32[1,1] at) => (float[3,2] y) {
        row = GatherND(x, at)
        negated = Neg(row)
        y = ScatterND(x, at, negated)
    }"""
    feed = {"x": np.float32([[1, 2], [3, 4], [5, 6]]), "at": np.int32([[1]])}
    (y,) = onnxruntime.InferenceSession(convert(refold, tmp_path, graph, 29, 18)).run(None, feed)
    assert y.tolist() == [[1, 2], [-3, -4], [5, 6]]


def test_only_an_optional_value_is_asked_for_its_element_before_opset_18(refold, tmp_path):
    graph = """(float[2] x, optional(float[2]) maybe) => (float[2] y, bool has_x, bool has_none, bool has_maybe) {
        y = OptionalGetElement(x)
        has_x = OptionalHasElement(x)
        has_none = OptionalHasElement()
        has_maybe = OptionalHasElement(maybe)
    }"""
    session = onnxruntime.InferenceSession(convert(refold, tmp_path, graph, 18, 16))
    for maybe in (None, np.float32([3, 4])):
        outputs = session.run(None, {"x": np.float32([1, 2]), "maybe": maybe})
        assert [output.tolist() for output in outputs] == [[1, 2], True, False, maybe is not None]
