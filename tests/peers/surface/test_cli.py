"""The command line, as a user meets it."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from onnx_text import write_model

COMMANDS = ["optimize", "verify", "check", "inspect", "run", "devices", "rules"]
CPU = ["--device", "cpu"]
FEEDS = {
    "encoder": {"input_ids": (3, 7), "attention_mask": (3, 7)},
    "decoder": {"input_ids": (2, 3), "attention_mask": (2, 3)}
    | {f"past_{kind}_{layer}": (2, 4, 0, 8) for kind in ("key", "value") for layer in (0, 1)},
    "cnn": {"image": (3, 3, 45, 38)},
}

pytestmark = pytest.mark.usefixtures("workspace")


def dims_of(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.mark.parametrize("name", FEEDS)
def test_optimize_agrees_with_the_referee(refold, referee, name):
    source = f"models/{name}.onnx"
    report = refold.json("optimize", source, "out.onnx")
    assert report["verification"]["status"] == "verified"
    assert len(report["verification"]["backends"]) == 1 + bool(refold.json("devices")["devices"])
    for side, path in ("before", source), ("after", "out.onnx"):
        assert report[side]["nodes"] == sum(node.op_type != "Constant" for node in onnx.load(path).graph.node)
        assert report[side]["bytes"] == os.path.getsize(path)
    assert report["after"]["shape_nodes"] < report["before"]["shape_nodes"] / 2

    rng = np.random.default_rng(0)
    feed = {key: rng.integers(0, 2, shape) for key, shape in FEEDS[name].items()}
    feed = {key: array.astype(np.float32) if array.ndim == 4 else array for key, array in feed.items()}
    for key, array in feed.items():
        np.save(f"{key}.npy", array)
    ran = refold.json("run", "out.onnx", *(f"--input={key}={key}.npy" for key in feed), "--output-dir", "a/b")
    results = zip(referee(source).run(None, feed), referee("out.onnx").run(None, feed), ran["outputs"], strict=True)
    for expected, folded, ours in results:
        np.testing.assert_allclose(folded, expected, atol=1e-4, strict=True)
        np.testing.assert_allclose(np.load(ours["file"]), expected, atol=1e-4, strict=True)


def test_out_may_be_in_and_no_rules_keep_the_bytes(refold, workspace):
    original = (workspace / "models/encoder.onnx").read_bytes()
    path = workspace / "mödel with spaces.ONNX"
    path.write_bytes(original)
    assert refold.json("optimize", path, path, "--rules", "none")["verification"]["status"] == "skipped"
    assert path.read_bytes() == original
    report = refold.json("optimize", path, path, *CPU)
    assert report["after"]["nodes"] == refold.json("inspect", path)["model"]["nodes"] < report["before"]["nodes"]
    assert sorted(os.listdir()) == ["models", path.name]


def test_options_choose_rules(refold):
    def fired(*options):
        return set(refold.json("optimize", "models/cnn.onnx", "out.onnx", "--no-verify", *options)["rules"])

    inexact = {rule["name"] for rule in refold.json("rules")["rules"] if not rule["exact"]}
    usual = fired()
    assert usual & inexact
    assert not fired("--exact") & inexact
    assert not fired("--skip-rules", ",".join(usual)) & usual
    chosen = fired("--rules", ",".join(usual - inexact))
    assert chosen and chosen <= usual - inexact


def test_options_change_the_interface(refold):
    options = ["--dim", "batch=1", "--input-shape", "input_ids:1,length", "--keep-output", "present_key_0"]
    assert refold.json("optimize", "models/decoder.onnx", "out.onnx", *CPU, *options)["saved"]
    graph = onnx.load("out.onnx").graph
    assert [dims_of(value) for value in graph.input[:2]] == [[1, "length"], [1, "total"]]
    assert [value.name for value in graph.output] == ["present_key_0"]
    refold("verify", "models/decoder.onnx", "out.onnx", *CPU, *options)


def test_explain_accounts_for_what_stayed(refold):
    report = refold.json("optimize", "models/encoder.onnx", "out.onnx", "--no-verify", "--explain")
    assert len(report["remaining"]) == report["after"]["views"] + report["after"]["operators"].get("Shape", 0)
    assert report["remaining"] and all(entry["reason"] for entry in report["remaining"])


def test_trusted_names_are_listed(refold):
    write_model("(float[N, 2] a, float[N, 2] b) => (float[N, 2] y) { s = Shape(b) t = Relu(a) y = Expand(t, s) }")
    assert refold.json("optimize", "model.onnx", "out.onnx", *CPU, "--trust-dim-names")["assumed_names"] == ["N"]
    assert refold.json("optimize", "model.onnx", "out.onnx", *CPU)["assumed_names"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("optimise a b", "did you mean 'optimize'"),
        ("chekc a", "did you mean 'check'"),
        ("optimize models/cnn.onnx", "takes IN OUT"),
        ("optimize models/cnn.onnx out.onnx --no-verfiy", "did you mean '--no-verify'"),
        ("optimize models/cnn.onnx out.onnx --no-ver", "did you mean '--no-verify'"),
        ("optimize --thread 1 models/cnn.onnx out.onnx", "did you mean '--threads'"),
        ("optimize models/cnn.onnx out.onnx --thread=1", "did you mean '--threads'"),
        ("optimize models/cnn.onnx out.onnx --exact=1", "takes no value"),
        ("optimize models/cnn.onnx -o out.onnx", "no option is named '-o'"),
        ("optimize models/cnn.onnx out.onnx --dim batch=1 height=8", "'height=8' is left over"),
        ("optimize models/cnn.onnx out.onnx --dim batch=1,height=8", "repeat --dim"),
        ("optimize models/cnn.onnx out.onnx --dim batch=1 --dim batch=2", "given twice"),
        ("optimize models/cnn.onnx out.onnx --input-shape 1,3,8,8", "as in 'image:...'"),
        ("optimize models/cnn.onnx out.onnx --repeat 3", "optimize has no option --repeat"),
        ("optimize models/cnn.onnx out.onnx --rules nnoe", "did you mean 'none'"),
        ("optimize models/cnn.onnx out.onnx --dim bacth=1", "did you mean 'batch'"),
        ("optimize models/cnn.onnx out.onnx --dim batch=-1", "'-1' is not a size"),
        ("optimize models/cnn.onnx out.onnx --input-shape imgae:1,3,8,8", "did you mean 'image'"),
        ("optimize models/cnn.onnx out.onnx --input-shape image:1,3,8x8", "'8x8' is not a size"),
        ("optimize models/cnn.onnx out.onnx --keep-output score", "did you mean 'scores'"),
        ("optimize models/cnn.onnx out.onnx --report out.onnx", "is the model"),
        ("optimize models/cnn.onnx out.onnx --report ./out.onnx", "is the model"),
        ("optimize models/cnn.onnx out.onnx --report ./models/cnn.onnx", "is the model"),
        ("optimize models/cnn.onnx out.onnx --report absent/page.html", "absent"),
        ("optimize models/cnn.onnx absent/out.onnx", "absent"),
        ("optimize absent.onnx out.onnx", "absent.onnx"),
        ("run models/cnn.onnx --device all", "one device"),
        ("run models/cnn.onnx --input image=models/cnn.onnx", "not a .npy file"),
        ("run models/cnn.onnx --test-shape image:1,3,8,8 --test-shape image:1,3,9,9", "given twice"),
    ],
)
def test_mistakes_exit_with_2(refold, arguments, message):
    done = refold(*arguments.split(), "--json", status=2)
    assert message in done.stderr
    assert message in json.loads(done.stdout)["error"]
    assert os.listdir() == ["models"]


def test_without_a_device_only_an_explicit_request_fails(refold, workspace):
    (workspace / "no-drivers").mkdir()
    bare = {"OCL_ICD_VENDORS": str(workspace / "no-drivers")}
    assert refold.json("devices", env=bare)["devices"] == []
    assert "only the CPU ran" in refold("optimize", "models/encoder.onnx", "out.onnx", env=bare).stdout
    assert "OpenCL" in refold("optimize", "models/encoder.onnx", "b.onnx", "--device=opencl", env=bare, status=2).stderr


def test_inspect_shows_the_sizes_that_paddle_declares(refold):
    assert "f32[?,?,?,?], declared as f32[?,3," in refold("inspect", "models/paddle_pir").stdout


def test_colour_only_on_a_terminal(refold):
    def on_terminal(no_color):
        controller, terminal = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
        subprocess.run([refold.path, "inspect", "models/cnn.onnx"], stdout=terminal, env=environment, check=True)
        os.close(terminal)
        with open(controller, "rb", buffering=0) as screen:
            return screen.read(4096)

    assert b"\x1b[" in on_terminal("")
    assert b"\x1b" not in on_terminal("1")
    assert "\x1b" not in refold("inspect", "models/cnn.onnx").stdout


def test_ctrl_c_leaves_no_file(refold, interruptible):
    slow = ["--test-shape", "image:4,3,1024,1024", "--threads", "1", *CPU]
    with subprocess.Popen([refold.path, "optimize", "models/cnn.onnx", "out.onnx", *slow]) as process:
        while len(os.listdir()) == 1 and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    assert os.listdir() == ["models"]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_of_the_help_run(refold, command):
    shutil.copy("models/cnn.onnx", "model.onnx")
    np.save("image.npy", np.zeros((1, 3, 32, 32), np.float32))
    lines = re.findall(r"^  refold (.*)", refold(command, "--help").stdout, re.M)
    assert lines
    for line in sorted(lines, key=lambda line: "opencl" in line):
        if "opencl" in line and not refold.json("devices")["devices"]:
            pytest.skip(f"there is no OpenCL device for: {line}")
        refold("optimize", "model.onnx", "folded.onnx", "--no-verify")
        refold(*shlex.split(line))


def test_the_version(refold):
    assert re.fullmatch(r"refold \d+\.\d+\.\d+\n", refold("--version").stdout)


def test_the_graph_shows_only_attributes_that_are_not_the_default(refold):
    write_model("""(float[N, 1, 8, 8] x, float[2, 1, 3, 3] w) => (int64[2] size, float[N, 2] y) {
        a = Conv<strides = [1, 1], pads = [0, 0, 0, 0], group = 1>(x, w)
        b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
        c = Softmax<axis = 0>(b)
        y = ReduceMax<axes = [2, 3], keepdims = 0>(c)
        whole = Shape(y)
        size = Concat<axis = 0>(whole) }""")
    graph = refold.json("inspect", "model.onnx", "--graph")["graph"]
    assert re.findall(r" = (.*?)\(", graph) == [
        "Conv",
        "MaxPool<kernel=[2,2], strides=[2,2]>",
        "Softmax<axis=0>",
        "ReduceMax<keepdims=0>",
        "Shape",
        "Concat<axis=0>",
    ]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/commands.md", "docs/fitting.md", "docs/migrating.md", "docs/paddle.md"]
)
def test_the_examples_of_the_manual_run(refold, examples, page):
    lines = re.findall(r"^(?:build/)?refold (.*)", "".join(examples(page, "sh")).replace("\\\n", ""), re.M)
    assert lines
    for line in lines:
        refold(*shlex.split(line, comments=True))
