"""ONNX's backend tests, and odd shapes refereed by ONNX Runtime, through the executor and symbolic inference."""

import itertools
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

DATA = Path(onnx.__file__).parent / "backend/test/data"
NO_DEVICE = 77
INT64_MAX = 2**63 - 1

# Their stored outputs wrap around, where the standard and ONNX Runtime saturate.
MISRECORDED = [f"test_qlinearmatmul_{rank}_int8_{scale}" for rank in ("2D", "3D") for scale in ("float16", "float32")]


@pytest.fixture(scope="module")
def conformance(build):
    """Runs case folders, asserts that none is wrong, and returns the lines of those that passed."""

    def run(device, folders):
        done = subprocess.run(
            [build / "tests/conformance", device, *folders], capture_output=True, text=True, timeout=900, check=False
        )
        if done.returncode == NO_DEVICE:
            pytest.skip(done.stderr)
        lines = done.stdout.splitlines()
        assert not [line for line in lines if line.startswith("wrong")]
        assert done.returncode == 0, done.stderr
        assert len(lines) == len(folders)
        return [line for line in lines if line.startswith("passed")]

    return run


def write_case(folder, model, inputs, outputs):
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    for stem, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"test_data_set_0/{stem}_{index}.pb")
    return folder


def node_tests():
    return [folder for folder in sorted((DATA / "node").iterdir()) if folder.name not in MISRECORDED]


def test_node_tests_on_the_cpu(conformance, root):
    folders = node_tests()
    passed = len(conformance("cpu", folders))
    assert passed >= 1340
    figures = len(folders) + len(MISRECORDED), passed, len(folders) - passed
    manual = (root / "docs/inference.md").read_text()
    assert all(f" {figure:,} " in manual for figure in figures), f"docs/inference.md should have {figures}"


def test_node_tests_on_opencl(conformance):
    """A sample, since each new kernel is compiled first. What the device lacks falls back to the CPU."""
    assert len(conformance("opencl", node_tests()[::24])) >= 50


def test_model_tests(conformance):
    kinds = ("simple", "pytorch-converted", "pytorch-operator")
    folders = [folder for kind in kinds for folder in sorted((DATA / kind).iterdir())]
    assert len(conformance("cpu", folders)) >= 100


@pytest.mark.parametrize("name", MISRECORDED)
def test_misrecorded_tests_agree_with_onnx_runtime(name, conformance, referee, tmp_path):
    def stored_inputs(case):
        files = sorted((DATA / "node" / case).glob("test_data_set_0/input_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]

    twin = name.replace("float16", "float32")  # ONNX Runtime takes no float16 scales
    session = referee(DATA / "node" / twin / "model.onnx")
    inputs = stored_inputs(name)
    widened = [array.astype(np.float32) if array.dtype == np.float16 else array for array in inputs]
    outputs = session.run(None, {put.name: array for put, array in zip(session.get_inputs(), widened, strict=True)})
    model = onnx.load(DATA / "node" / name / "model.onnx")
    assert conformance("cpu", [write_case(tmp_path / name, model, inputs, outputs)])


def test_a_wrong_answer_is_reported(conformance, tmp_path):
    x = np.ones(3, np.float32)
    with pytest.raises(AssertionError, match="element 0"):
        conformance("cpu", [write_case(tmp_path / "neg", single_node("Neg", [x], {}), [x], [x])])


def single_node(op, inputs, attributes):
    names = [f"x{index}" for index in range(len(inputs))]
    outputs = [f"y{index}" for index in range(attributes.get("num_outputs", 1))]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
        for name, array in zip(names, inputs, strict=True)
    ]
    node = helper.make_node(op, names, outputs, **attributes)
    graph = helper.make_graph([node], op, declared, [helper.make_empty_tensor_value_info(name) for name in outputs])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def data(*dims):
    return np.arange(1, 1 + np.prod(dims, dtype=int), dtype=np.float32).reshape(dims)


def ints(*items):
    return np.array(items, np.int64)


def odd_slices():
    ends = (-INT64_MAX, -7, -2, -1, 0, 1, 3, 7)
    for length, start, end, step in itertools.product((0, 1, 5), ends, ends, (-3, -1, 1, 2)):
        yield "Slice", [data(length), ints(start), ints(end), ints(0), ints(step)], {}


def odd_views():
    for dims in ((2, 3), (0, 3), (2, 0), (1, 1), (), (2, 0, 3)):
        for rank in range(4):
            for target in itertools.product((-1, 0, 1, 3, 6), repeat=rank):
                yield "Reshape", [data(*dims), ints(*target)], {}
        for axes in ((), (0,), (-1,), (1, 0), (0, 0), (-3, 2)):
            yield "Squeeze", [data(*dims), ints(*axes)], {}
            yield "Unsqueeze", [data(*dims), ints(*axes)], {}
            if dims:
                yield "ReduceSum", [data(*dims), ints(*axes)], {"keepdims": 0}


def odd_windows():
    for length, kernel, stride, dilation, pads, ceil in itertools.product(
        (1, 2, 5, 6), (1, 2, 3), (1, 2, 3), (1, 2), ((0, 0), (1, 0), (0, 1), (2, 2)), (0, 1)
    ):
        window = {"strides": [stride], "dilations": [dilation], "pads": pads}
        if dilation == 1:
            yield "MaxPool", [data(1, 1, length)], window | {"kernel_shape": [kernel], "ceil_mode": ceil}
        yield "ConvTranspose" if ceil else "Conv", [data(1, 1, length), data(1, 1, kernel)], window


def odd_joins():
    shapes = [(), (0,), (1,), (3,), (1, 3), (3, 1), (0, 3), (3, 3), (2, 1, 3), (0, 3, 3)]
    for a, b in itertools.product(shapes, repeat=2):
        yield "Add", [data(*a), data(*b)], {}
        yield "MatMul", [data(*a), data(*b)], {}
        if len(a) == len(b):
            yield "Concat", [data(*a), data(*b)], {"axis": 0}
        yield "Expand", [data(*a), ints(*b)], {}
        yield "Tile", [data(*a), ints(*b)], {}


def odd_lengths():
    for a, b, c in itertools.product((0, 1, 4, 7), range(-3, 5), (-2, 1, 3)):
        yield "Range", [np.array(number, np.int64) for number in (a, b, c)], {}
        yield "Split", [data(a)], {"num_outputs": abs(b) + 1}
        for mode in ("constant", "reflect", "edge"):
            yield "Pad", [data(a), ints(b, c)], {"mode": mode}


@pytest.mark.parametrize("family", [odd_slices, odd_views, odd_windows, odd_joins, odd_lengths])
def test_odd_shapes_agree_with_onnx_runtime(family, conformance, referee, tmp_path):
    folders = []
    for index, (op, inputs, attributes) in enumerate(family()):
        model = single_node(op, inputs, attributes)
        try:
            outputs = referee(model).run(None, {f"x{i}": array for i, array in enumerate(inputs)})
        except Exception:  # ONNX Runtime's errors share no narrower base
            continue
        folders.append(write_case(tmp_path / f"{op}_{index}", model, inputs, outputs))
    assert len(conformance("cpu", folders)) == len(folders) > 50
