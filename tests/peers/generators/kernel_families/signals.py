"""Fourier transforms, and the weights that go with them."""

import numpy as np
from onnx import TensorProto

from .drawing import Case, family, ints


@family(17, 20)
def fourier(draw):
    dtype, inverse, onesided = draw.choice(["float32", "float64"]), draw.flag(), draw.flag()
    lengths = [2, 3, 8, 12, 17, 30, 49]
    if draw.flag():
        length = draw.choice(lengths)
        signal = draw.array([draw.randint(0, 2), length + draw.randint(0, 20), draw.randint(1, 2 - onesided)], dtype)
        window = draw.choice([None, draw.array([length], dtype)])
        stated = None if window is not None and draw.flag() else ints(length)
        return Case("STFT", [signal, ints(draw.randint(1, 7)), window, stated], {"onesided": onesided})
    shape = [*draw.numbers(draw.randint(2, 3), 1, 3), 1 + inverse if onesided else draw.randint(1, 2)]
    axis = draw.randrange(len(shape) - 1)
    shape[axis] = draw.choice(lengths)
    # ONNX Runtime departs from the standard where half a spectrum does not fit the stated length.
    stated = 2 * shape[axis] - draw.randint(1, 2) if inverse and onesided else draw.choice(lengths)
    operands = [draw.array(shape, dtype), draw.choice([None, ints(stated)])]
    case = Case("DFT", operands, {"inverse": inverse, "onesided": onesided})
    if draw.opset >= 20 and axis != len(shape) - 2:
        case.inputs.append(ints(axis - len(shape) * draw.flag()))
    elif draw.opset < 20 and axis != 1:
        case.attributes["axis"] = axis
    return case


@family(17)
def signal_weights(draw):
    attributes = {"output_datatype": draw.choice([TensorProto.FLOAT, TensorProto.DOUBLE])}
    if draw.flag():
        op = draw.choice(["HannWindow", "HammingWindow", "BlackmanWindow"])
        return Case(op, [ints(draw.choice([2, 5, 400]))], attributes | {"periodic": draw.flag()})
    sizes = [draw.choice([1, 8, 80]), draw.choice([16, 255, 400]), draw.choice([16000, 22050])]
    edges = [np.array(edge, np.float32) for edge in (draw.choice([0, 20, 300]), draw.uniform(3000, 8000))]
    return Case("MelWeightMatrix", [*map(ints, sizes), *edges], attributes)
