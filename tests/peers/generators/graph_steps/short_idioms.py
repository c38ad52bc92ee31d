"""Steps of a few nodes that a rule joins or drops."""

import math

from graph_builder import Builder, Tensor


def gelu(b: Builder, x: Tensor) -> Tensor:
    gate = b.add("Add", b.add("Erf", b.add("Div", x.name, b.number(math.sqrt(2)))), b.number(1))
    first, second, third = b.rng.sample([x.name, gate, b.number(0.5)], 3)
    return b.tensor(b.add("Mul", b.add("Mul", first, second), third), x.shape)


def two_scales(b: Builder, x: Tensor) -> Tensor:
    op = b.rng.choice(("Mul", "Div"))
    return b.tensor(b.add(op, b.add("Mul", x.name, b.number(3)), b.number(b.rng.choice((3, -2)))), x.shape)


def two_bounds(b: Builder, x: Tensor) -> Tensor:
    bounded = b.add(b.rng.choice(("Min", "Max")), x.name, b.number(b.rng.choice((-0.5, 0.5))))
    return b.tensor(b.add("Relu", bounded) if b.chance(0.5) else b.add("Min", b.number(0.25), bounded), x.shape)


def normalize_rows(b: Builder, x: Tensor) -> Tensor | None:
    def row_mean(name: str) -> str:
        return b.with_axes("ReduceMean", name, [-1], since=18)

    if x.rank == 0:
        return None
    centred = b.add("Sub", x.name, row_mean(x.name)) if b.chance(0.7) else x.name
    variance = row_mean(b.add("Pow", centred, b.number(2)))
    return b.tensor(b.add("Div", centred, b.add("Sqrt", b.add("Add", variance, b.number(0.1)))), x.shape)


def append_fill(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    zeros = b.fill(b.add("Shape", x.name), 0)
    name = b.add("Concat", x.name, b.add(b.rng.choice(("Cos", "Neg")), zeros), axis=0)
    return b.tensor(name, (2 * x.shape[0], *x.shape[1:]))


def overwrite_rows(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return None
    rows = b.add("Gather", b.add("Shape", x.name), b.constant(0))
    written = b.add("Range", b.constant(0), rows, b.constant(1))
    updates = b.add("Tanh", x.name)
    if x.rank % 2:  # all rows but the first
        written, updates = (b.add("Slice", v, b.constant([1]), b.constant([2**63 - 1])) for v in (written, updates))
    return b.tensor(b.add("ScatterND", x.name, b.with_axes("Unsqueeze", written, [-1]), updates), x.shape)


def short_idiom(b: Builder, x: Tensor) -> Tensor | None:
    return b.rng.choice((gelu, two_scales, two_bounds, normalize_rows, append_fill, overwrite_rows))(b, x)
