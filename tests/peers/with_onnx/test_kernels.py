"""Holds the CPU kernels against ONNX Runtime, on the shapes, opsets and options that ONNX's node tests miss."""

import numpy as np
import onnx
import pytest
from kernel_cases import FAMILIES, draw_cases, tiled_cases
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

CASES_PER_FAMILY = 60
# How many cases have a type that the opset or ONNX Runtime lacks. All others must be compared.
WITHOUT_REFEREE = {
    ("unary", 10): 5,
    ("unary", 22): 10,
    ("broadcasting", 9): 13,
    ("broadcasting", 21): 4,
    ("along_an_axis", 21): 1,
    ("normalization", 23): 3,
}
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-6}


def describe(case):
    operands = ", ".join("-" if x is None else f"{x.dtype}{list(x.shape)}" for x in case.inputs)
    return f"{case.op}({operands}) {case.attributes}"


def build_model(cases, opset):
    """One model that computes all the cases from initializers. Output i of case n is named "n_i"."""
    nodes, initializers = [], []
    for number, case in cases.items():
        operands = {f"in{number}_{i}": x for i, x in enumerate(case.inputs)}
        initializers += [numpy_helper.from_array(np.asarray(x), name) for name, x in operands.items() if x is not None]
        inputs = ["" if x is None else name for name, x in operands.items()]
        results = [f"{number}_{i}" for i in range(case.outputs)]
        nodes.append(helper.make_node(case.op, inputs, results, f"{number}: {describe(case)}", **case.attributes))
    outputs = [onnx.ValueInfoProto(name=name) for node in nodes for name in node.output]
    graph = helper.make_graph(nodes, "kernels", [], outputs, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def referee_results(referee, cases, opset):
    """Leaves out the cases whose types the opset or ONNX Runtime lacks."""
    results = {}
    for number, case in cases.items():
        try:
            session = referee(build_model({number: case}, opset))
        except (runtime_errors.NotImplemented, runtime_errors.InvalidGraph):
            continue
        results[number] = session.run(None, {})
    return results


def assert_agrees(case, actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), describe(case)
    if case.exact or expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, describe(case))
        return
    tolerance = TOLERANCES[expected.dtype.name]
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale / 4, err_msg=describe(case))


def compare(refold, referee, folder, cases, opset):
    """Returns how many of the cases were compared."""
    numbered = dict(enumerate(cases))
    expected = referee_results(referee, numbered, opset)
    onnx.save(build_model({number: numbered[number] for number in expected}, opset), folder / "model.onnx")
    refold("run", folder / "model.onnx", "--output-dir", folder)
    for number, results in expected.items():
        for index, result in enumerate(results):
            assert_agrees(cases[number], np.load(folder / f"{number}_{index}.npy"), result)
    return len(expected)


@pytest.mark.parametrize(("family", "opset"), FAMILIES, ids=[f"{f.__name__}-{opset}" for f, opset in FAMILIES])
def test_kernels_agree_with_onnx_runtime(refold, referee, tmp_path, family, opset):
    cases = draw_cases(family, opset, CASES_PER_FAMILY)
    left_out = WITHOUT_REFEREE.get((family.__name__, opset), 0)
    assert compare(refold, referee, tmp_path, cases, opset) == CASES_PER_FAMILY - left_out


def test_no_family_is_missing():
    assert len(FAMILIES) == 50


def test_tiles_join_up(refold, referee, tmp_path):
    cases = tiled_cases()
    assert compare(refold, referee, tmp_path, cases, 17) == len(cases)
