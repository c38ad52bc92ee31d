"""Paddle models that the tests export, with Paddle itself as the referee."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
CASE_COUNTS = {"pir": 23, "program": 13, "Paddle 2": 18}
EXPORT_COUNTS = {"pir": 8, "program": 7}
RANDOM_COUNT = 8
ONLY_IN_PADDLE_2 = ["wide_linear_layer"]
# With oneDNN and PIR, Paddle 3.3 hangs on this as exported.
WITHOUT_ONEDNN = ["tensor_functions"]


class Paddle:
    """Runs this folder's scripts in one of the two formats."""

    def __init__(self, python, form, refold, folder):
        self.python, self.form, self.refold, self.folder = python, form, refold, folder

    def __call__(self, *arguments, exports=True):
        flags = {"FLAGS_enable_pir_api": "0"} if exports and self.form == "program" else {}
        done = subprocess.run(
            [self.python, *map(str, arguments)],
            cwd=HERE,
            env=os.environ | flags,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr[-3000:]
        return done.stdout

    def judge(self, folder, *options):
        """Each model's line. Paddle's own optimizations fail on some originals, but it must run them all."""
        arguments = [folder, "--refold", self.refold.path, "--keep", folder / ".kept", *options]
        text = self("paddle_referee.py", *arguments, exports=False)
        lines = dict(line.split(": ", 1) for line in text.splitlines() if re.match(r"\w+: (ok|FAILED): ", line))
        for name, line in lines.items():
            assert "verified" in line, line
            assert "refuses the original, plain" not in line, line
            assert line.startswith("ok"), f"{name}: {line}"
        return lines

    def graph(self, folder, name):
        return self.refold.json("inspect", "--graph", folder / ".kept" / name / "result")["graph"]


@pytest.fixture(scope="module", params=["pir", "program"])
def paddle(request, paddle_python, refold, tmp_path_factory):
    return Paddle(paddle_python, request.param, refold, tmp_path_factory.mktemp(request.param))


@pytest.fixture(scope="module")
def cases(paddle):
    """The folder of the cases, once the predictor has agreed with all their results."""
    folder = paddle.folder / "cases"
    paddle("paddle_cases.py", folder, "--chains", 2)
    names = names_in(folder)
    assert len(names) == CASE_COUNTS[paddle.form] + 2
    options = ["--no-onednn", *WITHOUT_ONEDNN] if paddle.form == "pir" else []
    assert list(paddle.judge(folder, "--no-layer", *options, "--only", *names)) == names
    return folder


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def views_left(line):
    return int(re.search(r"views \d+>(\d+)", line)[1])


def test_exports_fold_and_still_load(paddle):
    folder = paddle.folder / "exports"
    paddle("paddle_exports.py", folder)
    lines = paddle.judge(folder)
    assert len(lines) == EXPORT_COUNTS[paddle.form]
    if paddle.form == "pir":
        assert "set_value" not in paddle.graph(folder, "collector")
    assert "no jit.load" not in lines["encoder"] + lines["view_chains"]
    assert views_left(lines["encoder"]) == 9  # the mask, and four reshapes around the heads of each layer
    assert views_left(lines["view_chains"]) == 1
    assert views_left(lines["gradients"]) == 2


def test_in_place_views_fold_but_not_across_a_write(paddle, cases):
    if paddle.form == "pir":
        assert len(re.findall("reshape|squeeze|flatten", paddle.graph(cases, "in_place_views"))) == 1
        assert paddle.graph(cases, "write_through_view").count("reshape") == 2
        assert paddle.graph(cases, "write_to_one_of_two_equal_values").count("sin(") == 2
    else:
        assert not re.search("= (un)?squeeze2", paddle.graph(cases, "written_twice"))


def test_view_shape_takes_its_shape_from_dims(paddle, cases, refold):
    if paddle.form != "pir":
        pytest.skip("only PIR exports have view_shape")
    graph = refold.json("inspect", "--graph", cases / "view_shape")["graph"]
    assert re.search(r",3,4\] = view_shape", graph)
    # The predictor leaves the shape as it is, so nothing that follows from it is folded.
    assert re.search(r"= shape64.*\n.*= slice", paddle.graph(cases, "view_shape"))


def test_verification_includes_a_costly_declared_size(paddle, cases, refold, tmp_path):
    report = refold.json("optimize", cases / "large_declared_size", tmp_path / "out", "--device", "cpu")
    assert "x0_dim1=8, x0_dim2=320, x0_dim3=400" in str(report["verification"])


def test_gradients_of_views_are_reshapes(paddle, cases):
    assert not re.search(r"(reshape2?|squeeze2?|range|flatten)_grad[<(]", paddle.graph(cases, "view_gradients"))
    if paddle.form == "program":
        assert "[-1,2,3]" in paddle.graph(cases, "xshape_is_read")
        written = (cases / ".kept" / "view_gradients" / "result" / "model.pdmodel").read_bytes()
        assert written.count(b"\x06XShape") >= written.count(b"\x1a\x08reshape2") > 0


def test_a_squeeze_of_a_dynamic_dim_stays(paddle, cases):
    assert re.search(r"f32\[\*\] = squeeze", paddle.graph(cases, "squeeze_of_a_dynamic_dim"))


def test_paddle_2_runs_the_results_of_its_own_exports(paddle2_python, refold, tmp_path):
    paddle2 = Paddle(paddle2_python, "program", refold, tmp_path)
    paddle2("paddle_cases.py", tmp_path)
    paddle2("paddle_exports.py", tmp_path)
    lines = paddle2.judge(tmp_path, "--no-layer", "--only", *names_in(tmp_path))
    assert len(lines) == CASE_COUNTS["Paddle 2"] + EXPORT_COUNTS["program"]
    refused = refold("optimize", tmp_path / "awkward_scales", tmp_path / ".pir.json", status=2)
    assert "as they are used: bilinear_interp_v2" in refused.stderr  # its nearest ones have scales that round alike
    as_pir = refold.json("optimize", tmp_path / "reversals_and_last_index", tmp_path / ".pir.json", "--device", "cpu")
    assert as_pir["verification"]["status"] == "verified"


def test_reshape_targets_on_opencl(paddle, cases, refold):
    if not refold.json("devices")["devices"]:
        pytest.skip("there is no OpenCL device")
    assert paddle.judge(cases, "--no-layer", "--device", "opencl", "--only", "reshape_forms")


def test_where_paddle_and_onnx_differ(paddle, refold, tmp_path):
    rows = json.loads(paddle("paddle_differences.py", tmp_path).splitlines()[-1])
    assert len(rows) > 20
    for row in rows:
        options = [word for name, path in row["inputs"].items() for word in ("--input", f"{name}={path}")]
        done = refold("run", row["model"], *options, "--output-dir", tmp_path, "--json", status=None)
        assert done.returncode == (2 if row["shape"] is None else 0), f"{row}\n{done.stderr}"
        if row["shape"] is not None:
            [output] = json.loads(done.stdout)["outputs"]
            x = np.load(row["inputs"]["x"])
            assert (output["shape"], np.load(output["file"]).dtype) == (row["shape"], x.dtype), row


def test_known_faults_are_real_and_avoided(paddle, root, tmp_path):
    table = (root / "src/formats/paddle/faults/known_faults.c").read_text()
    flag = "IN_PIR" if paddle.form == "pir" else "IN_PROGRAM_DESC"
    rows = [name for name, formats in re.findall(r'{"(\w+)", ([A-Z_ |]+),', table) if flag in formats]
    text = paddle("paddle_faults.py", tmp_path, "--refold", paddle.refold.path, "--random", RANDOM_COUNT)
    found = json.loads(text.splitlines()[-1])
    assert found["outcomes"] == dict.fromkeys(rows, "matched")
    assert set(found["real"]) == set(rows) - set(ONLY_IN_PADDLE_2)
    assert found["random"] == {"matched": RANDOM_COUNT}, text


def test_known_faults_of_paddle_2_are_real_and_avoided(paddle2_python, refold, tmp_path):
    paddle2 = Paddle(paddle2_python, "program", refold, tmp_path)
    text = paddle2("paddle_faults.py", tmp_path, *ONLY_IN_PADDLE_2, "--refold", refold.path)
    found = json.loads(text.splitlines()[-1])
    assert (found["real"], found["outcomes"]) == (ONLY_IN_PADDLE_2, dict.fromkeys(ONLY_IN_PADDLE_2, "matched"))


def test_the_halves_of_a_cut_model_give_what_the_whole_does(paddle, models):
    folder = models / f"paddle_{paddle.form}"
    graph = paddle.refold.json("inspect", folder, "--graph")["graph"]
    tensors = re.findall(r"^(\S+): f32\S* = (?:batch_norm|transpose|matmul)", graph, re.M)
    assert len(tensors) == 3
    text = paddle("paddle_cuts.py", paddle.refold.path, folder, paddle.folder / "cuts", *tensors, exports=False)
    assert text.count(": ok") == 3


def test_a_fixed_batch_becomes_dynamic(paddle, tmp_path):
    text = paddle("paddle_batch.py", paddle.refold.path, tmp_path)
    assert re.findall(r"right at (\d)", text) == ["1", "2"]


def test_high_ranks_are_lowered(paddle):
    paddle("paddle_ranks.py", "write", paddle.folder / "ranks")
    paddle("paddle_ranks.py", "check", paddle.folder / "ranks", paddle.refold.path, exports=False)
    lowered = paddle.refold.json("inspect", "--graph", paddle.folder / ".ranks")["graph"]
    assert max(dims.count(",") + 1 for dims in re.findall(r": \w+\[([^]]*)\]", lowered)) == 4
