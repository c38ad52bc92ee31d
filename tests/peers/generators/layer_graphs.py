"""Seeded random chains of the layers that `run` specializes: images, in floats or quantized, and attention.

Only the channels are followed. Whether a graph runs at some size is left to the referee.
"""

import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

CHANNELS = (1, 3, 4, 8, 8, 16, 20)
IMAGE_SIZES = ((1, 6, 8), (2, 1, 1), (0, 4, 4), (3, 5, 3), (1, 1, 7), (1, 6, 8))
STEP = 2.0**-3
"""Scales are powers of two, so that sums of levels are exact in floats too."""


class Layers:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs = [], [], []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def add(self, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def input(self, name, dims, dtype=TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, dtype, dims))
        return name

    def constant(self, values, dtype=np.float32):
        """Now and then it is only the default of an input."""
        tensor = numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}")
        self.constants.append(tensor)
        return self.input(tensor.name, tensor.dims, tensor.data_type) if self.rng.random() < 0.03 else tensor.name

    def integers(self, *values):
        return self.constant(values, np.int64)

    def weights(self, *shape):
        return self.constant(self.numbers.integers(-4, 5, shape) * STEP)

    def model(self, outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(outputs)]
        graph = helper.make_graph(self.nodes, "layers", self.inputs, results, self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


class Images(Layers):
    """Each layer takes an image and its number of channels, and gives the same of its result."""

    is_quantized = False

    def quantize(self, x):
        if not self.is_quantized or self.rng.random() < 0.15:
            return x
        shape = self.pick((), (), (), (1,))
        scale = self.constant(np.full(shape, STEP * self.pick(0.5, 1, 1, 1, 2, -1)))
        dtype, zero = self.pick((np.uint8, 0), (np.uint8, 128), (np.uint8, 100), (np.int8, 0), (np.int8, -128))
        parameters = [scale, self.constant(np.full(shape, zero), dtype)][: self.pick(1, 2, 2, 2)]
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *parameters), *parameters)

    def filters(self, *shape):
        if not self.is_quantized:
            return self.weights(*shape)
        axis = self.pick(0, 0, 0, 1)
        parameters = self.pick((), (shape[axis],))
        dtype, middle = self.pick((np.int8, 0), (np.uint8, 120))
        levels = self.constant(self.numbers.integers(-4, 5, shape) + middle, dtype)
        scales = self.constant(STEP * self.numbers.choice([1, 0.5, -1], parameters))
        zeros = self.constant(self.numbers.integers(0, 2, parameters) + middle, dtype)
        return self.add("DequantizeLinear", levels, scales, zeros, axis=axis)

    def window(self, dilates):
        """It leaves no gaps, because runtimes pad those in different ways."""
        kernel = [self.pick(1, 2, 3, 3) for _ in range(2)]
        window = {"kernel_shape": kernel, "strides": [min(self.pick(1, 1, 2), size) for size in kernel]}
        if self.rng.random() < 0.2:
            return window | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        window["pads"] = [self.pick(0, size // 2, size // 2, size - 1) for size in kernel * 2]
        return window | {"dilations": [self.pick(1, 1, 1, 1 + dilates) for _ in kernel]}

    def conv(self, x, channels):
        groups = self.pick(1, 1, 1, channels, 2 - channels % 2)
        filters = groups * self.pick(*(CHANNELS if groups < 3 else (1, 1, 2)))
        op, window = self.pick("Conv", "Conv", "Conv", "ConvTranspose"), self.window(dilates=True)
        shape = (filters, channels // groups) if op == "Conv" else (channels, filters // groups)
        operands = [self.filters(*shape, *window["kernel_shape"]), self.weights(filters)][: self.pick(1, 2)]
        return self.add(op, x, *operands, group=groups, **window), filters

    def pool(self, x, channels):
        op = self.pick("MaxPool", "MaxPool", "AveragePool", "GlobalAveragePool")
        return self.add(op, x, **({} if op.startswith("Global") else self.window(dilates=False))), channels

    def activation(self, x, channels):
        if self.rng.random() < 0.3:
            return self.add("Clip", x, self.pick("", self.constant(-0.25)), self.constant(1.5)), channels
        return self.add(self.pick("Relu", "Relu", "Neg", "Abs", "Identity", "HardSwish"), x), channels

    def by_constant(self, x, channels):
        shape = self.pick((), (1,), (1, 1, 1), (1, 1, 1, 1), (channels, 1, 1), (1, channels, 1, 1), (8,), (6, 1))
        op = self.pick("Add", "Add", "Mul", "Mul", "Sub", "Max", "PRelu")
        operands = [x, self.quantize(self.weights(*shape))]
        return self.add(op, *operands[:: 1 if op == "PRelu" else self.pick(1, -1)]), channels

    def branch(self, x, channels):
        side = self.pick(x, x, self.add("GlobalAveragePool", x), self.add("ReduceMax", x, self.integers(0)))
        side = self.quantize(self.add("Conv", side, self.filters(channels, channels, 1, 1)))
        return self.add(self.pick("Add", "Add", "Mul"), *[x, side][:: self.pick(1, -1)]), channels

    def concat(self, x, channels):
        side = self.quantize(self.add("Conv", x, self.filters(channels, channels, 1, 1)))
        axis = self.pick(1, 1, -3, 0, 2, -1)
        return self.add("Concat", *[x, side][:: self.pick(1, -1)], axis=axis), channels * (2 if axis % 4 == 1 else 1)

    def norm(self, x, channels):
        vectors = [self.weights(channels) for _ in range(3)] + [self.constant(np.full(channels, 3.0))]
        if self.rng.random() < 0.6:
            return self.add("BatchNormalization", x, *vectors, epsilon=1.0), channels
        return self.add("InstanceNormalization", x, *vectors[:2], epsilon=1.0), channels

    def resize(self, x, channels):
        options = {
            "mode": self.pick("nearest", "nearest", "linear", "cubic"),
            "coordinate_transformation_mode": self.pick("half_pixel", "asymmetric", "align_corners"),
        }
        scales = self.constant([1, 1, self.pick(1, 2, 2), self.pick(1, 2, 4)])
        return self.add("Resize", x, "", scales, **options), channels

    def move(self, x, channels):
        match self.pick("Transpose", "Pad", "Slice", "Reshape", "ReduceSum", "ReduceMean"):
            case "Transpose":
                return self.add("Transpose", x, perm=self.pick([0, 1, 3, 2], [2, 1, 0, 3])), channels
            case "Pad":
                pads = self.integers(0, 0, 1, 0, 0, 0, self.pick(0, 1), self.pick(1, -1))
                return self.add("Pad", x, pads, mode=self.pick("constant", "edge")), channels
            case "Slice":
                cut = self.pick((1, 99, -1, 1), (0, 3, 2, 2), (-1, -99, 3, -1), (0, 1, 0, 1))
                return self.add("Slice", x, *map(self.integers, cut)), channels
            case "Reshape":
                return self.add("Reshape", self.add("Flatten", x), self.add("Shape", x)), channels
            case op:
                axes = self.pick((2, 3), (-1,), (0,), (1,), (3, 1))
                return self.add(op, x, self.integers(*axes)), 1 if 1 in axes else channels


def image_graph(seed):
    """A model and feeds for it. It is quantized for odd seeds."""
    b = Images(seed)
    b.is_quantized = seed % 2 == 1
    channels = b.pick(*CHANNELS)
    shapes = [(batch, channels, height, width) for batch, height, width in IMAGE_SIZES]
    b.rng.shuffle(shapes)
    layers = [b.conv, b.conv, b.pool, b.activation, b.by_constant, b.branch, b.concat, b.norm, b.resize, b.move]
    x = b.input("x", ["N", channels, "H", "W"])
    outputs = []
    for layer in [b.conv, *b.rng.choices(layers, k=b.rng.randint(1, 5))]:
        x = b.quantize(x)
        outputs += [x] * (x != "x" and b.rng.random() < 0.1)
        x, channels = layer(x, channels)
    feeds = [{"x": (b.numbers.integers(-8, 9, shape) * STEP).astype(np.float32)} for shape in shapes]
    return b.model([*outputs, b.quantize(x)]), feeds


def split_heads(b, name, length, heads, group_size):
    """From [B, length, heads * 4] to [B, heads * group_size, length, 4]."""
    x = b.add("Reshape", b.input(name, ["B", length, heads * 4]), b.integers(0, 0, heads, 4))
    x = b.add("Transpose", x, perm=[0, 2, 1, 3])
    if group_size == 1:
        return x
    if b.rng.random() < 0.3:
        return b.add("Tile", x, b.integers(1, group_size, 1, 1))
    axis = b.pick(1, 2, 2, 2)
    repeats = [group_size if i == axis else 1 for i in range(5)]
    x = b.add("Expand", b.add("Unsqueeze", x, b.integers(axis)), b.integers(*repeats))
    return b.add("Reshape", x, b.integers(0, heads * group_size, -1, 4))


def mask_scores(b, scores, name, rank):
    if b.rng.random() < 0.5:
        return b.add("Add", *[scores, b.input(name, [None] * rank)][:: b.pick(1, -1)])
    condition = b.add("Less", b.input(name, [None] * rank), b.constant(0.5))
    return b.add("Where", condition, *[scores, b.constant(b.pick(-np.inf, -1e9, -2, 0))][:: b.pick(1, -1)])


def attention_graph(seed):
    """A model and feeds for it, in which each dim that may broadcast sometimes does."""
    b = Layers(seed)
    key_heads, group_size = b.pick(1, 2), b.pick(1, 1, 2)
    heads = key_heads * group_size
    query = split_heads(b, "q", "S", heads, 1)
    key, value = (split_heads(b, name, "T", key_heads, group_size) for name in "kv")
    query = b.pick(query, b.add("Mul", query, b.constant(b.pick(0.5, -2))))
    scores = b.add("MatMul", query, b.add("Transpose", key, perm=[0, 1, 3, 2]))
    scores = b.pick(scores, b.add("Div", scores, b.constant(b.pick(2, -2, [[2]]))))
    scores = b.pick(scores, scores, b.add("Mul", b.add("Tanh", scores), b.constant(b.pick(3, -3))))
    mask_ranks = {f"m{i}": b.pick(0, 1, 2, 3, 4, 4, 4) for i in range(b.pick(0, 1, 1, 2))}
    for name, rank in mask_ranks.items():
        scores = mask_scores(b, scores, name, rank)
    weights = b.add("Softmax", scores, axis=b.pick(-1, -1, 3, 3, 2))
    weights = b.pick(weights, b.add("Where", b.add("IsNaN", weights), b.constant(0), weights))
    y = b.add("MatMul", weights, value)
    outputs = [b.pick(y, b.add("Transpose", y, perm=b.pick([0, 2, 1, 3], [2, 0, 1, 3], [0, 1, 3, 2])))]

    def draw(dims, rest=()):
        shape = [b.pick(size, size, size, size, 1) for size in dims]
        return b.numbers.uniform(-1, 1, (*shape, *rest)).astype(np.float32)

    feeds = []
    for batch, queries, keys in b.rng.sample([(2, 5, 7), (1, 1, 19), (3, 18, 3), (0, 2, 2), (2, 0, 3), (2, 3, 0)], 6):
        feed = {"q": draw((batch, queries), [heads * 4])}
        feed |= {name: draw((batch, keys), [key_heads * 4]) for name in "kv"}
        feeds.append(
            feed | {name: draw((batch, heads, queries, keys)[4 - rank :]) for name, rank in mask_ranks.items()}
        )
    return b.model(outputs), feeds
