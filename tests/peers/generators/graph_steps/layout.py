"""Steps that give elements another shape or place."""

import math

import numpy as np
from graph_builder import INT64_MAX, Builder, Tensor, is_dynamic
from onnx import numpy_helper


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


def slice_any(b: Builder, x: Tensor) -> Tensor | None:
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
    means = b.rng.choice(("Slice", "SplitToSequence", "Split", "Split"))
    if means == "Slice":
        cuts = np.cumsum([0, *sizes]).tolist()
        parts = [
            b.add("Slice", x.name, *(b.constant([n]) for n in (cuts[i], cuts[i + 1], axis))) for i in range(len(sizes))
        ]
    elif means == "SplitToSequence":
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


def pad(b: Builder, x: Tensor) -> Tensor | None:
    amounts = [int(b.chance(0.15)) for _ in range(2 * x.rank)]
    shape = [size + amounts[i] + amounts[i + x.rank] for i, size in enumerate(x.shape)]
    return b.tensor(b.add("Pad", x.name, b.constant(amounts)), shape) if x.rank else None


def move_between_views(b: Builder, x: Tensor) -> Tensor | None:
    """One step between a view or a Transpose and another."""
    y: Tensor | None = x
    for choices in ((unsqueeze, regroup, transpose), (slice_any, pad, gather, concat), (squeeze, regroup, transpose)):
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
