"""Operators that slide a window over an image, or sample it."""

import numpy as np

from .drawing import FLOATS, NUMBERS, Case, family, ints


def draw_window(draw, dilates=True):
    """The spatial dims of an input, and attributes that fit it."""
    rank = draw.choice([1, 2, 2, 3])
    kernel = draw.numbers(rank, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": draw.numbers(rank, 1, 3)}
    if draw.random() < 0.25:
        attributes["auto_pad"] = draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        attributes["strides"] = [draw.randint(1, size) for size in kernel]
    else:
        attributes["pads"] = [draw.randrange(size) for size in kernel * 2]
        attributes |= {"dilations": draw.numbers(rank, 1, 2)} if dilates else {}
    return draw.numbers(rank, 5, 9), attributes


@family(10, 22)
def convolution(draw):
    spatial, attributes = draw_window(draw)
    group, channels, filters, batch = draw.numbers(4, 1, 3)
    attributes["group"] = group
    dtype = draw.choice(["float32", "float32", "float16"])
    x = draw.array([batch, group * channels, *spatial], dtype)
    bias = draw.choice([None, draw.array([group * filters], dtype)])
    kernel = attributes["kernel_shape"]
    if draw.flag():
        return Case("Conv", [x, draw.array([group * filters, channels, *kernel], dtype), bias], attributes)
    if "pads" in attributes:
        attributes["output_padding"] = [draw.randrange(stride) for stride in attributes["strides"]]
    return Case("ConvTranspose", [x, draw.array([group * channels, filters, *kernel], dtype), bias], attributes)


@family(10, 22)
def pooling(draw):
    op = draw.choice(
        ["MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool"]
    )
    spatial, attributes = draw_window(draw, dilates=op == "MaxPool" or draw.opset > 20)
    dtype = draw.choice([*FLOATS, "int8", "uint8"] if op == "MaxPool" and draw.opset > 20 else ["float32"])
    case = Case(op, [draw.array(draw.numbers(2, 1, 3) + spatial, dtype)], {} if "Global" in op else attributes)
    if op in ("MaxPool", "AveragePool") and "pads" in attributes:
        attributes["ceil_mode"] = draw.flag()
    if op == "MaxPool" and draw.flag():
        case.outputs = 2
        attributes["storage_order"] = draw.flag()
    if op == "AveragePool":
        # Before opset 19, ONNX Runtime also counts what a last window covers beyond the padding.
        attributes["count_include_pad"] = draw.flag() * (draw.opset > 20 or not attributes.get("ceil_mode"))
    if op == "LpPool":
        attributes["p"] = draw.randint(1, 3)
    return case


@family(9, 10, 11, 19)
def resize(draw):
    x = draw.array(draw.numbers(2, 1, 2) + draw.numbers(2, 2, 9))
    mode = draw.choice(["nearest", "linear"] + ["cubic"] * (draw.opset > 10))
    factors = [1, 1.5, 2, 2.5, 3] + [0.5, 0.75] * (draw.opset > 10 or (draw.opset == 10 and mode == "linear"))
    scales = np.array([1, 1, *draw.choices(factors, k=2)], np.float32)
    if draw.opset <= 10:
        return Case("Upsample" if draw.opset == 9 else "Resize", [x, scales], {"mode": mode})
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    transform = draw.choice([*transforms, "half_pixel_symmetric" if draw.opset > 11 else "tf_half_pixel_for_nn"])
    attributes = {
        "mode": "nearest" if transform == "tf_half_pixel_for_nn" else mode,
        "coordinate_transformation_mode": transform,
        "nearest_mode": draw.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "cubic_coeff_a": draw.choice([-0.75, -0.5]),
    }
    attributes["exclude_outside"] = draw.flag() * (attributes["mode"] == "cubic")
    nothing = np.zeros(0, np.float32) if draw.opset == 11 else None
    sizes = ints([*x.shape[:2], *draw.numbers(2, 2, 12)])
    if transform == "tf_crop_and_resize":
        sizes[2:] += sizes[2:] == x.shape[2:]  # ONNX Runtime does not crop an axis that keeps its length.
        roi = np.array([0, 0, *draw.array([2], low=-0.2, high=0.4), 1, 1, *draw.array([2], low=0.6, high=1.2)])
        return Case("Resize", [x, roi.astype(np.float32), nothing, sizes], attributes | {"extrapolation_value": 7.0})
    if draw.opset > 11 and mode != "nearest" and transform == "half_pixel" and draw.flag():
        attributes |= {"antialias": 1, "exclude_outside": draw.flag()}
    # With align_corners and a length that is not whole, ONNX Runtime departs from ONNX's own tests.
    if transform == "align_corners" or draw.flag():
        return Case("Resize", [x, nothing, nothing, sizes], attributes)
    return Case("Resize", [x, nothing, scales], attributes)


@family(16, 20)
def sampling(draw):
    batch, channels = draw.randint(1, 2), draw.choice([1, 3, 259])
    if draw.random() < 0.4:
        corners = np.sort(draw.array([3, 2, 2], low=-4, high=20), axis=1).reshape(3, 4)
        attributes = {
            "mode": draw.choice(["avg", "max"]),
            "output_height": draw.randint(1, 3),
            "output_width": draw.randint(1, 3),
            "sampling_ratio": draw.randint(0, 2),
            "spatial_scale": 0.5,
            "coordinate_transformation_mode": draw.choice(["half_pixel", "output_half_pixel"]),
        }
        x = draw.array([batch, channels, 7, 8])
        return Case("RoiAlign", [x, corners, draw.array([3], "int64", 0, batch - 1)], attributes)
    mode = draw.choice(["nearest", "linear", "cubic"] if draw.opset > 16 else ["nearest", "bilinear", "bicubic"])
    rank = draw.randint(2, 3) if draw.opset > 16 and mode != "cubic" else 2
    padding = draw.choice(["zeros", "border", "reflection"])
    x = draw.array([batch, channels, *draw.numbers(rank, 2, 6)])
    grid = draw.array([batch, *draw.numbers(rank, 1, 4), rank], low=-1.6, high=1.6)
    return Case("GridSample", [x, grid], {"mode": mode, "padding_mode": padding, "align_corners": draw.flag()})


def sliding_blocks(draw, rank):
    """The attributes of a window, its size, an image, and the number of its positions along each axis."""
    widest = 2 if rank == 2 else 1  # ONNX Runtime misplaces dilated blocks at other ranks
    kernel, strides, dilations = (np.array(draw.numbers(rank, 1, most)) for most in (3, 3, widest))
    pads = draw.numbers(2 * rank, 0, 2)
    reach = (kernel - 1) * dilations + 1
    image = reach + draw.numbers(rank, 0, 18 // rank)
    grid = (image + pads[:rank] + pads[rank:] - reach) // strides + 1
    return {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads}, kernel, image, grid


@family(22)
def blocks_and_deformations(draw):
    batch = draw.randint(1, 2)
    if draw.flag():
        attributes, kernel, image, grid = sliding_blocks(draw, draw.randint(1, 3))
        columns = draw.array([batch, draw.randint(1, 3) * kernel.prod(), grid.prod()])
        return Case("Col2Im", [columns, ints(image), ints(kernel)], attributes)
    attributes, kernel, image, grid = sliding_blocks(draw, 2)
    groups, offset_groups = draw.numbers(2, 1, 2)
    filters, taps, dtype = groups * draw.randint(1, 3), offset_groups * kernel.prod(), draw.choice(FLOATS[:3])
    shapes = [batch, 4, *image], [filters, 4 // groups, *kernel], [batch, 2 * taps, *grid]
    extras = [draw.choice([None, draw.array(shape, dtype)]) for shape in ([filters], [batch, taps, *grid])]
    operands = [*(draw.array(shape, dtype) for shape in shapes), *extras]
    return Case("DeformConv", operands, attributes | {"group": groups, "offset_group": offset_groups})


@family(22)
def image_layouts(draw):
    op, rank = draw.choice(["AffineGrid", "CenterCropPad", "MaxUnpool"]), draw.randint(2, 3)
    shape = draw.numbers(rank + 2, 1, 5)
    if op == "AffineGrid":
        return Case(op, [draw.array([shape[0], rank, rank + 1]), ints(shape)], {"align_corners": draw.flag()})
    if op == "CenterCropPad":
        axes = draw.choice([None, draw.axes(len(shape))])
        sizes = ints(draw.numbers(len(axes or shape), 1, 8))
        return Case(op, [draw.array(shape, draw.choice(NUMBERS)), sizes], {"axes": axes} if axes else {}, exact=True)
    kernel, strides, pads = draw.numbers(rank, 2, 3), draw.numbers(rank, 1, 3), draw.numbers(rank, 0, 1) + [0] * rank
    whole = [*shape[:2], *((np.array(shape[2:]) - 1) * strides + kernel - pads[:rank])]
    stated = draw.choice([None, ints([*whole[:2], *(dim + draw.flag() for dim in whole[2:])])])
    indices = draw.arrays.permutation(np.prod(whole))[: np.prod(shape)].reshape(shape)
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    return Case(op, [draw.array(shape), indices] + [stated] * (stated is not None), attributes, exact=True)
