"""What the command does with a verdict."""

import filecmp
import os

import pytest
from onnx_text import NEVER_RUNS, write_model

CPU = ["--device", "cpu"]

pytestmark = pytest.mark.usefixtures("workspace")


def test_findings_exit_with_1(refold):
    relu = write_model("(float[N] x) => (float[N] y) { y = Relu(x) }", "relu.onnx")
    other = write_model("(float[N] x) => (float[N] y) { y = Abs(x) }", "abs.onnx")
    broken = write_model(NEVER_RUNS)
    assert refold.json("verify", relu, other, *CPU, status=1)["verification"]["difference"]["value"] == "y"
    assert refold.json("check", broken, status=1)["findings"][0]["severity"] == "error"


def test_an_unverifiable_result_is_not_saved(refold):
    write_model("(float[6] x) => (float[5] y) <int64[1] s = {5}> { i = Identity(x) r = Reshape(i, s) y = Relu(r) }")
    report = refold.json("optimize", "model.onnx", "out.onnx", *CPU, "--report", "page.html", status=3)
    assert (report["verification"]["status"], report["saved"]) == ("unverified", False)
    assert sorted(os.listdir()) == ["model.onnx", "models"]


def test_a_model_that_no_rule_changed_is_saved_although_it_never_runs(refold):
    write_model(NEVER_RUNS)
    report = refold.json("optimize", "model.onnx", "out.onnx", *CPU)
    verification = report["verification"]
    assert (verification["status"], report["saved"]) == ("unverified", True)
    assert "saved all the same" in verification["notes"][0]
    assert "--no-verify" not in verification["reason"]
    assert [(each["compared_outputs"], each["max_error"]) for each in verification["backends"]] == [(False, None)]
    assert filecmp.cmp("model.onnx", "out.onnx", shallow=False)
    refold.json("verify", "model.onnx", "out.onnx", *CPU, status=3)
