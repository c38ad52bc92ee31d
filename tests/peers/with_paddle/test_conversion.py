"""Paddle models in another format, held against what Paddle computes for the original."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

NAMES = [
    "channels_last",
    "corners",
    "detections",
    "layers",
    "parts",
    "squeeze_of_a_dynamic_dim",
    "stated_sizes",
    "steps",
    "tags",
    "tensor_arrays",
    "write_through_view",
]
ONLY_TO_ONNX = ["awkward_scales", "only_to_onnx"]


def run_paddle(python, *arguments):
    command = [python, "paddle_conversions.py", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return done.stdout


def convert(refold, source, result, *options):
    report = refold.json("optimize", source, result, "--device", "cpu", *options)
    assert report["verification"]["status"] in ("verified", "partial")
    return report


@pytest.fixture(scope="module")
def originals(paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("conversions")
    run_paddle(paddle_python, "write", folder)
    assert sorted(path.name for path in folder.iterdir()) == sorted(NAMES + ONLY_TO_ONNX)
    return folder


@pytest.fixture(scope="module")
def as_program_desc(originals, refold):
    for name in NAMES:
        report = convert(refold, originals / name / "model.json", originals / name / "program" / "model.pdmodel")
        assert report["after"]["format"] == "paddle-program"
    return originals


@pytest.mark.parametrize(
    ("name", "opset"), [(name, None) for name in NAMES + ONLY_TO_ONNX] + [("detections", 11), ("steps", 21)]
)
def test_onnx_runtime_gives_paddles_outputs(originals, refold, tmp_path, name, opset):
    result = tmp_path / "model.onnx"
    convert(refold, originals / name / "model.json", result, *(["--opset", opset] if opset else []))
    onnx.checker.check_model(result, full_check=True)
    assert onnx.load(result).opset_import[0].version == (opset or 17)
    session = onnxruntime.InferenceSession(result)
    for i in range(2):
        expected = np.load(originals / name / f"outputs{i}.npz")
        assert [output.name for output in session.get_outputs()] == list(expected)
        outputs = session.run(None, dict(np.load(originals / name / f"inputs{i}.npz")))
        for got, want in zip(outputs, expected.values(), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize(("options", "resizes"), [([], 1), (["--input-shape", "x0:1,2,15,11"], 2)])
def test_a_resize_stays_where_it_picks_paddles_pixels(originals, refold, tmp_path, options, resizes):
    convert(refold, originals / "stated_sizes" / "model.json", tmp_path / "model.onnx", *options)
    assert [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node].count("Resize") == resizes


def test_paddle_2_runs_what_was_pir(as_program_desc, paddle2_python):
    assert run_paddle(paddle2_python, "check", as_program_desc, "program").count(" matches") == len(NAMES)


def test_paddle_3_runs_what_was_program_desc(as_program_desc, paddle_python, refold):
    for name in NAMES:
        folder = as_program_desc / name
        assert convert(refold, folder / "program", folder / "pir" / "model.json")["after"]["format"] == "paddle-pir"
    assert run_paddle(paddle_python, "check", as_program_desc, "pir").count(" matches") == len(NAMES)


@pytest.mark.parametrize("extension", ["onnx", "pdmodel"])
def test_all_operators_in_the_way_are_named(originals, refold, tmp_path, extension):
    source = shutil.copytree(originals / "layers", tmp_path / "in") / "model.json"
    source.write_text(source.read_text().replace('"1.prelu"', '"1.first"').replace('"1.log_softmax"', '"1.second"'))
    done = refold("optimize", source, tmp_path / f"out.{extension}", status=2)
    assert "first, second" in done.stderr
    assert not list(tmp_path.glob("out*"))


def test_scales_that_no_float_holds_are_refused_for_program_desc(originals, refold, tmp_path):
    done = refold("optimize", originals / "awkward_scales" / "model.json", tmp_path / "out.pdmodel", status=2)
    assert "nearest_interp, bilinear_interp" in done.stderr


def test_only_an_extension_converts(models, refold, tmp_path):
    (tmp_path / "folder.pdmodel").mkdir()
    for path in ("prefix.v2", "folder.pdmodel"):
        assert convert(refold, models / "paddle_pir", tmp_path / path)["after"]["format"] == "paddle-pir"


def test_the_parameters_of_another_program_are_not_replaced(models, refold, tmp_path):
    convert(refold, models / "paddle_pir", tmp_path / "model.pdmodel")
    parameters = (tmp_path / "model.pdiparams").read_bytes()
    assert "model.pdmodel" in refold("optimize", models / "paddle_pir", tmp_path / "model.json", status=2).stderr
    assert (tmp_path / "model.pdiparams").read_bytes() == parameters


def test_options_edit_the_interface_of_the_result(originals, refold, tmp_path):
    options = ["--input-shape", "x0:2,4,6", "--rename", "x0=x", "--keep-output", "fetch_name_2"]
    for name in ("model.onnx", "model.pdmodel"):
        convert(refold, originals / "parts" / "model.json", tmp_path / name, *options)
        described = refold.json("inspect", tmp_path / name)
        assert [port["name"] for port in described["inputs"] + described["outputs"]] == ["x", "fetch_name_2"]
    [declared] = onnx.load(tmp_path / "model.onnx").graph.input
    assert [dim.dim_value for dim in declared.type.tensor_type.shape.dim] == [2, 4, 6]
