"""Operators that combine the elements along some axes."""

from .drawing import FLOATS, NUMBERS, Case, family, ints


@family(10, 13, 21)
def reduction(draw):
    op = "Reduce" + draw.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
    dtype = draw.choice(FLOATS if op in ("ReduceProd", "ReduceLogSum", "ReduceLogSumExp") else NUMBERS)
    shape = draw.shape(empty=draw.opset > 20)
    x = draw.array(shape, dtype, 0.999, 1.001) if op in ("ReduceProd", "ReduceLogSum") else draw.small(shape, dtype)
    # ONNX Runtime ignores negative axes of an empty tensor.
    axes = [axis if x.size else axis % x.ndim for axis in draw.axes(x.ndim, least=0)]
    case = Case(op, [x], {"keepdims": draw.flag()})
    return draw.add_lists(case, 13 if op == "ReduceSum" else 18, axes=axes or None)


@family(12, 21)
def along_an_axis(draw):
    shape = draw.shape(1, empty=False)
    axis = draw.axis(len(shape))
    op = draw.choice(["ArgMax", "ArgMin", "TopK", "CumSum", "Softmax", "LogSoftmax", "Hardmax"])
    x = draw.small(shape, draw.choice(FLOATS if op.endswith("max") else NUMBERS))
    if op.startswith("Arg"):
        return Case(op, [x], {"axis": axis, "keepdims": draw.flag(), "select_last_index": draw.flag()})
    if op == "TopK":
        return Case(
            op, [x, ints([draw.randint(0, shape[axis])])], {"axis": axis, "largest": draw.flag()}, outputs=2, exact=True
        )
    if op == "CumSum":
        return Case(op, [x, ints(axis)], {"exclusive": draw.flag(), "reverse": draw.flag()})
    return Case(op, [x], {"axis": axis})


@family(23)
def normalization(draw):
    shape = [*draw.shape(2, 3, empty=False), draw.randint(4, 9)]
    dtype, axis = draw.choice(FLOATS), draw.axis(len(shape))
    x = draw.array(shape, dtype)
    per_channel = [draw.array([shape[1]], dtype, 0.5, 2) for _ in range(4)]
    weights = [draw.array(shape[axis:], dtype) for _ in range(draw.randint(1, 2))]
    groups = draw.choice([count for count in range(1, 8) if shape[1] % count == 0])
    image = draw.array(draw.shape(4, 4, empty=False))
    cases = [
        ("BatchNormalization", [x, *per_channel], {"epsilon": 0.01}),
        ("InstanceNormalization", [x, *per_channel[:2]], {"epsilon": 0.01}),
        ("GroupNormalization", [x, *per_channel[:2]], {"num_groups": groups, "epsilon": 0.01}),
        ("LayerNormalization", [x, *weights], {"axis": axis, "epsilon": 0.01}, draw.choice([1, 3])),
        ("RMSNormalization", [x, weights[0]], {"axis": axis}),
        ("LpNormalization", [x], {"axis": axis, "p": draw.randint(1, 2)}),
        ("MeanVarianceNormalization", [draw.array([2, 3, *draw.numbers(2, 2, 5)])]),
        ("LRN", [image], {"size": draw.choice([1, 3, 5]), "alpha": 0.1, "beta": 0.6, "bias": 2.0}),
    ]
    return Case(*draw.choice(cases))
