"""Seeded random ONNX graphs of views, shape arithmetic and the operators that refold's rules match.

Each step is valid at one choice of sizes. Whether a graph runs at other sizes is left to the referee.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from graph_builder import BOOL, DYNAMIC, INT32, INT64, Builder, Tensor, is_dynamic
from idioms import any_idiom
from onnx import TensorProto, helper, numpy_helper

Step = Callable[[Builder, Tensor], Tensor | None]
INT64_MAX = 2**63 - 1
HIGHEST_RANK = 5
MOST_ELEMENTS = 6000


def draw_shape(b: Builder, count: int) -> list[int]:
    shape = [1] * b.rng.randint(1, 4)
    for prime in range(2, count + 1):
        while count % prime == 0:
            shape[b.rng.randrange(len(shape))] *= prime
            count //= prime
    return shape


def reshape_to(b: Builder, x: Tensor, shape: list[int] | tuple[int, ...]) -> Tensor:
    entries = list(shape)
    literal = b.opset >= 14 and b.chance(0.3)
    for i, size in enumerate(shape):
        if not literal and i < x.rank and x.shape[i] == size and b.chance(0.6 if is_dynamic(size) else 0.2):
            entries[i] = 0
    dynamic = [i for i, entry in enumerate(entries) if is_dynamic(entry)]
    if entries and b.chance(0.5):
        entries[b.rng.choice(dynamic or range(len(entries)))] = -1
    computed = any(map(is_dynamic, entries)) or b.chance(0.2)
    target = b.compute_shape(entries) if computed else b.constant(entries)
    return b.tensor(b.add("Reshape", x.name, target, **({"allowzero": 1} if literal else {})), shape)


def reshape(b: Builder, x: Tensor) -> Tensor:
    earlier = [t.shape for t in b.tensors if t.count == x.count]
    return reshape_to(b, x, b.rng.choice(earlier) if b.chance(0.4) else draw_shape(b, x.count))


def regroup(b: Builder, x: Tensor) -> Tensor | None:
    """Splits one axis or merges two, as models do."""
    if x.rank == 0:
        return None
    axis = b.rng.randrange(x.rank)
    if axis + 1 < x.rank and b.chance(0.5):
        return reshape_to(b, x, (*x.shape[:axis], x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]))
    part = b.rng.choice([d for d in range(1, x.shape[axis] + 1) if x.shape[axis] % d == 0])
    return reshape_to(b, x, (*x.shape[:axis], part, x.shape[axis] // part, *x.shape[axis + 1 :]))


def unsqueeze(b: Builder, x: Tensor) -> Tensor:
    rank = x.rank + b.rng.choice((1, 1, 2))
    axes = b.rng.sample(range(rank), rank - x.rank)
    sizes = iter(x.shape)
    shape = [1 if i in axes else next(sizes) for i in range(rank)]
    return b.tensor(b.with_axes("Unsqueeze", x.name, [b.either_end(a, rank) for a in axes]), shape)


def squeeze(b: Builder, x: Tensor) -> Tensor | None:
    units = [i for i, size in enumerate(x.shape) if size == 1]
    if b.chance(0.1):
        return b.tensor(b.add("Squeeze", x.name), [size for size in x.shape if size != 1])
    if not units:
        return None
    axes = b.rng.sample(units, b.rng.randint(1, len(units)))
    shape = [size for i, size in enumerate(x.shape) if i not in axes]
    return b.tensor(b.with_axes("Squeeze", x.name, [b.either_end(a, x.rank) for a in axes]), shape)


def flatten(b: Builder, x: Tensor) -> Tensor | None:
    axis = b.rng.randint(0, x.rank)
    shape = (math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
    return b.tensor(b.add("Flatten", x.name, axis=axis), shape) if x.rank else None


def transpose(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank < 2:
        return None
    if b.chance(0.1):
        return b.tensor(b.add("Transpose", x.name), x.shape[::-1])
    perm = b.rng.sample(range(x.rank), x.rank)
    return b.tensor(b.add("Transpose", x.name, perm=perm), [x.shape[p] for p in perm])


def unary(b: Builder, x: Tensor) -> Tensor:
    op = b.rng.choice(("Relu", "Relu", "Neg", "Neg", "Tanh", "Abs", "Identity", "Sigmoid", "Cast", "Casts", "Clip"))
    if op == "Casts":
        wide = b.add("Cast", x.name, to=TensorProto.DOUBLE)
        like = b.opset >= 15 and b.chance(0.3)
        return b.tensor(b.add("CastLike", wide, x.name) if like else b.add("Cast", wide, to=b.float_type), x.shape)
    if op == "Clip":
        return b.tensor(b.add(op, x.name, b.number(-0.5), b.number(0.75)), x.shape)
    return b.tensor(b.add(op, x.name, **({"to": b.float_type} if op == "Cast" else {})), x.shape)


def broadcast_partner(b: Builder, x: Tensor) -> Tensor:
    def fits(t: Tensor) -> bool:
        return all(p == q or 1 in (p, q) for p, q in zip(reversed(t.shape), reversed(x.shape), strict=False))

    if b.chance(0.4):
        return b.rng.choice([t for t in b.tensors if fits(t)])
    if b.chance(0.2):
        return Tensor(b.fill(b.add("Shape", x.name), b.rng.choice((0, 1, 2))), x.shape)
    shape = tuple(1 if is_dynamic(size) or b.chance(0.5) else size for size in x.shape[b.rng.randint(0, x.rank) :])
    shape = (1,) * b.chance(0.1) + shape
    if b.chance(0.3):
        return Tensor(b.number(np.full(shape, b.rng.choice((0, 1, 1, 2)))), shape)
    return Tensor(b.weights(*shape), shape)


def binary(b: Builder, x: Tensor) -> Tensor:
    other = broadcast_partner(b, x)
    shape = np.broadcast_shapes(x.shape, other.shape)
    operands = b.rng.sample([x.name, other.name], 2)
    op = b.rng.choice(("Add", "Add", "Mul", "Mul", "Sub", "Max", "Where", "Div"))
    if op == "Div":
        return b.tensor(b.add(op, x.name, b.number(b.rng.choice((1, 2, -0.5)))), x.shape)
    if op != "Where":
        return b.tensor(b.add(op, *operands), shape)
    # A comparison that rounding cannot flip.
    condition = b.add("Less", x.name, b.number(b.rng.choice((-6e4, 6e4))))
    if b.chance(0.3):
        condition = b.add("And", condition, b.constant(True, bool))
    if b.chance(0.4):
        condition = b.add("Not", condition)
    return b.tensor(b.add(op, condition, *operands), shape)


def sandwich(b: Builder, x: Tensor) -> Tensor | None:
    """One step between a view or a Transpose and another."""
    y: Tensor | None = x
    for choices in ((unsqueeze, regroup, transpose), (slice_, pad, gather, concat), (squeeze, regroup, transpose)):
        y = y and b.rng.choice(choices)(b, y)
    return y


def in_parallel(b: Builder, x: Tensor) -> Tensor | None:
    """Takes the same step on two tensors of one shape, or on a fill, and combines the results."""
    step = b.rng.choice((transpose, unsqueeze, flatten, regroup))
    twin = Tensor(b.add("Tanh", x.name) if b.chance(0.6) else b.fill(b.add("Shape", x.name), 0), x.shape)
    state = b.rng.getstate()
    first = step(b, x)
    b.rng.setstate(state)
    second = step(b, twin)
    if not first or not second or first.shape != second.shape:
        return None
    if first.rank and b.chance(0.4):
        return b.tensor(b.add("Concat", first.name, second.name, axis=0), (2 * first.shape[0], *first.shape[1:]))
    return b.tensor(b.add("Sub", first.name, second.name), first.shape)


def expand(b: Builder, x: Tensor) -> Tensor:
    shape = [b.rng.choice((1, 2, 5)) if size == 1 else size for size in (1,) * b.chance(0.3) + x.shape]
    own = (1,) * (len(shape) - x.rank) + x.shape
    if b.chance(0.15) and x.rank:
        repeats = [b.rng.choice((1, 1, 1, 2)) for _ in x.shape]
        return b.tensor(b.add("Tile", x.name, b.constant(repeats)), np.multiply(x.shape, repeats).tolist())
    guarded = b.chance(0.4) and bool(shape)
    asked = b.compute_shape(
        [(-1 if guarded else 1) if s == o and b.chance(0.4) else s for s, o in zip(shape, own, strict=True)]
    )
    if guarded:
        one = numpy_helper.from_array(np.array([1], np.int64))
        ones = b.add("ConstantOfShape", b.add("Shape", asked), value=one)
        asked = b.add("Where", b.add("Equal", asked, b.add("Mul", ones, b.constant(-1))), ones, asked)
    return b.tensor(b.add("Expand", x.name, asked), shape)


def slice_axis(b: Builder, x: Tensor, axis: int, start: int, end: int, step: int = 1) -> Tensor | None:
    size = len(range(x.shape[axis])[start:end:step])
    if size == 0 or (step < 0 and start < -x.shape[axis]):
        return None
    ends = b.compute_dim(end) if 0 < end <= x.shape[axis] and b.chance(0.4) else b.constant([end])
    steps = [b.constant([step])] if step != 1 or b.chance(0.3) else []
    name = b.add("Slice", x.name, b.constant([start]), ends, b.constant([b.either_end(axis, x.rank)]), *steps)
    return b.tensor(name, (*x.shape[:axis], size, *x.shape[axis + 1 :]))


def slice_(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    axis = b.rng.randrange(x.rank)
    size = x.shape[axis]
    start = b.rng.choice((0, 0, 1, -1, -2, -9, size // 2))
    end = b.rng.choice((size, INT64_MAX, INT64_MAX, start + 1, -1, 2, 4))
    step = b.rng.choice((1, 1, 1, 1, 2, -1))
    return slice_axis(b, x, axis, *((-1, -INT64_MAX, step) if step < 0 else (start, end, step)))


def gather(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    axis = b.rng.randrange(x.rank)
    size = min(x.shape[axis], 4)
    indices = np.array(b.rng.choice((0, -1, size - 1, [0], [size - 1, 0], list(range(size)))))
    spelled = b.constant(indices)
    if indices.shape == (1,) and x.shape[axis] > 1:
        spelled = b.add("Sub", b.read_dim(x, axis), b.constant([b.rng.choice((1, 2))]))
    name = b.add("Gather", x.name, spelled, axis=b.either_end(axis, x.rank))
    return b.tensor(name, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def take_apart(b: Builder, x: Tensor) -> Tensor | None:
    """Cuts a fixed axis into parts, by any of the means, and combines them again."""
    axes = [i for i, size in enumerate(x.shape) if size in (2, 3, 4)]
    if not axes:
        return None
    axis = b.rng.choice(axes)
    sizes = [1] * x.shape[axis] if b.chance(0.6) else [1, x.shape[axis] - 1]
    means = b.rng.randrange(4)
    if means == 0:
        cuts = np.cumsum([0, *sizes]).tolist()
        parts = [
            b.add("Slice", x.name, *(b.constant([n]) for n in (cuts[i], cuts[i + 1], axis))) for i in range(len(sizes))
        ]
    elif means == 1:
        sequence = b.add("SplitToSequence", x.name, b.constant(sizes), axis=axis)
        parts = [b.add("SequenceAt", sequence, b.constant(b.either_end(i, len(sizes)))) for i in range(len(sizes))]
    elif b.opset < 13:
        parts = b.add_many("Split", [x.name], len(sizes), axis=axis, split=sizes)
    else:
        parts = b.add_many("Split", [x.name, b.constant(sizes)], len(sizes), axis=b.either_end(axis, x.rank))
    if max(sizes) == 1 and b.chance(0.6):
        first, *rest = (b.with_axes("Squeeze", part, [axis]) for part in parts)
        for part in rest:
            first = b.add("Sub", first, part)
        return b.tensor(first, x.shape[:axis] + x.shape[axis + 1 :])
    return b.tensor(b.add("Concat", *(parts if b.chance(0.5) else parts[::-1]), axis=axis), x.shape)


def concat(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    axis = b.rng.randrange(x.rank)
    rest = x.shape[:axis] + x.shape[axis + 1 :]
    partners = [t for t in b.tensors if t.rank == x.rank and t.shape[:axis] + t.shape[axis + 1 :] == rest]
    parts = [x, *b.rng.choices(partners, k=b.rng.choice((0, 1, 1, 2)))]
    shape = (*x.shape[:axis], sum(t.shape[axis] for t in parts), *x.shape[axis + 1 :])
    y = b.tensor(b.add("Concat", *(t.name for t in parts), axis=b.either_end(axis, x.rank)), shape)
    return slice_axis(b, y, axis, 0, x.shape[axis]) if b.chance(0.2) else y


def reduce(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    op = b.rng.choice(("ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"))
    axes = b.rng.sample(range(x.rank), b.rng.randint(1, min(2, x.rank)))
    keep = b.chance(0.5)
    spelled = [b.either_end(a, x.rank) for a in axes]
    name = b.with_axes(op, x.name, spelled, since=13 if op == "ReduceSum" else 18, keepdims=int(keep))
    return b.tensor(name, [1 if i in axes else size for i, size in enumerate(x.shape) if keep or i not in axes])


def normalize(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    if b.opset >= 17 and not is_dynamic(x.shape[-1]) and b.chance(0.4):
        scale, bias = b.weights(x.shape[-1]), b.weights(x.shape[-1])
        return b.tensor(
            b.add("LayerNormalization", x.name, scale, bias, axis=b.either_end(x.rank - 1, x.rank), epsilon=0.1),
            x.shape,
        )
    return b.tensor(b.add("Softmax", x.name, axis=b.either_end(b.rng.randrange(x.rank), x.rank)), x.shape)


def spell_out(b: Builder, x: Tensor) -> Tensor | None:
    """Short idioms of exporters."""

    def row_mean(name: str) -> str:
        return b.with_axes("ReduceMean", name, [-1], since=18)

    idiom = b.rng.randrange(6)
    if idiom == 0:
        gate = b.add("Add", b.add("Erf", b.add("Div", x.name, b.number(math.sqrt(2)))), b.number(1))
        first, second, third = b.rng.sample([x.name, gate, b.number(0.5)], 3)
        name = b.add("Mul", b.add("Mul", first, second), third)
    elif idiom == 1:
        name = b.add(b.rng.choice(("Mul", "Div")), b.add("Mul", x.name, b.number(3)), b.number(b.rng.choice((3, -2))))
    elif idiom == 2:
        bounded = b.add(b.rng.choice(("Min", "Max")), x.name, b.number(b.rng.choice((-0.5, 0.5))))
        name = b.add("Relu", bounded) if b.chance(0.5) else b.add("Min", b.number(0.25), bounded)
    elif x.rank == 0:
        return None
    elif idiom == 3:
        centred = b.add("Sub", x.name, row_mean(x.name)) if b.chance(0.7) else x.name
        name = b.add(
            "Div", centred, b.add("Sqrt", b.add("Add", row_mean(b.add("Pow", centred, b.number(2))), b.number(0.1)))
        )
    elif idiom == 4:
        zeros = b.fill(b.add("Shape", x.name), 0)
        name = b.add("Concat", x.name, b.add(b.rng.choice(("Cos", "Neg")), zeros), axis=0)
        return b.tensor(name, (2 * x.shape[0], *x.shape[1:]))
    else:
        rows = b.add("Gather", b.add("Shape", x.name), b.constant(0))
        indices = b.with_axes("Unsqueeze", b.add("Range", b.constant(0), rows, b.constant(1)), [-1])
        name = b.add("ScatterND", x.name, indices, b.add("Tanh", x.name))
    return b.tensor(name, x.shape)


def product(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 2 and b.chance(0.3):
        x = b.tensor(b.add("Transpose", x.name), x.shape[::-1])
    if x.rank < 2 or is_dynamic(x.shape[-1]):
        return None
    inner, columns = x.shape[-1], b.rng.choice((1, 2, 3, 4))
    shape = (*x.shape[:-1], columns)
    if b.chance(0.5):
        name = b.add("MatMul", x.name, b.weights(inner, columns))
        return b.tensor(b.add("Add", name, b.weights(columns)) if b.chance(0.5) else name, shape)
    rows = x if x.rank == 2 else reshape_to(b, x, (x.count // inner, inner))
    flipped = b.chance(0.5)
    weights = b.weights(columns, inner) if flipped else b.weights(inner, columns)
    factors = {"alpha": 2.0, "beta": 0.5} if b.chance(0.15) else {}
    name = b.add("Gemm", rows.name, weights, *[b.weights(columns)] * b.chance(0.8), transB=int(flipped), **factors)
    y = b.tensor(name, (rows.shape[0], columns))
    return y if x.rank == 2 else reshape_to(b, y, shape)


def convolve(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank not in (3, 4) or is_dynamic(x.shape[1]):
        return None
    spatial, name = x.rank - 2, x.name
    group = b.rng.choice([g for g in (1, 1, 2, 3) if x.shape[1] % g == 0])
    channels = group * b.rng.choice((1, 2))
    bias = [b.weights(channels)] * b.chance(0.5)
    if b.chance(0.2):
        name = b.add("Mul", name, b.weights(b.rng.choice((1, x.shape[1])), *[1] * spatial))
    if b.chance(0.15):
        name = b.add("Pad", name, b.constant([0, 0, *[1] * spatial] * 2))
        return b.tensor(b.add("AveragePool", name, kernel_shape=[3] * spatial), x.shape)
    if b.chance(0.25):
        name = b.add(
            "ConvTranspose", name, b.weights(x.shape[1], channels // group, *[1] * spatial), *bias, group=group
        )
    else:
        pads = [1] * 2 * spatial
        if b.chance(0.5):
            fill = [b.number(b.rng.choice((0, 0, 1)))] * b.chance(0.4)
            name, pads = b.add("Pad", name, b.constant([0, 0, *[1] * spatial] * 2), *fill), [0] * 2 * spatial
        name = b.add(
            "Conv", name, b.weights(channels, x.shape[1] // group, *[3] * spatial), *bias, group=group, pads=pads
        )
    if b.chance(0.4):
        name = b.add("BatchNormalization", name, *(b.weights(channels) for _ in range(3)), b.weights(channels, low=0.3))
    return b.tensor(name, (x.shape[0], channels, *x.shape[2:]))


def rescale(b: Builder, x: Tensor) -> Tensor:
    """Arithmetic with constants that cancels or merges, though not to the last bit."""
    name = x.name
    factor = b.rng.choice((3, 10, 0.1, 0.3, 7))
    for op in b.rng.choice((("Mul", "Div"), ("Div", "Mul"), ("Mul", "Mul"), ("Add", "Sub"), ("Add", "Add"), ("Div",))):
        name = b.add(op, name, b.number(factor if b.chance(0.7) else 1 / factor))
    return b.tensor(name, x.shape)


def logarithm(b: Builder, x: Tensor) -> Tensor:
    """To a base whose powers are among the inputs, as in relative position buckets."""
    positive = b.add("Add", b.add("Abs", x.name), b.number(1))
    return b.tensor(b.add("Div", b.add("Log", positive), b.add("Log", b.number(b.rng.choice((2, 3))))), x.shape)


def jump(b: Builder, x: Tensor) -> Tensor | None:
    """An operator that turns a last bit into a whole step, behind arithmetic that a rule would round differently."""
    y = b.rng.choice((rescale, rescale, rescale, logarithm, spell_out, product, convolve, reduce, binary))(b, x)
    if y and b.chance(0.4):
        y = b.rng.choice((rescale, unsqueeze, transpose, unary, binary))(b, y)
    if not y:
        return None
    op = b.rng.choice(("Floor", "Ceil", "Round", "Sign", "Cast", "Greater", "Less", "Equal", "ArgMax"))
    if op in ("Floor", "Ceil", "Round", "Sign"):
        return b.tensor(b.add(op, y.name), y.shape)
    shape = y.shape
    if op == "Cast":
        whole = b.add(op, y.name, to=b.rng.choice((INT32, INT64)))
    elif op == "ArgMax" and y.rank:
        axis = b.rng.randrange(y.rank)
        whole, shape = b.add(op, y.name, axis=axis), (*shape[:axis], 1, *shape[axis + 1 :])
    else:
        bound = x.name if x.shape == y.shape and b.chance(0.4) else b.number(b.rng.choice((0, 0.3, 0.5, 1)))
        whole = b.add("Equal" if op == "ArgMax" else op, y.name, bound)
    return b.tensor(b.add("Cast", whole, to=b.float_type), shape)


def compare_dims(b: Builder, x: Tensor) -> Tensor | None:
    """Makes the elements depend on two dims that are equal as drawn, and may share a name."""
    if x.rank == 0:
        return None
    axis = b.rng.randrange(x.rank)
    sizes = b.add(b.rng.choice(("Sub", "Equal", "Max")), b.read_dim(x, axis), b.compute_dim(x.shape[axis]))
    return b.tensor(b.add("Add", x.name, b.add("Cast", sizes, to=b.float_type)), x.shape)


def pad(b: Builder, x: Tensor) -> Tensor | None:
    amounts = [int(b.chance(0.15)) for _ in range(2 * x.rank)]
    shape = [size + amounts[i] + amounts[i + x.rank] for i, size in enumerate(x.shape)]
    return b.tensor(b.add("Pad", x.name, b.constant(amounts)), shape) if x.rank else None


def recur(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank != 3 or is_dynamic(x.shape[2]):
        return None
    shape = b.add("Concat", b.constant([1]), b.read_dim(x, 1), b.constant([2]), axis=0)
    state = b.fill(shape, b.rng.choice((0, 0, 1)))
    name = b.add("RNN", x.name, b.weights(1, 2, x.shape[2]), b.weights(1, 2, 2), "", "", state, hidden_size=2)
    return b.tensor(name, (x.shape[0], 1, x.shape[1], 2))


def body(
    b: Builder, build: Callable[[], list[str]], inputs: list[onnx.ValueInfoProto], types: list[int]
) -> onnx.GraphProto:
    outer_nodes, outer_tensors = b.nodes, b.tensors
    b.nodes, b.tensors, b.depth = [], list(outer_tensors), b.depth + 1
    outputs = [helper.make_tensor_value_info(name, dtype, None) for name, dtype in zip(build(), types, strict=True)]
    graph = helper.make_graph(b.nodes, b.fresh(), inputs, outputs)
    b.nodes, b.tensors, b.depth = outer_nodes, outer_tensors, b.depth - 1
    return graph


def detour(b: Builder, x: Tensor) -> str:
    """A few steps that end in the shape of x."""
    y = x
    for _ in range(b.rng.randint(0, 3)):
        y = b.rng.choice((unary, unsqueeze, squeeze, flatten, transpose, regroup))(b, y) or y
    if y.shape == x.shape:
        return b.add("Identity", y.name)
    return b.add("Reshape", y.name, b.add("Shape", x.name))


def branch(b: Builder, x: Tensor) -> Tensor | None:
    if b.depth > 1 or x.rank == 0:
        return None
    axis = b.rng.randrange(x.rank)
    if x.rank > 1 and b.chance(0.3):
        # A guarded squeeze whose result must keep its rank.
        condition = b.add("Equal", b.read_dim(x, axis), b.constant([1]))
        squeezed = body(b, lambda: [b.with_axes("Squeeze", x.name, [axis])], [], [b.float_type])
        y = b.add(
            "If",
            condition,
            then_branch=squeezed,
            else_branch=body(b, lambda: [b.add("Identity", x.name)], [], [b.float_type]),
        )
        return transpose(b, Tensor(y, x.shape)) if x.shape[axis] != 1 else None
    condition = b.add(b.rng.choice(("Equal", "Greater")), b.read_dim(x, axis), b.constant([b.rng.choice((1, 2))]))
    then_branch, else_branch = (body(b, lambda: [detour(b, x)], [], [b.float_type]) for _ in range(2))
    return b.tensor(b.add("If", condition, then_branch=then_branch, else_branch=else_branch), x.shape)


def loop(b: Builder, x: Tensor) -> Tensor | None:
    if b.depth > 0 or x.rank == 0:
        return None
    trip, go, state = b.fresh(), b.fresh(), b.fresh()
    inputs = [
        helper.make_tensor_value_info(trip, TensorProto.INT64, []),
        helper.make_tensor_value_info(go, BOOL, []),
        helper.make_tensor_value_info(state, b.float_type, None),
    ]
    grows = b.chance(0.3)

    def build() -> list[str]:
        carried = detour(b, b.tensor(state, x.shape)) if not grows else b.add("Concat", state, x.name, axis=0)
        return [b.add("Identity", go), carried]

    name = b.add(
        "Loop", b.constant(2), b.constant(True, bool), x.name, body=body(b, build, inputs, [BOOL, b.float_type])
    )
    return b.tensor(name, (3 * x.shape[0], *x.shape[1:]) if grows else x.shape)


def call(b: Builder, x: Tensor) -> Tensor | None:
    if b.depth > 0 or b.opset < 13:
        return None
    nodes = [
        helper.make_node("Constant", [], ["axes"], value_ints=[0]),
        helper.make_node("Unsqueeze", ["p", "axes"], ["wide"]),
        helper.make_node("Tanh", ["wide"], ["q"]),
    ]
    name = b.fresh()
    b.functions.append(helper.make_function("local", name, ["p"], ["q"], nodes, [helper.make_opsetid("", b.opset)]))
    return b.tensor(b.add(name, x.name, domain="local"), (1, *x.shape))


STEPS: dict[Step, int] = {
    reshape: 8, regroup: 10, unsqueeze: 10, squeeze: 12, flatten: 3, transpose: 10, unary: 8, binary: 12, expand: 5,
    slice_: 7, gather: 3, take_apart: 4, concat: 3, reduce: 4, normalize: 3, product: 6, convolve: 4, pad: 1, recur: 1,
    branch: 2, loop: 1, call: 1, spell_out: 7, in_parallel: 4, sandwich: 5, rescale: 2, jump: 6, compare_dims: 2,
    any_idiom: 14,
}  # fmt: skip


@dataclass
class RandomGraph:
    model: onnx.ModelProto
    input_shapes: dict[str, tuple[int, ...]]
    """At the sizes in DYNAMIC."""
    dtype: Any
    traits: set[str]
    """Which of TRAITS it has."""


TRAITS = {"float16", "constant operands", "declared outputs", "stored shapes", "stale stored shapes"}


def add_inputs(b: Builder) -> None:
    for _ in range(b.rng.choice((1, 1, 2, 2))):
        shape = [b.rng.choice((1, 1, 2, 3, 4, 6, 5, 5, 7)) for _ in range(b.rng.randint(1, 4))]
        if b.tensors and b.chance(0.4):
            shape = list(b.tensors[0].shape)
        declared = [(DYNAMIC[size] if b.chance(0.9) else None) if size in DYNAMIC else size for size in shape]
        x = b.tensor(b.fresh(), shape)
        b.inputs.append(helper.make_tensor_value_info(x.name, b.float_type, None if b.chance(0.06) else declared))


def add_constant(b: Builder) -> Tensor:
    """One that broadcasts to the first input."""
    shape = [1 if is_dynamic(size) else size for size in b.tensors[0].shape]
    values = [b.rng.randint(-30, 30) / b.rng.choice((1, 10, 10)) for _ in range(math.prod(shape))]
    return b.tensor(b.number(np.reshape(values, shape)), shape)


def take_steps(b: Builder, x: Tensor, count: int) -> list[Tensor]:
    """Returns the results that should be outputs."""
    results: list[Tensor] = []
    for _ in range(count):
        source = b.rng.choice(b.tensors) if b.chance(0.08) else x
        y = b.rng.choices(list(STEPS), list(STEPS.values()))[0](b, source)
        if y and y.rank <= HIGHEST_RANK and y.count <= MOST_ELEMENTS:
            results += [x] * (source != x or b.chance(0.05))
            x = y
        elif y:
            b.tensors.remove(y)
    return [*results, x]


def claim_shape(b: Builder, shape: tuple[int, ...]) -> list[int | str | None]:
    """What an exporter might declare: the sizes that it traced, names that may or may not fit, or sheer mistakes."""
    style = b.rng.choice(("traced", "traced", "named", "named", "misnamed", "mistaken"))
    if style == "named":
        return [DYNAMIC.get(size, "C" if is_dynamic(size) else size) for size in shape]
    if style == "misnamed":
        return [b.rng.choice(("A", "B", None)) if is_dynamic(size) or b.chance(0.2) else size for size in shape]
    if style == "mistaken":
        return [1 if b.chance(0.4) else size for size in shape[b.chance(0.2) :]]
    return list(shape)


def traced_shapes(model: onnx.ModelProto, input_shapes: dict[str, tuple[int, ...]]) -> list[onnx.ValueInfoProto]:
    """The shapes that stay in a file whose inputs were made dynamic after its export."""
    fixed = onnx.ModelProto()
    fixed.CopyFrom(model)
    for info in fixed.graph.input:
        info.CopyFrom(
            helper.make_tensor_value_info(info.name, info.type.tensor_type.elem_type, input_shapes[info.name])
        )
    return list(onnx.shape_inference.infer_shapes(fixed, data_prop=True).graph.value_info)


def random_graph(seed: int) -> RandomGraph:
    rng = random.Random(seed)
    chances = {"float16": 0.15, "constant operands": 0.25, "declared outputs": 0.4}
    traits = {trait for trait, chance in chances.items() if rng.random() < chance}
    traits.update(rng.choices(([], ["stored shapes"], ["stale stored shapes"]), (6, 2, 1))[0])
    opset = rng.choice((11, 12, 13, 14, 17, 17, 18, 21, 23))
    b = Builder(rng, opset, np.float16 if "float16" in traits else np.float32)
    add_inputs(b)
    input_shapes = {t.name: t.shape for t in b.tensors}
    results = take_steps(b, add_constant(b), rng.randint(1, 5)) if "constant operands" in traits else []
    results += take_steps(b, b.tensors[0], rng.randint(3, 14))
    computed = {name for node in b.nodes for name in node.output}
    first = b.tensors[0]
    results = [t for t in dict.fromkeys(results) if t.name in computed] or [
        Tensor(b.add("Neg", first.name), first.shape)
    ]
    outputs = [
        helper.make_tensor_value_info(
            t.name, b.float_type, claim_shape(b, t.shape) if "declared outputs" in traits else None
        )
        for t in results
    ]
    if b.chance(0.2):
        outputs.append(helper.make_tensor_value_info(b.add("Shape", rng.choice(b.tensors).name), INT64, None))
    graph = helper.make_graph(b.nodes, "random", b.inputs, outputs, b.initializers)
    opsets = [helper.make_opsetid("", b.opset), helper.make_opsetid("local", 1)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets, functions=b.functions)
    if "stored shapes" in traits:
        model.graph.value_info.extend(onnx.shape_inference.infer_shapes(model).graph.value_info)
    if "stale stored shapes" in traits:
        model.graph.value_info.extend(traced_shapes(model, input_shapes))
    return RandomGraph(model, input_shapes, b.dtype, traits)
