"""Ways to break an ONNX model. Each finds its sites in a graph and returns the edits that it could make there."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from model_parts import graphs_in
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

Array = NDArray[Any]

SIBLINGS = {
    "Add": "Sub",
    "Sub": "Add",
    "Mul": "Add",
    "Div": "Mul",
    "Relu": "Abs",
    "Sigmoid": "Tanh",
    "Tanh": "Softsign",
    "Erf": "Tanh",
    "ReduceMean": "ReduceMax",
    "Softmax": "LogSoftmax",
    "Sin": "Cos",
    "Less": "LessOrEqual",
    "Greater": "GreaterOrEqual",
    "LessOrEqual": "Less",
    "GlobalAveragePool": "GlobalMaxPool",
}
LAYERS = {"Conv", "MatMul", "Gemm", "Add", "Relu", "Softmax", "LayerNormalization", "Sigmoid"}


@dataclass
class Site:
    """A node, with what an edit needs to know about its surroundings."""

    graph: GraphProto
    node: NodeProto
    constants: dict[str, onnx.TensorProto]
    rng: random.Random
    in_branch: bool

    def constant(self, operand: int) -> Array | None:
        name = self.node.input[operand] if operand < len(self.node.input) else ""
        return numpy_helper.to_array(self.constants[name]).copy() if name in self.constants else None

    def attribute(self, name: str) -> onnx.AttributeProto | None:
        return next((attribute for attribute in self.node.attribute if attribute.name == name), None)

    def add(self, op: str, inputs: list[str | Array], **attributes: Any) -> str:
        """Insert a node before this one, and return the name of its output."""
        names = [
            i if isinstance(i, str) else self.add("Constant", [], value=numpy_helper.from_array(i)) for i in inputs
        ]
        output = f"mutant_{len(self.graph.node)}"
        position = next(i for i, node in enumerate(self.graph.node) if node.output == self.node.output)
        self.graph.node.insert(position, helper.make_node(op, names, [output], **attributes))
        return output

    def replace(self, operand: int, value: Array) -> None:
        self.node.input[operand] = self.add("Constant", [], value=numpy_helper.from_array(value))

    def two_of(self, count: int) -> list[int]:
        return self.rng.sample(range(count), 2)


def sites_of(model: ModelProto, rng: random.Random) -> list[Site]:
    graphs = list(graphs_in(model.graph))
    constants = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
    for graph in graphs:
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                constants[node.output[0]] = node.attribute[0].t
    return [Site(graph, node, constants, rng, index > 0) for index, graph in enumerate(graphs) for node in graph.node]


Edit = Callable[[], None]


def swap(items: Any, pair: list[int]) -> None:
    first, second = pair
    items[first], items[second] = items[second], items[first]


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def swapped_dim(site: Site) -> Edit | None:
    """Two entries of a Reshape target change places."""
    if site.node.op_type != "Reshape":
        return None

    def edit() -> None:
        target = site.node.input[1]
        front = site.add("Gather", [target, ints(1, 0)])
        rest = site.add("Slice", [target, ints(2), ints(99)])
        site.node.input[1] = site.add("Concat", [front, rest], axis=0)

    return edit


def reshuffled_view(site: Site) -> Edit | None:
    """A tensor keeps its shape, but its elements are read in another order."""
    if site.node.op_type not in LAYERS | {"Reshape"} or site.node.input[0] in site.constants:
        return None

    def edit() -> None:
        x = site.node.input[0]
        site.node.input[0] = site.add("Reshape", [site.add("Transpose", [x]), site.add("Shape", [x])])

    return edit


def wrong_permutation(site: Site) -> Edit | None:
    perm = site.attribute("perm")
    return partial(swap, perm.ints, site.two_of(len(perm.ints))) if perm and len(perm.ints) > 1 else None


def wrong_axis(site: Site) -> Edit | None:
    step = site.rng.choice([-1, 1])
    if axis := site.attribute("axis"):
        return partial(setattr, axis, "i", axis.i + step)
    if (axes := site.attribute("axes")) and axes.ints:
        return partial(axes.ints.__setitem__, 0, axes.ints[0] + step)
    operand = 3 if site.node.op_type == "Slice" else 1
    has_axes = site.node.op_type.startswith(("Slice", "Squeeze", "Unsqueeze", "CumSum", "Reduce"))
    if has_axes and site.node.input[operand:] and site.node.input[operand] in site.constants:
        return lambda: site.replace(operand, np.asarray(site.constant(operand)) + np.int64(step))
    return None


def baked_batch(site: Site) -> Edit | None:
    """The first entry of a Reshape target becomes a constant."""
    if site.node.op_type != "Reshape":
        return None

    def edit() -> None:
        rest = site.add("Slice", [site.node.input[1], ints(1), ints(99)])
        site.node.input[1] = site.add("Concat", [ints(site.rng.choice([1, 2])), rest], axis=0)

    return edit


def fails_when_empty(site: Site) -> Edit | None:
    """A round trip through [size, -1], which has no solution for an empty tensor."""
    if site.node.op_type not in LAYERS | {"Concat"} or site.node.input[0] in site.constants:
        return None

    def edit() -> None:
        x = site.node.input[0]
        shape = site.add("Shape", [x])
        size = site.add("Reshape", [site.add("Size", [x]), ints(1)])
        site.node.input[0] = site.add(
            "Reshape", [site.add("Reshape", [x, site.add("Concat", [size, ints(-1)], axis=0)]), shape]
        )

    return edit


def wrong_index(site: Site) -> Edit | None:
    """A Gather or a Slice is off by one."""
    if site.node.op_type not in ("Gather", "Slice") or len(site.node.input) < 2:
        return None
    operand = site.rng.randrange(1, min(3, len(site.node.input)))
    if site.node.input[operand] not in site.constants:
        return None
    return lambda: site.replace(operand, np.asarray(np.clip(np.asarray(site.constant(operand)), -99, 99) + 1))


def wrong_operator(site: Site) -> Edit | None:
    sibling = SIBLINGS.get(site.node.op_type)
    return partial(setattr, site.node, "op_type", sibling) if sibling else None


def swapped_operands(site: Site) -> Edit | None:
    count = len(site.node.input)
    if site.node.op_type not in ("Sub", "Div", "Concat", "Where", "MatMul", "Pow") or count < 2:
        return None
    return partial(swap, site.node.input, [1, 2] if site.node.op_type == "Where" else site.two_of(count))


def wrong_weight(site: Site) -> Edit | None:
    """One slice of a weight, or a scalar, is off by a tenth."""
    name = site.node.input[1] if len(site.node.input) > 1 else ""
    if name not in site.constants or site.constants[name].data_type != onnx.TensorProto.FLOAT:
        return None

    def edit() -> None:
        weight = np.asarray(site.constant(1))
        weight[site.rng.randrange(len(weight)) if weight.ndim and len(weight) else ...] *= 1.1
        site.replace(1, weight)

    return edit


def shifted_padding(site: Site) -> Edit | None:
    pads = site.attribute("pads")
    if not pads or not pads.ints[0]:
        return None

    def edit() -> None:
        pads.ints[0] -= 1
        pads.ints[len(pads.ints) // 2] += 1

    return edit


MUTATIONS: list[Callable[[Site], Edit | None]] = [
    swapped_dim,
    reshuffled_view,
    wrong_permutation,
    wrong_axis,
    baked_batch,
    fails_when_empty,
    wrong_index,
    wrong_operator,
    swapped_operands,
    wrong_weight,
    shifted_padding,
]


def rename_values(model: ModelProto) -> None:
    """Give every inner value a new name, so that only the outputs can be compared."""
    graphs = list(graphs_in(model.graph))
    kept = {value.name for value in [*model.graph.input, *model.graph.output]}
    made = [name for graph in graphs for node in graph.node for name in node.output if name and name not in kept]
    names = {name: f"renamed_{index}" for index, name in enumerate(made)}
    for graph in graphs:
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
        for output in graph.output:
            output.name = names.get(output.name, output.name)
