"""Models that a plausible rewrite gets wrong. Each result must match its original in ONNX Runtime, as written and with
the default options. A file's `feed` lines give the inputs, as a shape or as values."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

CASES = sorted((Path(__file__).parent / "once_wrong").glob("*.onnxtxt"))


def make_feed(model, specs):
    types = {i.name: onnx.helper.tensor_dtype_to_np_dtype(i.type.tensor_type.elem_type) for i in model.graph.input}
    random = np.random.default_rng(0)
    return {
        name: np.asarray(random.random(spec, np.float32) if isinstance(spec, list) else spec["value"], types[name])
        for name, spec in specs.items()
    }


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_result_matches_the_original(refold, referee, tmp_path, path):
    model = onnx.parser.parse_model(path.read_text())
    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(model, source)
    assert refold.json("optimize", source, result, "--device", "cpu")["verification"]["status"] == "verified"
    feeds = [make_feed(model, json.loads(line)) for line in re.findall(r"^# feed: (.*)$", path.read_text(), re.M)]
    assert feeds
    for open_session in (referee, onnxruntime.InferenceSession):
        for feed in feeds:
            outputs = (open_session(file).run(None, feed) for file in (source, result))
            for want, got in zip(*outputs, strict=True):
                tolerance = {"float16": 5e-3, "float32": 1e-5}.get(want.dtype.name, 0)
                np.testing.assert_allclose(got, want, atol=tolerance * np.abs(want).max(initial=0), strict=True)


def test_folding_invites_no_slow_fusion(refold, tmp_path):
    """The computed target hides from ONNX Runtime that the Add's operands have one shape."""
    text = """<ir_version: 8, opset_import: ["" : 17]>
    g (float[B,S,4] x) => (float[?,?,?] y) <float[4] w={1,2,3,4}> {
     a=Relu(x) s=Shape(x) t=Abs(s) r=Reshape(a,t) e=Exp(r) z=Add(e,x) y=LayerNormalization(z,w,w)
    }"""
    onnx.save(onnx.parser.parse_model(text), source := tmp_path / "in.onnx")
    assert refold.json("optimize", source, tmp_path / "out.onnx", "--device", "cpu")["after"]["views"] == 0
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(tmp_path / "out.onnx", options)
    assert "LayerNormalization" in [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
