"""Random single-operator cases. A new operator joins a family in kernel_families/, or gets one of its own there."""

from kernel_families import elementwise, images, layers, movement, quantized, reductions, signals
from kernel_families.drawing import Case, Draw

FAMILIES = [
    (function, opset)
    for module in (elementwise, movement, reductions, layers, images, quantized, signals)
    for function in vars(module).values()
    for opset in getattr(function, "opsets", ())
]


def draw_cases(family, opset, count):
    draw = Draw(opset, opset)
    return [family(draw) for _ in range(count)]


def tiled_cases():
    """Each is too large for one tile of its kernel."""
    draw = Draw(1, 17)
    window_options = {"strides": [2, 1], "pads": [1, 0, 1, 2], "dilations": [1, 2], "group": 2}
    return [
        Case("ConvTranspose", [draw.array([2, 4, 23, 29]), draw.array([4, 100, 3, 3])], window_options),
        Case(
            "ConvInteger", [draw.array(shape, "uint8") for shape in ([2, 200, 45, 31], [4, 100, 3, 3])], window_options
        ),
        Case("MatMulInteger", [draw.array(shape, "uint8") for shape in ([3, 101, 300], [300, 5])]),
        Case("MatMul", [draw.array(shape, "float64") for shape in ([3, 5], [5, 600])]),
    ]
