"""Fixtures for the tests that hold refold against ONNX Runtime, Paddle and other optimizers.

REFOLD_BUILD    the build folder (default: build/)
REFOLD_PADDLE   a Python with paddlepaddle 3 (default: this one)
REFOLD_PADDLE2  a Python with paddlepaddle 2 (default: the one in .venv/paddle2)
"""

import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND_SECONDS = 300


class Program:
    """The refold command. Each call asserts the exit status, unless that is given as None."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, status=0, env=None, cwd=None):
        done = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS,
            env=os.environ | (env or {}),
            cwd=cwd,
            check=False,
        )
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def models():
    return ROOT / "models"


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("REFOLD_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def refold(build):
    assert (build / "refold").exists(), f"{build / 'refold'} is not built; run ./dev test"
    return Program(build / "refold")


@pytest.fixture(scope="session")
def referee():
    """Opens a path or a ModelProto in ONNX Runtime as written: no optimization, no reuse of buffers by dim name."""

    def open_session(model):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_reuse = False
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        source = str(model) if isinstance(model, str | Path) else model.SerializeToString()
        return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])

    return open_session


@pytest.fixture(scope="session")
def paddle_python():
    """Paddle runs in a process of its own, because its flags are global and a bad model can abort it."""
    if "REFOLD_PADDLE" in os.environ:
        return os.environ["REFOLD_PADDLE"]
    if not importlib.util.find_spec("paddle"):
        pytest.skip("paddlepaddle is not installed and REFOLD_PADDLE is not set")
    return sys.executable


@pytest.fixture(scope="session")
def paddle2_python():
    python = Path(os.environ.get("REFOLD_PADDLE2", ROOT / ".venv/paddle2/bin/python"))
    if not python.exists():
        pytest.skip(f"{python} is missing; set REFOLD_PADDLE2 to a Python with paddlepaddle 2")
    return python


@pytest.fixture(scope="session")
def examples():
    """Returns the code blocks in one language of a page of the manual."""

    def blocks(page, language):
        found = re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
        assert found, f"{page} has no {language} example"
        return found

    return blocks


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A current folder outside the checkout, with a copy of models/."""
    shutil.copytree(ROOT / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def sample_models(workspace):
    """An ONNX model and a Paddle model in the workspace, each with a path for its result."""
    program = min(path for path in (workspace / "models").rglob("*") if path.suffix in (".pdmodel", ".json"))
    return [("models/encoder.onnx", "folded.onnx"), (str(program), f"folded{program.suffix}")]


@pytest.fixture
def interruptible():
    """A test run that was started in the background ignores Ctrl-C, and so would its children."""
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, former)
