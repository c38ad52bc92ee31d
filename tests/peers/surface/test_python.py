"""The Python package, from a wheel that is built here."""

import contextlib
import dataclasses
import gc
import importlib
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
from comparison import difference
from decoding import attention_model, step_inputs
from differential import draw_feeds
from layer_graphs import attention_graph, image_graph
from onnx_text import NEVER_RUNS, parse
from random_graphs import random_graph
from sessions import AS_WRITTEN, run_all

pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    """Where the wheel is installed. It is compiled without optimization, which is far quicker."""
    folder = tmp_path_factory.mktemp("site")
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--config-settings=cmake.build-type=None"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *options, "--target", folder, root], check=True)
    return folder


@pytest.fixture(scope="module")
def package(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("refold")


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="the licence notices come from Debian's packages")
def test_the_wheel_carries_its_libraries_and_their_notices(site):
    for name in "librefold.so", "refold":
        lines = subprocess.check_output(["ldd", site / "refold/native" / name], text=True).splitlines()
        outside = {line.split(".")[0].strip() for line in lines if "=>" in line and str(site) not in line}
        assert outside <= {"libc", "libm", "libdl", "libpthread", "libgcc_s"}
    carried = {path.name for path in site.glob("refold/native/*.so.*")}
    notices = {path.stem: path.read_text() for path in site.glob("refold-*.dist-info/licenses/*")}
    assert notices.keys() == carried and all("Copyright" in text for text in notices.values())


def test_the_wheel_uses_the_machines_opencl_library_and_needs_none(site, refold, tmp_path):
    program = type(refold)(site / "refold/native/refold")
    assert program.json("devices") == refold.json("devices")

    library, environment = tmp_path / "libOpenCL.so.1", {"LD_LIBRARY_PATH": str(tmp_path)}
    unloadable, without_functions = b"", (site / "refold/native/librefold.so").read_bytes()
    for content in unloadable, without_functions:
        library.write_bytes(content)
        verification = program.json("verify", "models/cnn.onnx", "models/cnn.onnx", env=environment)["verification"]
        assert verification["status"] == "verified"
        assert [backend["device"] for backend in verification["backends"]] == ["cpu"]


def test_the_wheel_claims_no_more_than_this_platform(site):
    tag = f"Tag: py3-none-linux_{platform.machine()}"
    assert re.findall("^Tag: .*", next(site.glob("refold-*.dist-info/WHEEL")).read_text(), re.M) == [tag]


def test_the_public_names(package):
    functions, errors = {"optimize", "verify", "check", "run", "Session"}, {"Error", "VerificationError", "CheckError"}
    assert set(package.__all__) == functions | errors | {"OptimizeReport", "VerifyReport", "CheckReport"}


@pytest.mark.parametrize("words", ["optimize models/cnn.onnx out.onnx", "verify models/cnn.onnx models/cnn.onnx"])
def test_reports_and_keywords_are_those_of_the_command(package, refold, words):
    command, *paths = words.split()
    options = {"optimize": package._keywords.OptimizeOptions, "verify": package._keywords.VerifyOptions}[command]
    flags = set(re.findall(r"^  --([a-z-]+)", refold(command, "--help").stdout, re.M)) - {"json", "help"}
    assert {name.replace("_", "-") for name in options.__annotations__} == flags
    report = dataclasses.asdict(getattr(package, command)(*paths, device="cpu"))
    assert report.pop("text") == refold(command, *paths, "--device=cpu").stdout
    assert report == refold.json(command, *paths, "--device=cpu")


def test_the_command_and_the_function_take_both_formats(site, package, sample_models):
    command, environment = site / "bin/refold", os.environ | {"PYTHONPATH": str(site)}
    version = subprocess.check_output([command, "--version"], text=True, env=environment)
    assert version.split() == ["refold", package.__version__]
    for source, result in sample_models:
        assert package.optimize(source, result, device="cpu").verification.status == "verified"
        subprocess.run([command, "verify", source, result, "--device=cpu"], env=environment, check=True)


def test_numpy_is_not_loaded_without_arrays(site):
    script = "import refold, sys; refold.check('models/cnn.onnx'); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(site)}, check=True)


def test_the_examples_of_the_manual_run(package, examples):
    exec("".join(examples("docs/python.md", "python")), {})


def test_a_proto_goes_in_and_out(package, referee):
    model = onnx.load("models/encoder.onnx")
    original = model.SerializeToString()
    folded, report = package.optimize(model, input_shape={"input_ids": [None, "length"]}, device="cpu", explain=True)
    assert model.SerializeToString() == original
    assert report.after.nodes == sum(node.op_type != "Constant" for node in folded.graph.node)
    assert folded.graph.input[0].type.tensor_type.shape.dim[1].dim_param == "length"
    assert report.verification.backends[0].identical and report.remaining[0].reason
    feed = {"input_ids": np.arange(10).reshape(2, 5), "attention_mask": np.ones((2, 5), np.int64)}
    np.testing.assert_allclose(package.run(folded, feed)["hidden"], referee(model).run(None, feed)[0], atol=1e-4)
    assert package.optimize(model, rules=[])[0].SerializeToString() == original


def test_a_proto_is_converted_to_float16(package, referee):
    model = onnx.load("models/cnn.onnx")
    half, report = package.optimize(model, dtype="float16", device="cpu")
    assert report.verification.status == "verified"
    assert onnx.TensorProto.FLOAT16 in {tensor.data_type for tensor in half.graph.initializer}
    (image,) = model.graph.input
    dims = [dim.dim_value or 32 for dim in image.type.tensor_type.shape.dim]
    feed = {image.name: np.random.default_rng(0).normal(size=dims).astype(np.float32)}
    for wanted, got in zip(referee(model).run(None, feed), referee(half).run(None, feed), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=0.02 * np.abs(wanted).max(), strict=True)


@pytest.mark.parametrize(
    ("type_name", "array"),
    [
        ("float[2, 3]", np.arange(6, dtype=">f4").reshape(3, 2).T),
        ("int64[3]", np.arange(6)[::-2]),
        ("bool", np.bool_(True)),
        ("float16[0, 2]", np.zeros((0, 2), np.float16)),
        ("bfloat16[2]", np.array([1.5, -2], ml_dtypes.bfloat16)),
    ],
)
def test_arrays_of_any_layout(package, type_name, array):
    result = package.run(parse(f"({type_name} x) => ({type_name} y) {{ y = Identity(x) }}"), {"x": array})["y"]
    assert (result.dtype.name, result.shape, result.tolist()) == (array.dtype.name, array.shape, array.tolist())


def test_threads_share_a_session(package):
    session = package.Session(parse("(float[N] x) => (float[N] y) { y = Neg(x) }"))
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: session.run({"x": np.full(n, n, np.float32)})["y"].tolist(), range(40))
    assert list(results) == [[-n] * n for n in range(40)]


@pytest.mark.parametrize("size", [0, 3, 50_000])
def test_outputs_are_the_callers_own(package, size):
    body = "y = Neg(x) z = Identity(y) same = Identity(x) alone = Abs(x)"
    session = package.Session(
        parse(f"(float[N] x) => (float[N] y, float[N] z, float[N] same, float[N] alone) {{ {body} }}")
    )
    inputs = [np.full(size, n, np.float32) for n in range(20)]
    inputs[1].flags.writeable = False
    results = [session.run({"x": x}) for x in inputs]
    tail = session.run({"x": inputs[5]})["alone"][1:]
    del session
    gc.collect()
    for n, outputs in enumerate(results):
        outputs["z"] += 1
        outputs["same"] += 1
        for name, wanted in {"y": -n, "z": 1 - n, "same": n + 1, "alone": n}.items():
            np.testing.assert_array_equal(outputs[name], np.full(size, wanted, np.float32), strict=True)
        assert (inputs[n] == n).all()
    assert (tail == 5).all()


def test_later_steps_are_checked_like_the_first(package):
    session = package.Session(parse("(float[N] a, float[M] b) => (float[N] y) { y = Sub(a, b) }"))
    one, two, three = (np.full(n, n, np.float32) for n in (1, 2, 3))
    mistakes = {
        "'b' is missing": {"a": two},
        "no input.* 'c'": {"a": two, "b": two, "c": two},
        r"expects f32\[M\]": {"a": two, "b": two.astype(np.float64)},
        "Sub 'y'.* cannot be broadcast": {"a": two, "b": three},
    }
    for message, inputs in mistakes.items():
        assert session.run({"b": one, "a": three})["y"].tolist() == [2, 2, 2]
        with pytest.raises(package.Error, match=message):
            session.run(inputs)


ATTENTION_FORMS = [
    {"do_rotary": 1},
    {"do_rotary": 1, "rotary_interleaved": 1, "packed": False, "softcap": 2.0},
    {"local_window_size": 70, "scale": 0.3},
    {"causal": 0, "packed": False},
]
# The samples' lengths, the new tokens, and the room in the past.
DECODING_STEPS = [
    ([150], 150, 0),
    ([151], 1, 150),
    ([230], 79, 151),
    ([1], 1, 0),
    ([9, 100, 1], 1, 120),
    ([70, 9], 70, 0),
]


@pytest.mark.parametrize("form", ATTENTION_FORMS)
def test_a_session_decodes_as_onnx_runtime_does(package, referee, form):
    model = attention_model(**form)
    session, serial, peer = package.Session(model, threads=3), package.Session(model, threads=1), referee(model)
    for step in DECODING_STEPS:
        feed = step_inputs(model, *step)
        for ours, alone, theirs in zip(
            session.run(feed).values(), serial.run(feed).values(), peer.run(None, feed), strict=True
        ):
            np.testing.assert_allclose(ours, theirs, atol=2e-5, strict=True)
            np.testing.assert_array_equal(ours, alone)


def test_a_session_refuses_lengths_that_the_cache_cannot_have(package):
    model = attention_model(do_rotary=1)
    session = package.Session(model)
    mistakes = {
        "seqlens_k has -1, which is outside a cache of 5": ([5, 0], 1, 4),
        "seqlens_k has 5, which is outside a cache of 5": ([6], 1, 4, 5),
        "seqlens_k has 5, which is outside a prompt of 3": ([6], 3, 8, 3),
        "needs a past of 8 tokens, not 4": ([9], 1, 4),
        "cover 256 positions, not 257": ([257], 1, 256),
        "the new tokens and the total length": ([2], 3, 0),
    }
    for message, step in mistakes.items():
        assert session.run(step_inputs(model, [5], 1, 4))["key"].shape[2] == 5
        with pytest.raises(package.Error, match=message):
            session.run(step_inputs(model, *step))


def test_a_session_traces_its_last_run(package):
    session = package.Session(parse("(float[N] x) => (float[N] y) { y = Neg(x) }"), trace="trace.json")
    for size in 2, 3:
        session.run({"x": np.zeros(size, np.float32)})
    with open("trace.json") as file:
        (event,) = json.load(file)["traceEvents"]
    assert event["args"] == {"node": "y", "inputs": "f32[3]", "outputs": "f32[3]"}


def test_errors_are_exceptions(package):
    relu, absolute = (parse(f"(float[N] x) => (float[N] y) {{ y = {op}(x) }}") for op in ("Relu", "Abs"))
    with pytest.raises(package.VerificationError, match="differ") as caught:
        package.verify(relu, absolute, device="cpu")
    assert caught.value.report.verification.difference.value == "y"
    with pytest.raises(package.CheckError) as caught:
        package.check(parse(NEVER_RUNS))
    assert caught.value.report.findings[0].severity == "error"
    with pytest.raises(package.Error, match=r"absent\.onnx"):
        package.optimize("absent.onnx", "out.onnx")
    with pytest.raises(TypeError, match="did you mean 'exact'"):
        package.optimize(relu, exakt=True)
    with pytest.raises(TypeError, match="'dim'"):
        package.run(relu, dim={"N": 1})
    with pytest.raises(TypeError, match="mapping"):
        package.run(relu, np.zeros(3, np.float32))
    with pytest.raises(TypeError, match="mapping"):
        package.check(relu, input_shape=[3])
    with pytest.raises(package.Error, match=r"f32\[N\]"):
        package.run(relu, {"x": np.zeros(3)})
    with pytest.raises(package.Error, match="element type 22"):
        package.run(parse("(float[2] x) => (int4[2] y) { y = Cast<to = 22>(x) }", opset=21))
    with pytest.raises(TypeError):
        package.optimize("models/cnn.onnx")
    with pytest.raises(ValueError, match="null"):
        package.optimize(relu, "out.onnx\0.txt")


def test_ctrl_c_leaves_no_file(package, interruptible):
    def interrupt_once_writing():
        while len(os.listdir()) == 1:
            time.sleep(0.001)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt_once_writing, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        package.optimize("models/cnn.onnx", "out.onnx", test_shape={"image": [4, 3, 1024, 1024]}, device="cpu")
    assert os.listdir() == ["models"]


def test_ctrl_c_ends_a_run_and_the_session_goes_on(package, interruptible):
    body = "(int64 i, bool c, float a) => (bool d, float b) { d = Identity(c) b = Neg(a) }"
    session = package.Session(parse(f'(int64 n, float x) => (float y) {{ y = Loop<body = trip {body}>(n, "", x) }}'))
    threading.Timer(0.2, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        session.run({"n": np.int64(2**62), "x": np.float32(1)})
    assert session.run({"n": np.int64(3), "x": np.float32(1)})["y"] == -1


@pytest.mark.parametrize("size", [0, 10**6])
def test_a_session_whose_file_is_overwritten_raises(package, sample_models, size):
    (onnx_path, _), (program, _) = sample_models
    for model, overwritten in (onnx_path, onnx_path), (program, os.path.splitext(program)[0] + ".pdiparams"):
        session = package.Session(model)
        session.run()
        with open(overwritten, "wb") as file:
            file.write(bytes(size))
        with pytest.raises(package.Error, match="has changed since it was opened"):
            session.run()


THREADS_THEN_FORK = """
import multiprocessing, refold
from concurrent.futures import ThreadPoolExecutor

def work(name):
    session.run()
    return refold.optimize("models/cnn.onnx", f"{name}.onnx").verification.status

session = refold.Session("models/cnn.onnx", threads=2)
with ThreadPoolExecutor(3) as threads:
    assert list(threads.map(work, "abc")) == ["verified"] * 3
with multiprocessing.get_context("fork").Pool(2) as workers:
    assert workers.map(work, "de") == ["verified"] * 2
"""


def test_threads_and_forked_workers_share_the_real_driver(site):
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", THREADS_THEN_FORK], env=environment, timeout=200, check=True)


def view_graph(seed):
    graph = random_graph(seed)
    return graph.model, draw_feeds(graph, seed, unequal=False)


@pytest.mark.parametrize("draw_graph", [view_graph, image_graph, attention_graph])
def test_one_session_agrees_with_onnx_runtime_as_sizes_change(package, tmp_path, draw_graph):
    """The session also gets the feeds that the graph rejects, and must recover from them."""
    compared = 0
    for seed in range(60):
        model, feeds = draw_graph(seed)
        onnx.save(model, tmp_path / "random.onnx")
        session = package.Session(model, threads=1)
        for feed, expected in zip(feeds, run_all(tmp_path / "random.onnx", AS_WRITTEN, feeds), strict=True):
            if isinstance(expected, str):
                with contextlib.suppress(package.Error):
                    session.run(feed)
                continue
            outputs = session.run(feed)
            assert difference([outputs[output.name] for output in model.graph.output], expected) is None, seed
            compared += 1
    assert compared > 200
