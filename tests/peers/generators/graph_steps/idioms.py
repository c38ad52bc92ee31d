"""Steps that exporters spell out in several nodes, and their near misses."""

import math
from collections.abc import Callable

import numpy as np
from graph_builder import BOOL, INT64_MAX, Builder, Tensor, is_dynamic


def hard_swish(b: Builder, x: Tensor) -> Tensor:
    def sixth(name: str) -> str:
        if b.chance(0.5):
            return b.add("Div", name, b.number(b.rng.choice((6, 6, 6, 5))))
        return b.either_order("Mul", name, b.number(1 / 6))

    shifted = b.either_order("Add", x.name, b.number(b.rng.choice((3, 3, 3, 2))))
    gate = b.add("Clip", shifted, b.number(0), b.number(6))
    other = x.name if b.chance(0.8) else b.add("Neg", x.name)
    name = sixth(b.either_order("Mul", other, gate)) if b.chance(0.5) else b.either_order("Mul", other, sixth(gate))
    return b.tensor(name, x.shape)


def bounds_and_scales(b: Builder, x: Tensor) -> Tensor:
    row = [size for size in x.shape[-1:] if not is_dynamic(size)]
    name, op = x.name, b.rng.choice(("Min", "Max", "Mul", "Clip"))
    for _ in range(2):
        if op != "Clip":
            name = b.either_order(op, name, b.weights(*row * b.chance(0.7)))
        elif b.chance(0.3):
            name = b.add("Relu", name)
        else:
            name = b.add(op, name, *b.rng.choice(([], [""])), b.weights())
    return b.tensor(name, x.shape)


def between_transposes(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank < 2:
        return None
    perm = b.rng.sample(range(x.rank), x.rank)
    name, shape = b.add("Transpose", x.name, perm=perm), [x.shape[p] for p in perm]
    op = b.rng.choice(("Softmax", "LogSoftmax", "Resize", "ReduceSum", "ReduceMax", "ReduceMean"))
    if op == "Resize":
        scales = [1 if is_dynamic(size) else b.rng.choice((1, 1, 2, 1.5)) for size in shape]
        shape = [int(size * scale) for size, scale in zip(shape, scales, strict=True)]
        name = b.add(op, name, b.constant([], np.float32), b.constant(scales, np.float32))
    elif op.startswith("Reduce"):
        axes, keeps = b.rng.sample(range(x.rank), b.rng.choice((1, 1, 2))), b.chance(0.5)
        name = b.with_axes(op, name, axes, since=13 if op == "ReduceSum" else 18, keepdims=int(keeps))
        shape = [1 if axis in axes else size for axis, size in enumerate(shape) if keeps or axis not in axes]
    else:
        name = b.add(op, name, axis=b.either_end(b.rng.randrange(x.rank), x.rank))
    if len(shape) < x.rank or b.chance(0.2):
        return b.tensor(name, shape)
    back = np.argsort(perm).tolist()
    return b.tensor(b.add("Transpose", name, perm=back), [shape[p] for p in back])


def idle_reduction(b: Builder, x: Tensor) -> Tensor | None:
    if b.opset < 18:
        return None
    op = b.rng.choice(("ReduceSum", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd"))
    return b.tensor(b.add(op, x.name, *[b.constant([])] * b.chance(0.7), noop_with_empty_axes=1), x.shape)


def batched_product(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank < 3:
        return None
    *batch, rows, _ = x.shape
    flipped = b.add("Transpose", b.add("Tanh", x.name), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    operands, shape = [x.name, flipped], (*batch, rows, rows)
    if b.chance(0.3):
        return b.tensor(b.add("MatMul", *(b.add("Mul", name, b.weights()) for name in operands)), shape)
    if b.chance(0.4):
        axes = [b.rng.randint(0, len(batch))]
        name = b.add("MatMul", *(b.with_axes("Unsqueeze", name, axes) for name in operands))
        return b.tensor(b.with_axes("Squeeze", name, axes), shape)
    left = b.add("Reshape", x.name, b.compute_shape([math.prod(batch), *x.shape[-2:]]))
    right = b.add("Reshape", flipped, b.compute_shape([math.prod(batch), *x.shape[:-3:-1]]))
    return b.tensor(b.add("Reshape", b.add("MatMul", left, right), b.compute_shape(shape)), shape)


def shifted_conv(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank not in (3, 4) or is_dynamic(x.shape[1]):
        return None
    ones = [1] * (x.rank - 2)
    group = b.rng.choice([g for g in (1, 2, 3) if x.shape[1] % g == 0])
    name = b.add(b.rng.choice(("Add", "Sub")), x.name, b.weights(b.rng.choice((1, x.shape[1])), *ones))
    pad = int(b.chance(0.2))
    weights = b.weights(2 * group, x.shape[1] // group, *[1 + 2 * pad] * len(ones))
    name = b.add(
        "Conv", name, weights, *[b.weights(2 * group)] * b.chance(0.5), group=group, pads=[pad] * 2 * len(ones)
    )
    return b.tensor(name, (x.shape[0], 2 * group, *x.shape[2:]))


def padded_max_pool(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank not in (3, 4):
        return None
    pads = b.constant([0, 0, *[1] * (x.rank - 2)] * 2)
    name = b.add(
        "Pad", b.add(b.rng.choice(("Relu", "Abs", "Neg")), x.name), pads, b.number(b.rng.choice((0, -np.inf, 1)))
    )
    return b.tensor(b.add("MaxPool", name, kernel_shape=[3] * (x.rank - 2)), x.shape)


def normalization(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank < 3:
        return None
    axes = list(range(2, x.rank)) if b.chance(0.6) else [-1]
    centred = b.add("Sub", x.name, b.with_axes("ReduceMean", x.name, axes, since=18))
    variance = b.with_axes("ReduceMean", b.add("Mul", centred, centred), axes, since=18)
    name = b.add("Div", centred, b.add("Sqrt", b.add("Add", variance, b.number(0.1))))
    if b.chance(0.5):
        scale = b.with_axes("ReduceMax", x.name, list(range(x.rank - 1)), since=18, keepdims=0)
        name = b.either_order("Mul", name, scale)
    elif not is_dynamic(x.shape[1]):
        name = b.add("Mul", name, b.weights(x.shape[1], *[1] * (x.rank - 2)))
    return b.tensor(name, x.shape)


def one_trip(b: Builder, x: Tensor) -> Tensor | None:
    if b.depth > 0:
        return None
    inputs = b.loop_inputs()
    trip, go, state = (info.name for info in inputs)

    def build() -> list[str]:
        carried = b.add("Add", state, b.add("Cast", trip, to=b.float_type))
        return [b.add("Not", go), carried, b.add("Tanh", x.name)]

    body = b.body(build, inputs, [BOOL, b.float_type, b.float_type])
    condition = b.constant(True, bool) if b.chance(0.7) else ""
    last, stack = b.add_many("Loop", [b.constant(1), condition, x.name], 2, body=body)
    return b.tensor(b.add("Add", last, stack), (1, *x.shape)) if b.chance(0.5) else b.tensor(last, x.shape)


def parts(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    axis = b.rng.randrange(x.rank)
    if b.chance(0.5):
        picks = [b.add("Gather", x.name, b.constant(indices), axis=axis) for indices in ([0], [-1, 0])]
        return b.tensor(b.add("Concat", *picks, axis=axis), (*x.shape[:axis], 3, *x.shape[axis + 1 :]))
    sizes = b.add("Concat", b.constant([1]), b.add("Sub", b.read_dim(x, axis), b.constant([1])), axis=0)
    sequence = b.add("SplitToSequence", x.name, sizes, axis=axis)
    items = [b.add("SequenceAt", sequence, b.constant(position)) for position in (-1, 0)]
    return b.tensor(b.add("Concat", *items, axis=axis), x.shape)


def mask(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank < 2 or b.opset < 12:
        return None
    rows = b.add("Range", b.constant(0), b.add("Gather", b.add("Shape", x.name), b.constant(-2)), b.constant(1))
    counted = b.add("GreaterOrEqual", b.with_axes("Unsqueeze", rows, [1]), b.constant(b.rng.choice((0, 0, 0, 1))))
    visible = b.add("Less", x.name, b.number(6e4)) if b.chance(0.5) else b.constant([b.chance(0.5)], bool)
    return b.tensor(b.add("Where", b.either_order("And", counted, visible), x.name, b.number(-2)), x.shape)


def into_heads(b: Builder, x: Tensor) -> Tensor | None:
    """A tensor of rank 4 with rows of 4."""
    if b.opset >= 23 and b.chance(0.5):
        largest = b.add("Tanh", b.add("ReduceMax", x.name, keepdims=0))
        return b.tensor(b.add("Mul", largest, b.weights(2, 2, 3, 4)), (2, 2, 3, 4))
    if b.opset < 23 or not 1 <= x.rank <= 4 or is_dynamic(x.shape[-1]):
        return None
    name = b.add("MatMul", x.name, b.weights(x.shape[-1], 4))
    if x.rank < 4:
        name = b.with_axes("Unsqueeze", name, list(range(4 - x.rank)))
    return b.tensor(name, (*[1] * (4 - x.rank), *x.shape[:-1], 4))


def rotary(b: Builder, source: Tensor) -> Tensor | None:
    if not (x := into_heads(b, source)):
        return None
    first, second = (
        b.add("Slice", x.name, b.constant([start]), b.constant([end]), b.constant([-1]))
        for start, end in ((0, 2), (2, INT64_MAX))
    )
    shared = b.with_axes("ReduceSum", first, [0]) if b.chance(0.5) else first
    angles = b.with_axes("ReduceSum", shared, [1], keepdims=0)
    both = b.add("Concat", angles, angles, axis=-1)
    cosines, sines = (b.with_axes("Unsqueeze", b.add(wave, both), [1]) for wave in ("Cos", "Sin"))
    if b.chance(0.15):
        first, second = second, first
    rotated = b.add("Concat", b.add("Neg", second), first, axis=-1)
    terms = b.either_order("Mul", x.name, cosines), b.either_order("Mul", rotated, sines)
    return b.tensor(b.either_order("Add", *terms), x.shape)


def attention(b: Builder, source: Tensor) -> Tensor | None:
    if not (x := into_heads(b, source)):
        return None
    scores = b.add("MatMul", x.name, b.add("Transpose", b.add("Tanh", x.name), perm=[0, 1, 3, 2]))
    scores = b.add("Div", scores, b.number(b.rng.choice((2, 3, -2))))
    length = x.shape[2]
    if not is_dynamic(length) and b.chance(0.5):
        hidden = b.rng.choice((-2, -np.inf, np.finfo(b.dtype).min))
        scores = b.add("Add", scores, b.number(np.triu(np.full((length, length), hidden), b.rng.randint(0, 1))))
    return b.tensor(b.add("MatMul", b.add("Softmax", scores), x.name), x.shape)


IDIOMS: list[Callable[[Builder, Tensor], Tensor | None]] = [
    hard_swish, bounds_and_scales, between_transposes, between_transposes, idle_reduction, batched_product,
    shifted_conv, padded_max_pool, normalization, one_trip, parts, mask,
]  # fmt: skip


def any_idiom(b: Builder, x: Tensor) -> Tensor | None:
    return b.rng.choice((rotary, attention) if b.opset >= 23 and b.chance(0.7) else IDIOMS)(b, x)
