"""Models that are written from their decoded graphs alone give the original's outputs in ONNX Runtime.

REFOLD_MODELS may name a folder to search in place of models/. A case.json beside a model gives its inputs:
{"feeds": [{"NAME": {"shape": [1, 3], "low": 0, "high": 1}}]}, or the elements themselves in place of that range.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from node_tests import node_tests
from onnx import helper

FOLDER = Path(os.environ.get("REFOLD_MODELS", Path(__file__).resolve().parents[3] / "models"))
MODELS = sorted(FOLDER.rglob("*.onnx"))
# Without a seed, these draw other numbers each time.
RANDOM = {"Bernoulli", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


@pytest.fixture(scope="module")
def write(build):
    """Takes pairs of paths, and returns the tool's line for each."""

    def run(pairs):
        command = [build / "tests/write_without_records", *(path for pair in pairs for path in pair)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    return run


def draw(spec, info):
    dtype = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
    if not isinstance(spec, dict):
        return np.asarray(spec, dtype)
    random = np.random.default_rng(0)
    if dtype.kind == "f":
        return np.asarray(random.uniform(spec["low"], spec["high"], spec["shape"]), dtype)
    return np.asarray(random.integers(spec["low"], spec["high"], spec["shape"], endpoint=True), dtype)


def usual_shape(info):
    """A decoder's mask covers the past and the new tokens."""
    return [dim.dim_value or (32 if dim.dim_param == "total" else 16) for dim in info.type.tensor_type.shape.dim]


def feeds_of(path):
    inputs = {info.name: info for info in onnx.load(path, load_external_data=False).graph.input}
    if (case := path.with_name("case.json")).exists():
        feeds = json.loads(case.read_text())["feeds"]
    else:
        feeds = [{name: {"shape": usual_shape(info), "low": 0, "high": 1} for name, info in inputs.items()}]
    return [{name: draw(spec, inputs[name]) for name, spec in feed.items()} for feed in feeds]


def assert_same(got, want, label, compares_elements=True):
    if isinstance(want, list):
        for a, b in zip(got, want, strict=True):
            assert_same(a, b, label, compares_elements)
        return
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if compares_elements:
        np.testing.assert_array_equal(got, want, err_msg=label)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: str(path.relative_to(FOLDER)))
def test_models(write, referee, tmp_path, path):
    result = tmp_path / "model.onnx"
    assert write([(path, result)]) == ["written"]
    onnx.checker.check_model(result)
    original, written = referee(path), referee(result)
    for feed in feeds_of(path):
        assert_same(written.run(None, feed), original.run(None, feed), path.name)
    result.unlink()  # REFOLD_MODELS may hold many large ones


def is_random(graph):
    return any(node.op_type in RANDOM or (node.op_type == "Dropout" and len(node.input) == 3) for node in graph.node)


def test_node_tests(write, referee, tmp_path):
    tests = node_tests()
    pairs = [(tmp_path / f"{test.name}.onnx", tmp_path / f"{test.name}.written.onnx") for test in tests]
    for test, (path, _) in zip(tests, pairs, strict=True):
        onnx.save(test.model, path)
    compared, wrong = 0, []
    for test, (path, result), line in zip(tests, pairs, write(pairs), strict=True):
        if line == "undecoded":
            continue
        assert line == "written", test.name
        onnx.checker.check_model(result)
        try:
            expected = referee(path).run(None, test.feed)
        except Exception:  # ONNX Runtime lacks the opset, the operator or the type
            continue
        try:
            assert_same(referee(result).run(None, test.feed), expected, test.name, not is_random(test.model.graph))
        except Exception as error:
            wrong.append(f"{test.name}: {error}")
        compared += 1
    assert not wrong, "\n".join(wrong)
    assert compared >= 1400
