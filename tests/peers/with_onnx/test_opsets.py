"""--opset, held against ONNX's checker, its node tests and ONNX Runtime.

REFOLD_OPSETS may list other opsets to convert the node tests to, as "13 18 23".
"""

import os
import re
from collections import defaultdict

import numpy as np
import onnx
import pytest
from node_tests import node_tests
from onnx import numpy_helper

NEWEST_IN_RUNTIME = 28
OPSETS = [int(word) for word in os.environ.get("REFOLD_OPSETS", f"11 {NEWEST_IN_RUNTIME}").split()]
RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Dropout"}


def as_array(value):
    if isinstance(value, list) or value is None:
        return value
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def assert_close(got, want):
    if isinstance(want, list):
        for a, b in zip(got, want, strict=True):
            assert_close(a, as_array(b))
    elif want is None or want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, strict=want is not None and want.dtype.kind in "biu")
    else:
        tolerance = 5e-3 if want.dtype == np.float16 else 1e-3
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, strict=True)


def fault_in_runtime(referee, model, test):
    feed = {info.name: as_array(value) for info, value in zip(test.model.graph.input, test.inputs, strict=True)}
    try:
        outputs = referee(model).run(None, feed)
        if not RANDOM & {node.op_type for node in test.model.graph.node}:
            assert_close(outputs, list(test.outputs))
    except Exception as error:  # ONNX Runtime's errors share no base class
        return " ".join(str(error).split())[:300]
    return None


@pytest.fixture(scope="module")
def passing_tests(referee):
    """Those that ONNX Runtime passes as they are. Their sizes and axes are constants, which older opsets need."""
    tests = (test.with_constants({onnx.TensorProto.INT64}) for test in node_tests())
    return [test for test in tests if not fault_in_runtime(referee, test.model, test)]


@pytest.mark.parametrize("opset", OPSETS)
def test_node_tests_pass_or_are_refused(refold, referee, passing_tests, tmp_path, opset):
    source, result = tmp_path / "source.onnx", tmp_path / "result.onnx"
    refused, wrong = [], []
    for test in passing_tests:
        onnx.save(test.model, source)
        done = refold(
            "optimize", source, result, "--opset", opset, "--no-verify", "--skip-rules", "fold-constants", status=None
        )
        if done.returncode:
            assert done.returncode == 2 and "cannot hold these operators" in done.stderr, test.name + done.stderr
            refused.append(test.name)
            continue
        converted = onnx.load(result)
        assert {entry.domain: entry.version for entry in converted.opset_import}[""] == opset
        try:
            onnx.checker.check_model(converted, full_check=True)
            fault = fault_in_runtime(referee, converted, test)
        except Exception as error:
            fault = " ".join(str(error).split())[:300]
        if fault:
            wrong.append(f"{test.name}: {fault}")
    print(f"{len(refused)} of {len(passing_tests)} refused:", *refused)
    assert not wrong, "\n".join(wrong)
    assert len(refused) < len(passing_tests) / 5


def test_the_table_of_versions_is_complete(root):
    table = dict(re.findall(r'\{"(\w+)", "(.*)"\}', (root / "src/formats/onnx/versions.c").read_text()))
    versions = defaultdict(set)
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            versions[schema.name].add(schema.since_version)
    assert list(table) == sorted(versions)
    for name, text in table.items():
        listed = {int(number): marks for number, marks in re.findall(r"(\d+)(\S*)", text)}
        assert {opset for opset, marks in listed.items() if marks != "x"} <= versions[name] <= listed.keys(), name
