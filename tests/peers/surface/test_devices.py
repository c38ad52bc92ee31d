"""Devices that go wrong, through the driver in tests/mock."""

import os
import signal
import subprocess

import pytest

FAULTS = [
    ({"MOCK_VERSION": "1.1"}, "Mock device is too old (OpenCL 1.1)"),
    ({"MOCK_FAILS": "clCreateContext:-2"}, "the device is not available"),
    ({"MOCK_FAILS": "clCreateCommandQueue:-6"}, "the driver is out of host memory"),
    ({"MOCK_FAILS": "clBuildProgram:-11"}, "the mock's log"),
    ({"MOCK_FAILS": "clCreateKernel:-5"}, "cannot compile a kernel"),
    ({"MOCK_FAILS": "clCreateBuffer:-4"}, "the device is out of memory"),
    ({"MOCK_FAILS": "clEnqueueWriteBuffer:-4"}, "cannot write a tensor on Mock device: the device is out of memory"),
    ({"MOCK_FAILS": "clEnqueueNDRangeKernel:-54"}, "allows no work-group of that size"),
    ({"MOCK_FAILS": "clEnqueueReadBuffer:-5"}, "cannot read a result"),
    ({"MOCK_FAILS": "clFinish:-5"}, "the device is out of resources"),
    ({"MOCK_READS": "127"}, "returns corrupt memory"),
    ({"MOCK_READS": "255"}, "returns corrupt memory"),
    ({"MOCK_DEVICE_GROUP": "256", "MOCK_KERNEL_GROUP": "32"}, "allows a kernel only 32 work-items"),
    *(
        ({"MOCK_HANGS": function, "REFOLD_DEVICE_TIMEOUT": "0.5"}, "has not answered for 0.5 s")
        for function in ("clGetDeviceIDs", "clBuildProgram", "clEnqueueNDRangeKernel", "clEnqueueReadBuffer")
    ),
]


@pytest.fixture
def mock(build, tmp_path):
    vendors = build / "tests/mock-vendors"
    if not vendors.exists():
        pytest.skip("this build has no OpenCL")
    return {"OCL_ICD_VENDORS": str(vendors), "XDG_CACHE_HOME": str(tmp_path / "cache")}


@pytest.mark.parametrize(("fault", "cause"), FAULTS, ids=[next(iter(fault.values())) for fault, _ in FAULTS])
def test_a_failing_device_stops_the_save_only_when_asked_for(refold, models, tmp_path, mock, fault, cause):
    out = tmp_path / "out.onnx"
    command = ("optimize", models / "cnn.onnx", out)
    assert cause in refold(*command, "--device", "opencl", env=mock | fault, status=2).stderr
    assert not list(tmp_path.iterdir())
    verification = refold.json(*command, env=mock | fault)["verification"]
    assert verification["status"] == "verified" and out.exists()
    assert any(cause in note for note in verification["notes"])


@pytest.mark.parametrize("fault", [{}, {"MOCK_HANGS": "clReleaseContext", "REFOLD_DEVICE_TIMEOUT": "0.5"}])
def test_a_device_that_computes_nonsense_is_set_aside(refold, sample_models, mock, fault):
    for source, out in sample_models:
        assert refold("optimize", source, out, "--device", "opencl", env=mock | fault, status=None).returncode > 0
        assert not os.path.exists(out)
        assert "set aside" in refold("optimize", source, out, env=mock | fault).stdout
        assert os.path.exists(out)


def test_run_and_devices_say_why_they_fail(refold, models, mock):
    cannot_build = {"MOCK_FAILS": "clBuildProgram:-11"}
    failed = refold("run", models / "cnn.onnx", "--device", "opencl", env=mock | cannot_build, status=2)
    assert "cannot compile the kernel" in failed.stderr
    hangs = {"MOCK_HANGS": "clGetDeviceIDs", "REFOLD_DEVICE_TIMEOUT": "0.2"}
    assert "has not answered" in refold("devices", env=mock | hangs, status=2).stderr


@pytest.mark.parametrize(("device", "kernel"), [("1024", "1024"), ("192", "192"), ("1024", "128"), ("256", "96")])
def test_groups_shrink_to_what_the_device_and_the_kernel_allow(refold, models, mock, device, kernel):
    limits = {"MOCK_DEVICE_GROUP": device, "MOCK_KERNEL_GROUP": kernel}
    run = refold.json("run", models / "encoder.onnx", "--device", "opencl", env=mock | limits)
    assert run["device_nodes"] > 0 and run["fallback_nodes"] == 0


def test_a_tensor_above_the_largest_allocation_goes_to_the_cpu(refold, models, mock):
    run = refold.json("run", models / "cnn.onnx", "--device", "opencl", env=mock | {"MOCK_LARGEST_BUFFER": "4096"})
    assert run["device_nodes"] > 0 and "Conv" in run["fallback_types"]


def test_unknown_kernels_are_refused(refold, models, mock):
    wanted = {"REFOLD_OPENCL_KERNELS": "gpu32"}
    failed = refold("run", models / "cnn.onnx", "--device", "opencl", env=mock | wanted, status=2)
    assert "must be cpu, gpu, gpu128 or gpu64" in failed.stderr


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_ends_the_wait_for_a_device(refold, models, tmp_path, mock):
    command = [refold.path, "optimize", models / "cnn.onnx", tmp_path / "out.onnx"]
    with subprocess.Popen(command, env=os.environ | mock | {"MOCK_HANGS": "clBuildProgram"}) as run:
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(1)
        run.send_signal(signal.SIGINT)
        assert run.wait() == -signal.SIGINT
    assert not list(tmp_path.iterdir())


def test_a_terminal_shows_that_kernels_are_compiling(refold, models, tmp_path, mock):
    slow = {"MOCK_HANGS": "clBuildProgram", "REFOLD_DEVICE_TIMEOUT": "1", "TERM": "xterm"}
    screen, terminal = os.openpty()
    command = [refold.path, "optimize", models / "cnn.onnx", tmp_path / "out.onnx"]
    subprocess.run(command, env=os.environ | mock | slow, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16)
    os.close(terminal)
    os.close(screen)
    assert b"compiling OpenCL kernels..." in shown


def test_models_that_cannot_be_compared_compile_nothing(refold, models, mock):
    hangs = {"MOCK_HANGS": "clBuildProgram"}
    command = [refold.path, "verify", models / "cnn.onnx", models / "encoder.onnx"]
    assert subprocess.run(command, env=os.environ | mock | hangs, capture_output=True, timeout=30).returncode == 1


def test_an_encoder_takes_a_launch_for_each_product_attention_and_norm(refold, models, mock):
    gpu = mock | {"MOCK_DEVICE_GROUP": "256", "MOCK_TELLS_LAUNCHES": "1", "REFOLD_OPENCL_KERNELS": "gpu"}
    command = ("run", models / "encoder.onnx", "--device", "opencl", "--repeat")
    refold(*command, 1, env=gpu)  # times the tiles
    once, twice = (refold(*command, runs, env=gpu).stderr.count("launch") for runs in (1, 2))
    layers, per_layer, for_embeddings_and_mask = 2, 9, 7
    assert layers * per_layer <= twice - once <= layers * per_layer + for_embeddings_and_mask
