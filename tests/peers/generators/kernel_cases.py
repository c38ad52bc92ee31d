"""Random single-operator cases, by family. Each function takes a Draw and returns a Case."""

import random
from dataclasses import dataclass, field

import numpy as np

FLOATS = ["float32", "float32", "float64", "float16"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
NUMBERS = [*FLOATS, "int32", "int64"]
ANY = [*FLOATS, *INTEGERS, "bool"]
FAMILIES = []


@dataclass
class Case:
    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1
    exact: bool = False


class Draw(random.Random):
    def __init__(self, seed, opset):
        super().__init__(seed)
        self.opset = opset
        self.arrays = np.random.default_rng(seed)

    def flag(self):
        return self.randint(0, 1)

    def numbers(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, low=0, high=4, empty=True):
        """Mostly small, sometimes empty, and sometimes with one axis longer than a kernel's block."""
        dims = [self.choice([1, 2, 3, 4, 5, 7]) for _ in range(self.randint(low, high))]
        if dims and self.random() < 0.25:
            dims[self.randrange(len(dims))] = self.choice([0, 33, 259] if empty else [33, 259])
        return dims

    def shrunk(self, shape):
        """A shape that broadcasts to the given one."""
        return [self.choice([dim, dim, 1]) for dim in shape[self.choice([0, self.randint(0, len(shape))]) :]]

    def axis(self, rank):
        return self.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank, least=1):
        chosen = self.sample(range(rank), self.randint(min(least, rank), rank))
        return [axis - rank * self.flag() * (self.opset >= 11) for axis in chosen]

    def array(self, shape, dtype="float32", low=None, high=None):
        if np.dtype(dtype).kind == "f":
            return self.arrays.uniform(-3 if low is None else low, high or 3, shape).astype(dtype)
        if dtype == "bool":
            return np.asarray(self.arrays.random(shape) < 0.5)
        limits = np.iinfo(dtype)
        low = limits.min if low is None else max(low, limits.min)
        return self.arrays.integers(low, limits.max if high is None else high, shape, dtype, endpoint=True)

    def small(self, shape, dtype="float32"):
        return self.array(shape, dtype, -3, 3)

    def moved(self, case, since, **lists):
        """Gives a case integer lists that became operands in opset `since`."""
        if self.opset >= since:
            case.inputs += [None if items is None else ints(items) for items in lists.values()]
        else:
            case.attributes |= {name: items for name, items in lists.items() if items}
        return case


def ints(items):
    return np.array(items, np.int64)


def family(*opsets):
    def register(function):
        FAMILIES.extend((function, opset) for opset in opsets)
        return function

    return register


@family(10, 22)
def unary(draw):
    anywhere = "Abs Neg Sign Floor Ceil Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh Relu Sigmoid Softplus Softsign"
    anywhere += " Reciprocal Sqrt Log Asin Acos Acosh Atanh IsNaN" + (" Round Mish HardSwish" * (draw.opset > 20))
    options = {name: {} for name in anywhere.split()} | {
        "HardSigmoid": {"alpha": 0.3, "beta": 0.4},
        "LeakyRelu": {"alpha": 0.2},
        "ThresholdedRelu": {"alpha": 0.5},
        "Elu": {"alpha": 1.5},
        "Selu": {"gamma": 2.0},
        "Shrink": {"lambd": 1.0, "bias": 0.5},
    }
    if draw.opset > 20:
        options |= {"Celu": {"alpha": 2.0}, "Gelu": {"approximate": draw.choice(["none", "tanh"])}}
    op = draw.choice(list(options))
    dtype = draw.choice(FLOATS + INTEGERS if op in ("Abs", "Neg", "Sign", "Relu") else FLOATS)
    return Case(op, [draw.array(draw.shape(), dtype)], draw.choice([{}, options[op]]))


@family(21)
def special_values(draw):
    def draw_values():
        values = [np.nan, np.inf, -np.inf, 0, 0.5, 1.5, 2.5, -2.5, 1e-30, 1e30]
        return np.array(draw.choices(values, k=19), dtype)

    dtype = draw.choice(["float32", "float64"])
    if draw.flag():
        op = draw.choice(["Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "GreaterOrEqual"])
        return Case(op, [draw_values(), draw_values()], exact=True)
    op = draw.choice(["Abs", "Neg", "Floor", "Ceil", "Round", "Sqrt", "IsNaN", "IsInf", "Clip", "Clip"])
    if op == "Clip":
        return Case(op, [draw_values(), *draw.sample([None, np.array(1, dtype)], 2)], exact=True)
    signs = {"detect_negative": draw.flag(), "detect_positive": draw.flag()} if op == "IsInf" else {}
    return Case(op, [draw_values()], signs, exact=True)


@family(9, 21)
def broadcasting(draw):
    shape = draw.shape()
    names = "Add Sub Mul Div Min Max Sum Mean Equal Less Greater And Or Xor Where PRelu Pow"
    op = draw.choice((names + " Mod Mod LessOrEqual BitShift BitwiseAnd BitwiseXor" * (draw.opset > 20)).split())
    dtype = draw.choice(NUMBERS + INTEGERS * (draw.opset > 20))
    dtype = {"And": "bool", "Or": "bool", "Xor": "bool", "BitShift": draw.choice(INTEGERS[1::2])}.get(op, dtype)
    dtype = draw.choice(INTEGERS) if op.startswith("Bitwise") else dtype
    count = draw.randint(1, 4) if op in ("Min", "Max", "Sum", "Mean") else 2
    case = Case(op, [draw.array(draw.shrunk(shape), dtype) for _ in range(count)], exact=count == 2 and op != "Pow")
    second = case.inputs[-1].shape
    if op in ("Div", "Mod"):
        case.inputs[1] = np.where(np.isin(case.inputs[1], [0, -1]), 3, case.inputs[1]).astype(dtype)
    if op == "Mod" and (dtype in FLOATS or draw.flag()):
        case.attributes["fmod"] = 1
        case.inputs[0] = case.inputs[0] if dtype in FLOATS else draw.array(shape, dtype, -100, 100)
    if op == "BitShift":
        case.inputs[1] = draw.array(second, dtype, 0, 7)
        case.attributes["direction"] = draw.choice(["LEFT", "RIGHT"])
    if op == "Where":
        case.inputs.insert(0, draw.array(draw.shrunk(shape), "bool"))
    if op == "PRelu":
        case.inputs[0] = draw.array(shape, dtype)
    if op == "Pow":
        exponent_type = draw.choice([dtype, "int64"]) if draw.opset > 20 else dtype
        case.inputs = [draw.array(shape, dtype, 1, 5), draw.array(second, exponent_type, -1, 4)]
    return case


@family(9, 21)
def cast(draw):
    source, target = draw.choice(ANY), draw.choice(ANY)
    fits = source in FLOATS and target in INTEGERS
    x = draw.array(draw.shape(), source, *((0 if target[0] == "u" else -100, 100) if fits else ()))
    if draw.opset > 20:
        return Case("CastLike", [x, np.zeros(1, target)], exact=True)
    codes = [
        "float32",
        "uint8",
        "int8",
        "uint16",
        "int16",
        "int32",
        "int64",
        "string",
        "bool",
        "float16",
        "float64",
        "uint32",
        "uint64",
    ]
    return Case("Cast", [x], {"to": codes.index(target) + 1}, exact=True)


@family(9, 13, 21)
def movement(draw):
    shape = draw.shape(1)
    rank, dtype, axis = len(shape), draw.choice(ANY), draw.axis(len(shape))
    case = Case(
        draw.choice(["Transpose", "Slice", "Slice", "Expand", "Tile", "Concat", "Split"]), [draw.array(shape, dtype)]
    )
    case.exact = True
    if case.op == "Transpose" and draw.random() < 0.8:
        case.attributes["perm"] = draw.sample(range(rank), rank)
    if case.op == "Slice":
        axes = draw.axes(rank)
        bounds = [*range(-8, 8), -(2**63), 2**62]
        draw.moved(
            case, 10, starts=draw.choices(bounds, k=len(axes)), ends=draw.choices(bounds, k=len(axes)), axes=axes
        )
        if draw.opset >= 10:
            case.inputs.append(ints(draw.choices([1, 1, 2, 3, -1, -2, 2**40], k=len(axes))))
    if case.op == "Expand":
        case.inputs = [draw.array(draw.shrunk(shape), dtype), ints(draw.shrunk(shape))]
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
        draw.moved(case, 13, split=np.diff([0, *cuts, shape[axis]]).tolist())
    return case


@family(10, 21)
def pad(draw):
    mode = draw.choice(["constant", "reflect", "edge"] + ["wrap"] * (draw.opset > 20))
    shape = draw.shape(1, empty=mode == "constant")
    dtype = draw.choice([*NUMBERS, "uint8"] if draw.opset > 20 else FLOATS)
    crops = mode == "constant" and draw.flag()
    pads = [draw.randint(-(dim // 3) * crops, 3 if mode != "reflect" else min(dim - 1, 3)) for dim in shape * 2]
    case = draw.moved(Case("Pad", [draw.array(shape, dtype)], {"mode": mode}, exact=True), 11, pads=pads)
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


@family(10, 13, 21)
def reduction(draw):
    op = "Reduce" + draw.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
    dtype = draw.choice(FLOATS if op in ("ReduceProd", "ReduceLogSum", "ReduceLogSumExp") else NUMBERS)
    shape = draw.shape(empty=draw.opset > 20)
    x = draw.array(shape, dtype, 0.999, 1.001) if op in ("ReduceProd", "ReduceLogSum") else draw.small(shape, dtype)
    # ONNX Runtime ignores negative axes of an empty tensor.
    axes = [axis if x.size else axis % x.ndim for axis in draw.axes(x.ndim, least=0)]
    case = Case(op, [x], {"keepdims": draw.flag()})
    return draw.moved(case, 13 if op == "ReduceSum" else 18, axes=axes or None)


@family(12, 21)
def along_an_axis(draw):
    shape = draw.shape(1, empty=False)
    axis = draw.axis(len(shape))
    op = draw.choice(["ArgMax", "ArgMin", "TopK", "CumSum", "Softmax", "LogSoftmax", "Hardmax"])
    x = draw.small(shape, draw.choice(FLOATS if op.endswith("max") else NUMBERS))
    if op.startswith("Arg"):
        return Case(op, [x], {"axis": axis, "keepdims": draw.flag(), "select_last_index": draw.flag()})
    if op == "TopK":
        return Case(op, [x, ints([draw.randint(0, shape[axis])])], {"axis": axis, "largest": draw.flag()}, 2, True)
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


@family(9, 21)
def product(draw):
    m, n, k = draw.shape(3, 3)
    if draw.flag():
        dtype, batch = draw.choice(NUMBERS), draw.numbers(draw.randint(0, 2), 1, 3)
        left, right = [*draw.shrunk(batch), m, k], [*draw.shrunk(batch), k, n]
        shapes = [draw.choice([left, left, [k or 1]]), draw.choice([right, right, [k or 1]])] if k else [left, right]
        return Case("MatMul", [draw.small(shape, dtype) for shape in shapes])
    dtype, flips = draw.choice(FLOATS), draw.numbers(2, 0, 1)
    shapes = [[k, m] if flips[0] else [m, k], [n, k] if flips[1] else [k, n], draw.shrunk([m, n])]
    scales = {"alpha": draw.choice([1.0, 0.5]), "beta": draw.choice([1.0, -2.0]) if k else 1.0}
    operands = [draw.small(shape, dtype) for shape in shapes[: 3 - draw.flag() * (draw.opset > 10)]]
    return Case("Gemm", operands, {"transA": flips[0], "transB": flips[1]} | scales)


@family(12)
def einsum(draw):
    dims = {letter: draw.randint(1, 4) for letter in "abcde"}
    terms = ["".join(draw.sample(list(dims), draw.randint(1, 3))) for _ in range(draw.randint(1, 3))]
    terms[0] += terms[0][0] * (draw.random() < 0.2)
    used = sorted(set("".join(terms)))
    batch = draw.numbers(draw.randint(0, 2), 2, 3)
    prefix = "..." if batch else ""
    result = draw.choice(["", f"->{prefix}" + "".join(draw.sample(used, draw.randint(0, len(used))))])
    dtype = draw.choice(["float32", "float64", "int32", "int64"])
    operands = [draw.small(batch + [dims[letter] for letter in term], dtype) for term in terms]
    return Case("Einsum", operands, {"equation": ", ".join(prefix + term for term in terms) + result})


def window(draw, dilates=True):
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
    spatial, attributes = window(draw)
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
    spatial, attributes = window(draw, dilates=op == "MaxPool" or draw.opset > 20)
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


@family(7, 22)
def recurrent(draw):
    op, gates = draw.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    steps, batch, features, size = draw.numbers(4, 1, 5)
    direction = draw.choice(["forward", "reverse", "bidirectional"])
    count = 2 if direction == "bidirectional" else 1
    attributes = {"hidden_size": size, "direction": direction}
    attributes |= {"clip": 0.8} if draw.random() < 0.3 else {}
    attributes |= {"GRU": {"linear_before_reset": draw.flag()}, "LSTM": {"input_forget": draw.flag()}}.get(op, {})
    if draw.random() < 0.3:
        attributes["activations"] = draw.choices(["Relu", "Tanh", "Sigmoid"], k=max(gates - 1, 1) * count)

    def weights(*shape):
        return draw.array(shape, low=-0.5, high=0.5)

    optional = [weights(count, 2 * gates * size), draw.array([batch], "int32", 0, steps), weights(count, batch, size)]
    optional += [weights(count, batch, size), weights(count, 3 * size)] * (op == "LSTM")
    operands = [weights(steps, batch, features), weights(count, gates * size, features)]
    operands += [weights(count, gates * size, size), *(draw.choice([None, operand]) for operand in optional)]
    return Case(op, operands, attributes, 3 if op == "LSTM" else 2)


@family(23, 24, 25)
def attention(draw):
    batch, shared, group, queries, keys, past = draw.numbers(6, 1, 3)
    heads, size, flat = shared * group, 2 * draw.randint(1, 4), draw.flag()

    def operand(count, length, width=size):
        return draw.array([batch, length, count * width] if flat else [batch, count, length, width], low=-1, high=1)

    if draw.random() < 0.3:
        rotated = draw.choice([size, 2])
        ids = draw.choice([None, draw.array([batch, queries], "int64", 0, 8)])
        caches = [draw.array([batch, queries, rotated // 2] if ids is None else [9, rotated // 2]) for _ in range(2)]
        attributes = {"interleaved": draw.flag(), "rotary_embedding_dim": rotated, "num_heads": heads}
        return Case("RotaryEmbedding", [operand(heads, queries), *caches, ids], attributes)
    past *= draw.flag()
    # After a past, ONNX Runtime lets a lone query see every key, even when it is causal.
    attributes = {"is_causal": draw.flag() * (queries > 1 or keys == 1 or not past)}
    attributes |= draw.choice([{}, {"scale": 0.3}]) | draw.choice([{}, {"softcap": 0.5}])
    attributes |= {"q_num_heads": heads, "kv_num_heads": shared} if flat else {}
    if draw.opset >= 25:
        attributes["left_window_size"] = draw.randint(-1, 2)
        attributes |= {} if attributes["is_causal"] else {"right_window_size": draw.randint(-1, 2)}
    mask = draw.array([*draw.shrunk([batch, heads]), queries, past + keys], draw.choice(["float32", "bool"]))
    if mask.dtype != bool:
        mask[mask < -1] = -np.inf
    operands = [operand(heads, queries), operand(shared, keys), operand(shared, keys, 3), draw.choice([None, mask])]
    if past:
        operands += [draw.array([batch, shared, past, width]) for width in (size, 3)]
        attributes["qk_matmul_output_mode"] = draw.choice([0, 1, 3])
    elif draw.opset >= 24 and draw.flag():
        operands += [None, None, draw.array([batch], "int64", 0, keys)]
    return Case("Attention", operands, attributes, 4 if past else 1)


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
        spatial, attributes = window(draw)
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
    attributes = {"output_datatype": draw.choice([1, 11])}
    if draw.flag():
        op = draw.choice(["HannWindow", "HammingWindow", "BlackmanWindow"])
        return Case(op, [ints(draw.choice([2, 5, 400]))], attributes | {"periodic": draw.flag()})
    sizes = [draw.choice([1, 8, 80]), draw.choice([16, 255, 400]), draw.choice([16000, 22050])]
    edges = [np.array(edge, np.float32) for edge in (draw.choice([0, 20, 300]), draw.uniform(3000, 8000))]
    return Case("MelWeightMatrix", [*map(ints, sizes), *edges], attributes)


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


@family(24)
def cache_updates(draw):
    shape, dtype = draw.numbers(draw.randint(2, 4), 1, 5), draw.choice(NUMBERS)
    axis, mode = draw.randrange(1, len(shape)), draw.choice(["linear", "circular"])
    update = [draw.randint(0, dim) if index == axis else dim for index, dim in enumerate(shape)]
    starts = draw.array(shape[:1], "int64", 0, 9 if mode == "circular" else shape[axis] - update[axis])
    operands = [draw.array(shape, dtype), draw.array(update, dtype), draw.choice([None, starts, starts])]
    return Case("TensorScatter", operands, {"axis": axis - len(shape) * draw.flag(), "mode": mode}, exact=True)


def tiled_cases(draw):
    """Each is too large for one tile of its kernel."""
    window_options = {"strides": [2, 1], "pads": [1, 0, 1, 2], "dilations": [1, 2], "group": 2}
    return [
        Case("ConvTranspose", [draw.array([2, 4, 23, 29]), draw.array([4, 100, 3, 3])], window_options),
        Case(
            "ConvInteger", [draw.array(shape, "uint8") for shape in ([2, 200, 45, 31], [4, 100, 3, 3])], window_options
        ),
        Case("MatMulInteger", [draw.array(shape, "uint8") for shape in ([3, 101, 300], [300, 5])]),
        Case("MatMul", [draw.array(shape, "float64") for shape in ([3, 5], [5, 600])]),
    ]
