"""Operators that make or take the levels of a quantized model."""

import numpy as np

from .drawing import Case, family
from .images import draw_window


@family(10, 13, 21)
def quantization(draw):
    shape = draw.shape(1, empty=False)
    dtype = draw.choice(["int8", "uint8"] + ["int16", "uint16"] * (draw.opset > 20))
    if draw.opset > 10 and draw.random() < 0.3:
        x = draw.array(shape, low=draw.choice([-3, 1])) * draw.choice([1, 1, -1, 0])
        return Case("DynamicQuantizeLinear", [x], outputs=3, exact=True)
    axis, attributes, parameters = draw.axis(len(shape)), {}, []
    if draw.opset > 10 and draw.flag():
        attributes, parameters = {"axis": axis}, [shape[axis]]
    if draw.opset > 20 and shape[axis] > 2 and draw.flag():
        attributes, parameters = {"axis": axis, "block_size": 2}, list(shape)
        parameters[axis] = (shape[axis] + 1) // 2
    op = draw.choice(["QuantizeLinear", "DequantizeLinear"])
    x = draw.array(shape, "float32" if op == "QuantizeLinear" else dtype)
    scale = draw.array(parameters, low=0.01, high=0.05)
    return Case(op, [x, scale, draw.choice([None, draw.array(parameters, dtype)])], attributes, exact=True)


@family(10)
def integer_product(draw):
    """Both factors have one type: ONNX Runtime's mixed kernel saturates on some processors."""
    op = draw.choice(["MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv"])
    attributes, columns = {}, draw.randint(1, 20)
    if "Conv" in op:
        spatial, attributes = draw_window(draw)
        attributes["group"], channels = draw.randint(1, 2), draw.choice([1, 3, 40])
        columns *= attributes["group"]
        shapes = [2, channels * attributes["group"], *spatial], [columns, channels, *attributes["kernel_shape"]]
    else:
        depth = draw.choice([1, 7, 256, 700])
        shapes = [*draw.shape(1, 2, empty=False), depth], [depth, columns]
    x, weights = (draw.array(shape, "uint8") for shape in shapes)
    zero = draw.array([], "uint8")
    if op.endswith("Integer"):
        per_column = [columns] * (op == "MatMulInteger" and draw.flag())
        return Case(op, [x, weights, draw.choice([None, zero]), draw.array(per_column, "uint8")], attributes)
    per_column = [columns] * draw.flag()
    scales = [draw.array(shape, low=0.01, high=0.02) for shape in ([], per_column)]
    operands = [x, scales[0], zero, weights, scales[1], np.full(per_column, 120, np.uint8), np.float32(0.3), zero]
    operands += [draw.array([columns], "int32", -9999, 9999)] * (op == "QLinearConv" and draw.flag())
    return Case(op, operands, attributes)
