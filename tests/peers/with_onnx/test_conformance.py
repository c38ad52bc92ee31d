"""ONNX's backend tests, and odd shapes refereed by ONNX Runtime, through the executor and symbolic inference."""

import itertools
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from node_tests import NodeTest, as_array, node_tests
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_text import parse

MODEL_TESTS = Path(onnx.__file__).parent / "backend/test/data/simple"
NO_DEVICE = 77
INT64_MAX = 2**63 - 1

# Its stored output counts the taps that ceil_mode leaves beyond the padding, unlike ONNX Runtime's.
MISRECORDED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
# These store a 0 for each float that is out of range, for which the standard defines no result.
OUT_OF_RANGE = re.compile(r"test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?")
# These store small outputs with more digits than survive the cancellation in their own nodes.
TOO_PRECISE = re.compile(
    r"test_(attention_4d_causal_fp16|logsoftmax_small_log_probability_float16.*)_expanded(_ver18)?"
    r"|test_geglu(_approximate_none|_float16)?(_expanded)?|test_dft_inverse(_opset19)?"
)
# These store what NumPy's generator drew. test_random.py checks the distributions.
RANDOM = re.compile(r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?")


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


def within_range(test):
    if not OUT_OF_RANGE.fullmatch(test.name):
        return test
    x, *rest = map(as_array, test.inputs)
    return replace(test, inputs=[np.where(as_array(test.outputs[0]).astype(int) == 0, np.zeros_like(x), x), *rest])


@pytest.fixture(scope="module")
def node_folders(tmp_path_factory):
    parent = tmp_path_factory.mktemp("node")
    usual = [test for test in node_tests() if test.name != MISRECORDED and not TOO_PRECISE.fullmatch(test.name)]
    return [within_range(test).write(parent) for test in usual if not RANDOM.fullmatch(test.name)]


def test_node_tests_on_the_cpu(conformance, node_folders, root):
    passed = len(conformance("cpu", node_folders))
    assert passed >= 1850
    figures = len(node_tests()), passed, len(node_folders) - passed, len(node_tests()) - len(node_folders)
    manual = " ".join((root / "docs/testing.md").read_text().split())
    assert all(f" {figure:,} " in manual for figure in figures), f"docs/testing.md should have {figures}"


def test_node_tests_on_opencl(conformance, node_folders):
    """A sample, since each new kernel is compiled first. What the device lacks falls back to the CPU."""
    assert len(conformance("opencl", node_folders[::30])) >= 50


def test_model_tests(conformance):
    assert len(conformance("cpu", sorted(MODEL_TESTS.iterdir()))) >= 15


def test_the_misrecorded_test_agrees_with_onnx_runtime(conformance, referee, tmp_path):
    (test,) = (test for test in node_tests() if test.name == MISRECORDED)
    outputs = referee(test.model).run(None, {"x": test.inputs[0]})
    assert conformance("cpu", [replace(test, outputs=outputs).write(tmp_path)])


def test_too_precise_tests_agree_to_the_last_digits_of_their_largest_output(refold, tmp_path):
    tests = [test for test in node_tests() if TOO_PRECISE.fullmatch(test.name)]
    assert tests
    for test in tests:
        onnx.save(test.with_constants().model, tmp_path / "model.onnx")
        refold("run", tmp_path / "model.onnx", "--output-dir", tmp_path)
        for info, stored in zip(test.model.graph.output, test.outputs, strict=True):
            tolerance = 2 * np.finfo(stored.dtype).eps * np.abs(stored).max()
            np.testing.assert_allclose(np.load(tmp_path / f"{info.name}.npy"), stored, 0, tolerance, err_msg=test.name)


def agree(got, want, tolerance):
    """The tolerance is a share of the largest magnitude, and never finer than the type."""
    if want is None or isinstance(want, list):
        alike = isinstance(got, list) and isinstance(want, list) and len(got) == len(want)
        return got is want or (alike and all(agree(a, b, tolerance) for a, b in zip(got, want, strict=True)))
    got, want = as_array(got), as_array(want)
    if want.dtype.kind in "OUS":
        return np.array_equal(got.astype(str), want.astype(str))
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    if "float" not in want.dtype.name:
        return np.array_equal(got, want)
    tolerance = {"bfloat16": 2**-6, "float16": 2e-3}.get(want.dtype.name, tolerance)
    got, want = got.astype(float), want.astype(float)
    return np.allclose(got, want, 0, 1e-7 + tolerance * np.abs(want[np.isfinite(want)]).max(initial=0), equal_nan=True)


def folding_fault(test, result, referee):
    """ONNX Runtime says what is right where it runs the original. Elsewhere the stored outputs do, or, since it has
    mistakes of its own, what ONNX's evaluator makes of the original."""
    feed = {info.name: value for info, value in zip(test.model.graph.input, test.inputs, strict=True)}
    try:
        expected = referee(test.model).run(None, feed)
    except Exception:  # ONNX Runtime's errors share no narrower base
        got = ReferenceEvaluator(result).run(None, feed)
        if agree(got, list(test.outputs), 1e-3) or agree(got, ReferenceEvaluator(test.model).run(None, feed), 1e-5):
            return None
        return "not as stored"
    try:
        return None if agree(referee(result).run(None, feed), expected, 1e-5) else "not as in ONNX Runtime"
    except Exception as error:
        return str(error)


def test_node_tests_fold_to_their_outputs(refold, referee, tmp_path):
    source, saved = tmp_path / "source.onnx", tmp_path / "saved.onnx"
    faults, folded = {}, 0
    for test in map(NodeTest.with_constants, node_tests()):
        onnx.save(test.model, source)
        refold("optimize", source, saved, "--no-verify", "--threads", 1)
        result = onnx.load(saved)
        folded += all(node.op_type == "Constant" for node in result.graph.node)
        if result.graph.node != test.model.graph.node and (fault := folding_fault(test, result, referee)):
            faults[test.name] = fault
    assert not faults, "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    assert folded >= 1350


def test_a_wrong_answer_is_reported(conformance, tmp_path):
    x = np.ones(3, np.float32)
    with pytest.raises(AssertionError, match="element 0"):
        conformance("cpu", [NodeTest("neg", single_node("Neg", [x], {}), [x], [x]).write(tmp_path)])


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
    for length, kernel, stride, dilation, pads in itertools.product(
        (1, 2, 5, 6), (1, 2, 3), (1, 2, 3), (1, 2), ((0, 0), (1, 0), (0, 1), (2, 2))
    ):
        window = {"strides": [stride], "dilations": [dilation], "pads": pads}
        for ceil in (0, 1) if dilation == 1 else ():
            yield "MaxPool", [data(1, 1, length)], window | {"kernel_shape": [kernel], "ceil_mode": ceil}
        for op in ("Conv", "ConvTranspose"):
            yield op, [data(1, 1, length), data(1, 1, kernel)], window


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
        folders.append(NodeTest(f"{op}_{index}", model, inputs, outputs).write(tmp_path))
    assert len(conformance("cpu", folders)) == len(folders) > 50


@pytest.mark.parametrize(
    ("op", "agreed", "disputed", "attributes"),
    [
        ("DFT", [data(1, 5, 2), ints(8)[0]], [data(1, 9, 2), ints(8)[0]], {"inverse": 1, "onesided": 1}),
        ("DFT", [data(1, 4, 1)], [data(1, 4, 2)], {"onesided": 1}),
        ("HannWindow", [ints(2)[0]], [ints(1)[0]], {"periodic": 0}),
    ],
)
def test_a_disputed_signal_is_not_folded(refold, tmp_path, op, agreed, disputed, attributes):
    for inputs, stays in ((agreed, False), (disputed, True)):
        model = NodeTest(op, single_node(op, inputs, attributes), inputs, []).with_constants().model
        onnx.save(model, tmp_path / "model.onnx")
        refold("optimize", tmp_path / "model.onnx", tmp_path / "out.onnx", "--no-verify")
        assert any(node.op_type == op for node in onnx.load(tmp_path / "out.onnx").graph.node) == stays


def test_deform_conv_proves_nothing_of_an_image_smaller_than_its_kernel(refold, referee, tmp_path):
    model = parse(
        """(float[1,1,H,3] x, float[1,1,3,3] w, float[1,18,R,1] o) => (float[1,1,A,1] y, int64[4] s, bool[4] small)
        <int64 three = {3}> {
            y = DeformConv<strides=[2,2]>(x, w, o)  s = Shape(y)  dims = Shape(x)  small = Less(dims, three)
        }""",
        19,
    )
    onnx.save(model, tmp_path / "model.onnx")
    refold("optimize", tmp_path / "model.onnx", tmp_path / "out.onnx", "--device", "cpu")
    feed = {"x": data(1, 1, 2, 3), "w": data(1, 1, 3, 3), "o": data(1, 18, 1, 1) / 20}
    assert agree(referee(tmp_path / "out.onnx").run(None, feed), referee(model).run(None, feed), 0)
