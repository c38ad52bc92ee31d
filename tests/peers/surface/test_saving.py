"""Saving beside other programs: runs that meet, files that change, owners and modes, and streams that fail."""

import json
import os
import shutil
import signal
import stat
import subprocess
import time

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

X = np.eye(64, dtype=np.float32)
CPU = ("--device", "cpu")


def write_onnx(path, scale=1.0, columns=64):
    """A model with a view to fold, whose weight is in PATH.weights."""
    model = parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 12]>
        main (float[N,64] x) => (float[N,{columns}] y) {{
            u = Unsqueeze<axes=[1]>(x)  v = Squeeze<axes=[1]>(u)  y = MatMul(v, w)
        }}""")
    model.graph.initializer.append(numpy_helper.from_array(np.full((64, columns), scale, np.float32), "w"))
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.weights")
    return path, path.with_name(f"{path.name}.weights")


def copy_paddle(models, folder):
    program = min(path for path in models.rglob("*") if path.suffix in (".pdmodel", ".json"))
    parameters = program.with_suffix(".pdiparams")
    return [folder / os.path.basename(shutil.copy(path, folder)) for path in (program, parameters)]


@pytest.fixture(params=["onnx", "paddle"])
def files(request, models, tmp_path):
    """A model's own file, and the one with its weights."""
    return write_onnx(tmp_path / "in.onnx") if request.param == "onnx" else copy_paddle(models, tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def start(refold, *arguments):
    return subprocess.Popen([refold.path, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def stop_before_commit(refold, source, out):
    """Returns a run that is stopped while it verifies what it has written aside."""
    others = set(out.parent.glob(".refold-*"))
    run = start(refold, "optimize", source, out, *CPU, "--test-shape", "x:4000,64")
    while not (staged := [path for path in out.parent.glob(f".refold-*/{out.name}") if path.parent not in others]):
        assert run.poll() is None, run.communicate()
        time.sleep(0.001)
    run.send_signal(signal.SIGSTOP)
    os.waitpid(run.pid, os.WUNTRACED)
    assert staged[0].exists()
    return run


def resume(run):
    run.send_signal(signal.SIGCONT)
    error = run.communicate()[1].decode()
    return run.returncode, error


def test_two_runs_to_one_out_keep_their_own_weights(refold, referee, tmp_path):
    out = tmp_path / "out.onnx"
    first = stop_before_commit(refold, write_onnx(tmp_path / "a.onnx", 1, 1024)[0], out)
    second = stop_before_commit(refold, write_onnx(tmp_path / "b.onnx", 2, 1024)[0], out)
    for run, scale in (second, 2), (first, 1):
        assert resume(run) == (0, "")
        assert (referee(out).run(None, {"x": X})[0] == scale).all()
    weights = [np.fromfile(path, np.float32)[0] for path in tmp_path.glob("out.onnx*.data")]
    assert sorted(weights) == [1, 2]


@pytest.mark.parametrize("keeps_size", [False, True])
def test_weights_that_change_during_a_run_are_an_error(refold, tmp_path, keeps_size):
    source, weights = write_onnx(tmp_path / "in.onnx", columns=1024)
    run = stop_before_commit(refold, source, tmp_path / "out.onnx")
    weights.write_bytes(bytes(weights.stat().st_size if keeps_size else 0))
    status, error = resume(run)
    assert status == 2 and "in.onnx.weights: has changed" in error
    assert set(tmp_path.iterdir()) == {source, weights}


def test_a_new_export_is_not_replaced_by_the_result_of_the_old(refold, tmp_path):
    source, _ = write_onnx(tmp_path / "in.onnx", columns=1024)
    newer, _ = write_onnx(tmp_path / "newer.onnx", 2)
    exported = newer.read_bytes()
    run = stop_before_commit(refold, source, source)
    newer.replace(source)
    status, error = resume(run)
    assert status == 2 and "in.onnx: has changed" in error
    assert source.read_bytes() == exported


@pytest.mark.parametrize("modes", [(0o600, 0o600), (0o664, 0o664), (0o640, 0o600)])
def test_modes_and_owners_stay_in_place(refold, files, modes):
    owner = (4321, 8765) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path, mode in zip(files, modes, strict=True):
        os.chown(path, *owner)
        path.chmod(mode)
    refold("optimize", files[0], files[0], *CPU)
    for path in files[0].parent.iterdir():
        status = path.stat()
        assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (modes[path != files[0]], *owner), path


def test_the_data_of_a_private_model_is_private(refold, tmp_path):
    source, _ = write_onnx(tmp_path / "in.onnx")
    source.chmod(0o600)
    refold("optimize", source, source, *CPU)
    assert stat.S_IMODE((tmp_path / "in.onnx.data").stat().st_mode) == 0o600


def test_no_file_of_a_model_is_taken_for_something_else(refold, files, tmp_path):
    source, weights = files
    out = tmp_path / f"out{source.suffix}"
    out_weights = tmp_path / ("out.onnx.data" if source.suffix == ".onnx" else "out.pdiparams")
    before = contents(tmp_path)
    assert "holds the weights of" in refold("optimize", source, weights, *CPU, status=2).stderr
    assert "holds the weights of" in refold("optimize", source, out, "--report", weights, *CPU, status=2).stderr
    assert "part of the result" in refold("optimize", source, out, "--report", out_weights, *CPU, status=2).stderr
    assert contents(tmp_path) == before


def test_a_data_file_that_is_left_unused_is_named(refold, tmp_path):
    source, weights = write_onnx(tmp_path / "in.onnx")
    out = tmp_path / "out.onnx"
    assert refold.json("optimize", source, out, *CPU)["unused_files"] == []
    assert refold.json("optimize", source, out, *CPU)["unused_files"] == [f"{out}.data"]
    shutil.copy(source, out)
    assert refold.json("optimize", source, out, *CPU)["unused_files"] == []  # the input still reads it
    assert f"no longer uses {weights}" in refold("optimize", source, source, *CPU).stdout
    assert weights.exists()


def test_paddle_parameters_are_replaced_and_so_not_left_unused(refold, models, tmp_path):
    program, _ = copy_paddle(models, tmp_path)
    assert refold.json("optimize", program, program, *CPU)["unused_files"] == []


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full", ">&- 2>&- <&-", ""])
def test_the_status_says_whether_out_was_written(refold, files, tmp_path, redirection):
    out = tmp_path / f"out{files[0].suffix}"
    reader, broken_pipe = os.pipe()
    os.close(reader)

    def run(*arguments):
        command = ["sh", "-c", f'exec "$@" {redirection}', "sh", refold.path, *arguments]
        return subprocess.run(command, stdout=broken_pipe, stderr=subprocess.PIPE, text=True, check=False)

    saved, inspected = run("optimize", files[0], out, *CPU), run("inspect", files[0])
    os.close(broken_pipe)
    assert saved.returncode == 0 and inspected.returncode != 0
    assert "2>&-" in redirection or "saved, but cannot write to standard output" in saved.stderr
    refold("verify", files[0], out, *CPU)


def test_the_status_says_that_a_trace_was_written(refold, tmp_path):
    model, trace = write_onnx(tmp_path / "model.onnx")[0], tmp_path / "trace.json"
    with open("/dev/full", "wb") as full:
        done = subprocess.run([refold.path, "run", model, "--trace", trace, *CPU], stdout=full, check=False)
    assert done.returncode == 0 and json.loads(trace.read_text())["traceEvents"]


@pytest.mark.parametrize("word", [b"\xff\xfe", b"\xed\xa0\x80", b"\xc3", b"\x1b[2J", b"x" + "é".encode() * 5000])
def test_any_mistyped_word_gives_valid_json(refold, word):
    for arguments in [word], [b"rules", b"--" + word], [b"rules", b"-" + word], [b"rules", word], [b"check", word]:
        done = subprocess.run([refold.path, *arguments, "--json"], capture_output=True, check=False)
        assert done.returncode == 2 and json.loads(done.stdout.decode())["error"]
        assert "\x1b" not in done.stderr.decode()
    assert "'prüfe'" in refold.json("prüfe", status=2)["error"]
