"""Operators that move, pick or repeat elements."""

import numpy as np

from .drawing import ANY, FLOATS, NUMBERS, Case, family, ints


@family(9, 13, 21)
def movement(draw):
    shape = draw.shape(1)
    rank, dtype, axis = len(shape), draw.choice(ANY), draw.axis(len(shape))
    op = draw.choice(["Transpose", "Slice", "Slice", "Expand", "Tile", "Concat", "Split"])
    case = Case(op, [draw.array(shape, dtype)], exact=True)
    if case.op == "Transpose" and draw.random() < 0.8:
        case.attributes["perm"] = draw.sample(range(rank), rank)
    if case.op == "Slice":
        axes = draw.axes(rank)
        bounds = [*range(-8, 8), -(2**63), 2**62]
        draw.add_lists(
            case, 10, starts=draw.choices(bounds, k=len(axes)), ends=draw.choices(bounds, k=len(axes)), axes=axes
        )
        if draw.opset >= 10:
            case.inputs.append(ints(draw.choices([1, 1, 2, 3, -1, -2, 2**40], k=len(axes))))
    if case.op == "Expand":
        case.inputs = [draw.array(draw.broadcastable(shape), dtype), ints(draw.broadcastable(shape))]
    if case.op == "Tile":
        case.inputs.append(ints(draw.choices([0, 1, 1, 1, 2, 2, 3], k=rank)))
    if case.op == "Concat":
        for length in draw.numbers(draw.randint(0, 3), 0, 3):
            shape[axis] = length
            case.inputs.append(draw.array(shape, dtype))
        case.attributes["axis"] = axis
    if case.op == "Split":
        case.outputs = draw.randint(1, 3)
        case.attributes["axis"] = axis
        cuts = sorted(draw.numbers(case.outputs - 1, 0, shape[axis]))
        draw.add_lists(case, 13, split=np.diff([0, *cuts, shape[axis]]).tolist())
    return case


@family(10, 21)
def pad(draw):
    mode = draw.choice(["constant", "reflect", "edge"] + ["wrap"] * (draw.opset > 20))
    shape = draw.shape(1, empty=mode == "constant")
    dtype = draw.choice([*NUMBERS, "uint8"] if draw.opset > 20 else FLOATS)
    crops = mode == "constant" and draw.flag()
    pads = [draw.randint(-(dim // 3) * crops, 3 if mode != "reflect" else min(dim - 1, 3)) for dim in shape * 2]
    case = draw.add_lists(Case("Pad", [draw.array(shape, dtype)], {"mode": mode}, exact=True), 11, pads=pads)
    if draw.opset > 20:
        case.inputs.append(draw.choice([None, draw.array([], dtype)]))
    else:
        case.attributes["value"] = 1.5
    return case


@family(21)
def patterns(draw):
    dtype = draw.choice(["float32", "float64"])
    batch, channels, height, width = draw.shape(4, 4, empty=False)
    block = draw.randint(1, 3)
    x = draw.array([batch, channels, height, width], dtype)
    axis = draw.flag()
    sizes = {"blocksize": block}
    depth = draw.randint(1, 4)
    cases = [
        ("SpaceToDepth", [draw.array([batch, channels, height * block, width * block], dtype)], sizes),
        (
            "DepthToSpace",
            [draw.array([batch, channels * block * block, height, width], dtype)],
            sizes | {"mode": draw.choice(["DCR", "CRD"])},
        ),
        ("Trilu", [draw.array(draw.shape(2), dtype), ints(draw.randint(-8, 8))], {"upper": draw.flag()}),
        (
            "ReverseSequence",
            [x, draw.array([x.shape[axis]], "int64", 1, x.shape[1 - axis])],
            {"batch_axis": axis, "time_axis": 1 - axis},
        ),
        ("EyeLike", [draw.array(draw.shape(2, 2), dtype)], {"k": draw.randint(-8, 8)}),
        (
            "OneHot",
            [draw.array(draw.shape(1), "int64", -5, 5), ints(depth), draw.array([2])],
            {"axis": draw.choice([-2, -1, 0, 1])},
        ),
        ("Range", [ints(draw.randint(-9, 9)), ints(draw.randint(-9, 9)), ints(draw.choice([-3, -1, 1, 2]))], {}),
    ]
    return Case(*draw.choice(cases), exact=True)


@family(11, 21)
def indexing(draw):
    shape = draw.shape(1, empty=False)
    dtype, axis = draw.choice(["float32", "float64", "int32", "int64", "uint8"]), draw.axis(len(shape))
    x = draw.small(shape, dtype)
    op = draw.choice(["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"])
    reduction = {"reduction": draw.choice(["add", "mul", "max", "min"])} if draw.opset > 20 else {}
    if op.endswith("ND"):
        batch = draw.randrange(len(shape)) if op == "GatherND" and draw.opset > 20 else 0
        end = draw.randint(batch + 1, len(shape))
        outer = shape[:batch] + draw.numbers(draw.randint(1, 2), 1, 3)
        indices = np.stack([draw.array(outer, "int64", -dim, dim - 1) for dim in shape[batch:end]], -1)
        if op == "GatherND":
            return Case(op, [x, indices], {"batch_dims": batch} if batch else {}, exact=True)
        return Case(op, [x, indices, draw.small(outer + shape[end:], dtype)], reduction)
    outer = draw.shape(0, 2) if op == "Gather" else [draw.randint(1, dim) for dim in shape]
    indices = draw.array(outer, draw.choice(["int32", "int64"]), -shape[axis], shape[axis] - 1)
    if op == "ScatterElements":
        return Case(op, [x, indices, draw.small(outer, dtype)], reduction | {"axis": axis})
    return Case(op, [x, indices], {"axis": axis}, exact=True)


@family(11)
def selection(draw):
    op = draw.choice(["NonZero", "Compress", "Unique", "NonMaxSuppression"])
    shape = draw.shape(1, 3, empty=op == "NonZero")
    x = draw.array(shape, "int64", -1, 1).astype(draw.choice(["float32", "int64"]))
    axis = draw.choice([{}, {"axis": draw.axis(len(shape))}])
    if op == "NonZero":
        return Case(op, [x])
    if op == "Compress":
        return Case(op, [x, draw.array([draw.randint(1, 9)], "bool")], axis, exact=True)
    if op == "Unique":
        return Case(op, [x], axis | {"sorted": draw.flag()}, 4, exact=True)
    batch, labels, count = draw.randint(1, 2), draw.randint(1, 3), draw.randint(0, 30)
    operands = [draw.array([batch, count, 4], low=0), draw.array([batch, labels, count]).round(1)]
    operands += [ints([draw.randint(0, 9)]), np.float32([0.3]), draw.choice([None, np.float32([0.5])])]
    return Case(op, operands, {"center_point_box": draw.flag()})


@family(24)
def cache_updates(draw):
    shape, dtype = draw.numbers(draw.randint(2, 4), 1, 5), draw.choice(NUMBERS)
    axis, mode = draw.randrange(1, len(shape)), draw.choice(["linear", "circular"])
    update = [draw.randint(0, dim) if index == axis else dim for index, dim in enumerate(shape)]
    starts = draw.array(shape[:1], "int64", 0, 9 if mode == "circular" else shape[axis] - update[axis])
    operands = [draw.array(shape, dtype), draw.array(update, dtype), draw.choice([None, starts, starts])]
    return Case("TensorScatter", operands, {"axis": axis - len(shape) * draw.flag(), "mode": mode}, exact=True)
