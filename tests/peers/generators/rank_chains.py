"""Random chains of operators on tensors of high rank, between an input and an output of low rank."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Dims = list[int | None]
"""None for a dim that depends on the input."""

HIGHEST_RANK = 7
MOST_ELEMENTS = 2000


class Chain:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.data = np.random.default_rng(seed)
        self.opset = self.random.choice([11, 12, 13, 14, 18])
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.input_dims: list[int | str] = self.random.choice(
            [["A", 6, "B", 4], ["A", "B", 24], ["A", 4, 12], [2, 6, 12], [4, "A", "B", 6]]
        )
        self.x = "x"
        self.dims: Dims = [dim if isinstance(dim, int) else None for dim in self.input_dims]

    def add(self, op: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0]

    def constant(self, elements: Any, dtype: type = np.int64) -> str:
        self.constants.append(numpy_helper.from_array(np.array(elements, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, dims: Sequence[int]) -> str:
        return self.constant(self.data.normal(size=dims), np.float32)

    def with_axes(self, op: str, x: str, axes: list[int], since: int, **attributes: Any) -> str:
        if self.opset < since:
            return self.add(op, x, axes=axes, **attributes)
        return self.add(op, x, self.constant(axes), **attributes)

    def axis(self) -> int:
        return self.random.randrange(len(self.dims))

    def fixed_axis(self) -> int | None:
        return self.random.choice([i for i, dim in enumerate(self.dims) if dim] or [None])

    def some_axes(self) -> list[int]:
        return sorted(self.random.sample(range(len(self.dims)), self.random.randint(1, min(4, len(self.dims)))))

    def size(self, axis: int) -> str:
        dim = self.dims[axis]
        return self.constant([dim]) if dim else self.add("Gather", self.add("Shape", self.x), self.constant([axis]))

    def reshape(self, begin: int, end: int, sizes: list[str], dims: Dims) -> None:
        entries = [*map(self.size, range(begin)), *sizes, *map(self.size, range(end, len(self.dims)))]
        if self.random.random() < 0.2:
            entries[self.random.randrange(len(entries))] = self.constant([-1])
            literal = {}
        else:
            literal = {"allowzero": 1} if self.opset >= 14 and self.random.random() < 0.5 else {}
        self.x = self.add("Reshape", self.x, self.add("Concat", *entries, axis=0), **literal)
        self.dims[begin:end] = dims


def split_axis(c: Chain) -> None:
    axis = c.fixed_axis()
    dim = c.dims[axis] if axis is not None else None
    if axis is not None and dim:
        part = c.random.choice([n for n in (2, 3, 4) if dim % n == 0] or [1])
        c.reshape(axis, axis + 1, [c.constant([part]), c.constant([dim // part])], [part, dim // part])


def merge_axes(c: Chain) -> None:
    axis = c.random.randrange(len(c.dims) - 1)
    a, b = c.dims[axis : axis + 2]
    c.reshape(axis, axis + 2, [c.add("Mul", c.size(axis), c.size(axis + 1))], [a * b if a and b else None])


def unsqueeze(c: Chain) -> None:
    axis = c.random.randint(0, len(c.dims))
    c.x = c.with_axes("Unsqueeze", c.x, [axis], 13)
    c.dims.insert(axis, 1)


def transpose(c: Chain) -> None:
    perm = c.random.sample(range(len(c.dims)), len(c.dims))
    c.x = c.add("Transpose", c.x, perm=perm)
    c.dims = [c.dims[axis] for axis in perm]


def elementwise(c: Chain) -> None:
    c.x = c.add(c.random.choice(["Relu", "Tanh", "Neg"]), c.x)


def add_constant(c: Chain) -> None:
    dims = [c.random.choice([1, 2 if dim == 1 else dim or 1]) for dim in c.dims]
    c.x = c.add(c.random.choice(["Add", "Mul", "Max"]), c.x, c.weights(dims))
    c.dims = [new if old == 1 else old for old, new in zip(c.dims, dims, strict=True)]


def center(c: Chain) -> None:
    total = c.with_axes("ReduceSum", c.x, c.some_axes(), 13)
    c.x = c.add("Sub", *c.random.sample([c.x, total], 2))


def reduce(c: Chain) -> None:
    axes, keepdims = c.some_axes(), c.random.randint(0, 1)
    if keepdims or len(c.dims) - len(axes) > 1:
        c.x = c.with_axes(c.random.choice(["ReduceL1", "ReduceL2"]), c.x, axes, 18, keepdims=keepdims)
        c.dims = [1 if i in axes else dim for i, dim in enumerate(c.dims) if keepdims or i not in axes]


def along_axis(c: Chain) -> None:
    axis = c.axis()
    if c.random.random() < 0.5:
        c.x = c.add("Softmax", c.x, axis=axis)
    else:
        c.x = c.add("CumSum", c.x, c.constant(axis))


def gather(c: Chain) -> None:
    axis = c.fixed_axis()
    if axis is not None and len(c.dims) > 2:
        dims = c.random.choice([[], [], [2], [2, 1]])
        c.x = c.add("Gather", c.x, c.constant(c.data.integers(-1, c.dims[axis], dims)), axis=axis)
        c.dims[axis : axis + 1] = dims


def take_slice(c: Chain) -> None:
    axes = c.some_axes()
    ranges = [c.random.choice([(0, 2, 1), (-1, 99, 1), (0, 99, 2), (99, -99, -1)]) for _ in axes]
    starts, ends, steps = map(c.constant, zip(*ranges, strict=True))
    c.x = c.add("Slice", c.x, starts, ends, c.constant(axes), steps)
    for axis, bounds in zip(axes, ranges, strict=True):
        dim = c.dims[axis]
        c.dims[axis] = dim and len(range(dim)[slice(*bounds)])


def concat(c: Chain) -> None:
    axis = c.axis()
    dim = c.dims[axis]
    c.x = c.add("Concat", c.x, c.add("Sin", c.x), axis=axis)
    c.dims[axis] = dim and 2 * dim


def split(c: Chain) -> None:
    axis = c.fixed_axis()
    dim = c.dims[axis] if axis is not None else None
    if axis is not None and dim and dim % 2 == 0:
        first = c.add("Split", c.x, outputs=2, axis=axis, **({"num_outputs": 2} if c.opset >= 18 else {}))
        c.x = c.add("Sub", first, c.nodes[-1].output[1])
        c.dims[axis] = dim // 2


def pad(c: Chain) -> None:
    pads = [int(c.random.random() < 0.3) for _ in range(2 * len(c.dims))]
    c.x = c.add("Pad", c.x, c.constant(pads), c.constant(0.5, np.float32))
    c.dims = [dim and dim + pads[i] + pads[len(c.dims) + i] for i, dim in enumerate(c.dims)]


def expand(c: Chain) -> None:
    sizes = [c.constant([2]) if dim == 1 else c.size(axis) for axis, dim in enumerate(c.dims)]
    c.x = c.add("Expand", c.x, c.add("Concat", *sizes, axis=0))
    c.dims = [2 if dim == 1 else dim for dim in c.dims]


def tile(c: Chain) -> None:
    repeats = [c.random.choice([1, 1, 2]) for _ in c.dims]
    c.x = c.add("Tile", c.x, c.constant(repeats))
    c.dims = [dim and dim * times for dim, times in zip(c.dims, repeats, strict=True)]


def multiply(c: Chain) -> None:
    rank, inner = len(c.dims), c.dims[-1]
    if inner:
        batch = [c.random.choice([1, dim or 1]) for dim in c.dims[:-2]]
        c.x = c.add("MatMul", c.x, c.weights([*c.random.choice([[], batch]), inner, 3]))
        c.dims[-1] = 3
    else:
        c.x = c.add("MatMul", c.x, c.add("Transpose", c.x, perm=[*range(rank - 2), rank - 1, rank - 2]))
        c.dims[-1] = c.dims[-2]


GROWING = [split_axis, split_axis, unsqueeze]
STEPS: list[Callable[[Chain], None]] = [
    *(merge_axes, transpose, transpose, transpose, elementwise, add_constant, center, reduce, along_axis, gather),
    *(take_slice, concat, split, pad, expand, tile, multiply),
]


def random_chain(seed: int) -> onnx.ModelProto:
    """Its input is x, whose dynamic dims are A and B."""
    c = Chain(seed)
    for _ in range(c.random.randint(1, 5)):
        for _ in range(c.random.randint(5, HIGHEST_RANK - 1) - len(c.dims)):
            c.random.choice(GROWING)(c)
        if np.prod([dim or 2 for dim in c.dims]) < MOST_ELEMENTS:
            c.random.choice(STEPS)(c)
    while len(c.dims) > 4:
        merge_axes(c)
    c.nodes.append(helper.make_node("Identity", [c.x], ["y"]))
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, c.input_dims)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None] * len(c.dims))
    graph = helper.make_graph(c.nodes, "chain", [x], [y], c.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", c.opset)], ir_version=8)
