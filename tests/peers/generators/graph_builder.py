"""Builds an ONNX graph while following its shapes at one choice of sizes."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The dynamic dims are primes that no fixed dim holds, so a size tells what it is made of.
DYNAMIC = {5: "A", 7: "B"}
INT64, INT32, BOOL = TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL
INT64_MAX = 2**63 - 1


def is_dynamic(size: int) -> bool:
    return size > 0 and any(size % prime == 0 for prime in DYNAMIC)


@dataclass(frozen=True)
class Tensor:
    """A value of the graph's float type, and its shape at the sizes in DYNAMIC."""

    name: str
    shape: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)


@dataclass
class Builder:
    rng: random.Random
    opset: int
    dtype: Any = np.float32
    inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[onnx.TensorProto] = field(default_factory=list)
    functions: list[onnx.FunctionProto] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)
    depth: int = 0
    """How many bodies enclose the nodes that are being added."""
    name_count: int = 0

    @property
    def float_type(self) -> int:
        return int(helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype)))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def new_name(self) -> str:
        self.name_count += 1
        return f"v{self.name_count}"

    def add_many(self, op: str, inputs: list[str], count: int, **attributes: Any) -> list[str]:
        outputs = [self.new_name() for _ in range(count)]
        self.nodes.append(helper.make_node(op, inputs, outputs, name=f"{op}_{outputs[0]}", **attributes))
        return outputs

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.add_many(op, list(inputs), 1, **attributes)[0]

    def either_order(self, op: str, first: str, second: str) -> str:
        return self.add(op, *self.rng.sample([first, second], 2))

    def body(
        self, build: Callable[[], list[str]], inputs: list[onnx.ValueInfoProto], types: list[int]
    ) -> onnx.GraphProto:
        """The nodes that `build` adds, as a graph. It returns the names of the outputs, which have those types."""
        outer_nodes, outer_tensors = self.nodes, self.tensors
        self.nodes, self.tensors, self.depth = [], list(outer_tensors), self.depth + 1
        outputs = [helper.make_tensor_value_info(name, dtype, None) for name, dtype in zip(build(), types, strict=True)]
        graph = helper.make_graph(self.nodes, self.new_name(), inputs, outputs)
        self.nodes, self.tensors, self.depth = outer_nodes, outer_tensors, self.depth - 1
        return graph

    def loop_inputs(self) -> list[onnx.ValueInfoProto]:
        """For a body that carries one tensor: the trip's number, the condition, and that tensor."""
        declarations = ((INT64, []), (BOOL, []), (self.float_type, None))
        return [helper.make_tensor_value_info(self.new_name(), *each) for each in declarations]

    def model(self, outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "random", self.inputs, outputs, self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("local", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets, functions=self.functions)

    def tensor(self, name: str, shape: Any) -> Tensor:
        """Notes a value that later steps may read."""
        self.tensors.append(Tensor(name, tuple(shape)))
        return self.tensors[-1]

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        array = np.asarray(value, dtype)
        if self.chance(0.3):
            return self.add("Constant", value=numpy_helper.from_array(array))
        self.initializers.append(numpy_helper.from_array(array, self.new_name()))
        return str(self.initializers[-1].name)

    def number(self, value: Any) -> str:
        return self.constant(value, self.dtype)

    def fill(self, shape: str, value: float) -> str:
        return self.add("ConstantOfShape", shape, value=numpy_helper.from_array(np.array([value], self.dtype)))

    def weights(self, *shape: int, low: float = -1.0) -> str:
        values = [self.rng.uniform(low, 1) for _ in range(math.prod(shape))]
        return self.number(np.reshape(np.round(values, 1) if self.chance(0.3) else values, shape))

    def either_end(self, axis: int, rank: int) -> int:
        return axis - rank if self.chance(0.4) else axis

    def with_axes(self, op: str, x: str, axes: list[int], since: int = 13, **attributes: Any) -> str:
        """Adds an operator whose axes were an attribute before opset `since`."""
        if self.opset < since:
            return self.add(op, x, axes=axes, **attributes)
        return self.add(op, x, self.constant(axes), **attributes)

    def read_dim(self, source: Tensor, axis: int) -> str:
        """One dim as a vector, in any of the ways that exporters spell it."""
        style = self.rng.randrange(5)
        if style == 0 and self.opset >= 15:
            return self.add("Shape", source.name, start=axis, end=axis + 1)
        shape = self.add("Shape", source.name)
        if style == 1:
            return self.add("Slice", shape, self.constant([axis]), self.constant([axis + 1]))
        if style == 2:
            narrow = self.add("Gather", self.add("Cast", shape, to=INT32), self.constant([axis]))
            return self.add("Cast", narrow, to=INT64)
        scalar = self.add("Gather", shape, self.constant(self.either_end(axis, source.rank)))
        return self.with_axes("Unsqueeze", scalar, [0])

    def compute_dim(self, size: int) -> str:
        """A vector that holds `size` at the sizes in DYNAMIC. At other sizes it holds what it may."""
        holders = [(t, axis) for t in self.tensors for axis, dim in enumerate(t.shape) if dim == size]
        if holders and self.chance(0.9 if is_dynamic(size) else 0.2):
            return self.read_dim(*self.rng.choice(holders))
        multiples = [
            (t, axis) for t in self.tensors for axis, dim in enumerate(t.shape) if size and dim in (2 * size, 3 * size)
        ]
        if multiples and is_dynamic(size) and self.chance(0.5):
            source, axis = self.rng.choice(multiples)
            return self.add("Div", self.read_dim(source, axis), self.constant([source.shape[axis] // size]))
        factors = [
            (t, axis) for t in self.tensors for axis, dim in enumerate(t.shape) if dim in DYNAMIC and size % dim == 0
        ]
        if size and factors:
            source, axis = self.rng.choice(factors)
            rest = size // source.shape[axis]
            return self.add(
                "Mul", self.read_dim(source, axis), self.compute_dim(rest) if rest > 1 else self.constant([1])
            )
        return self.constant([size])

    def compute_shape(self, entries: Any) -> str:
        if not entries:
            return self.constant([])
        return self.add("Concat", *(self.compute_dim(e) if e > 0 else self.constant([e]) for e in entries), axis=0)
