"""What the command does with a verdict."""

import filecmp

from onnx_text import NEVER_RUNS, write_model


def test_a_model_that_no_rule_changed_is_saved_although_it_never_runs(refold, workspace):
    write_model(NEVER_RUNS)
    report = refold.json("optimize", "model.onnx", "out.onnx", "--device", "cpu", status=0)
    verification = report["verification"]
    assert (verification["status"], report["saved"]) == ("unverified", True)
    assert "saved all the same" in verification["notes"][0]
    assert "--no-verify" not in verification["reason"]
    assert [(each["compared_outputs"], each["max_error"]) for each in verification["backends"]] == [(False, None)]
    assert filecmp.cmp("model.onnx", "out.onnx", shallow=False)
    refold.json("verify", "model.onnx", "out.onnx", "--device", "cpu", status=3)
