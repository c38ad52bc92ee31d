"""Graphs of any size, each hard in its own way. Usage: graphs.py KIND NODES OUT.onnx"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CONSTANTS = {"zero": [0], "one": [1], "two": [2], "heads": [2, 4], "merged": [0, 0, 8]}
node = helper.make_node


def typed(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["B", "S", 8])


def heads(x: str, y: str) -> Iterator[onnx.NodeProto]:
    """Splits an axis with a computed target and undoes that through a view chain. Only the Tanh need remain."""
    yield node("Shape", [x], [f"{y}.shape"])
    yield node("Slice", [f"{y}.shape", "zero", "two"], [f"{y}.lead"])
    yield node("Concat", [f"{y}.lead", "heads"], [f"{y}.target"], axis=0)
    yield node("Reshape", [x, f"{y}.target"], [f"{y}.split"])
    yield node("Unsqueeze", [f"{y}.split", "one"], [f"{y}.up"])
    yield node("Squeeze", [f"{y}.up", "one"], [f"{y}.down"])
    yield node("Reshape", [f"{y}.down", "merged"], [f"{y}.merged"])
    yield node("Tanh", [f"{y}.merged"], [y])


def views(x: str, y: str) -> Iterator[onnx.NodeProto]:
    """A piece of one unbroken view chain."""
    yield node("Unsqueeze", [x, "one"], [f"{y}.up"])
    yield node("Unsqueeze", [f"{y}.up", "zero"], [f"{y}.higher"])
    yield node("Squeeze", [f"{y}.higher", "two"], [f"{y}.lower"])
    yield node("Squeeze", [f"{y}.lower", "zero"], [y])


def users(x: str, y: str) -> Iterator[onnx.NodeProto]:
    """Every block reads the graph's input, once directly and once through views."""
    yield node("Unsqueeze", ["v0", "one"], [f"{y}.up"])
    yield node("Squeeze", [f"{y}.up", "one"], [f"{y}.down"])
    yield node("Max", [x, f"{y}.down"], [f"{y}.max"])
    yield node("Sub", ["v0", f"{y}.max"], [y])


def subgraphs(x: str, y: str) -> Iterator[onnx.NodeProto]:
    """An If that cannot be decided, with views to fold in one branch."""
    then_nodes = [
        node("Unsqueeze", [x, "one"], [f"{y}.up"]),
        node("Squeeze", [f"{y}.up", "one"], [f"{y}.down"]),
        node("Tanh", [f"{y}.down"], [f"{y}.then"]),
    ]
    then_branch = helper.make_graph(then_nodes, "then", [], [typed(f"{y}.then")])
    else_branch = helper.make_graph([node("Neg", [x], [f"{y}.else"])], "else", [], [typed(f"{y}.else")])
    yield node("If", ["flag"], [y], then_branch=then_branch, else_branch=else_branch)


# Each kind repeats a block of so many nodes.
KINDS: dict[str, tuple[Callable[[str, str], Iterator[onnx.NodeProto]], int]] = {
    "heads": (heads, 8),
    "views": (views, 4),
    "users": (users, 4),
    "subgraphs": (subgraphs, 5),
}


def write_graph(kind: str, nodes: int, path: Path) -> None:
    block, block_size = KINDS[kind]
    blocks = nodes // block_size
    inputs = [typed("v0"), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    constants = [numpy_helper.from_array(np.array(items, np.int64), name) for name, items in CONSTANTS.items()]
    graph = helper.make_graph([], kind, inputs, [typed(f"v{blocks}")], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    for index in range(blocks):
        model.graph.node.extend(block(f"v{index}", f"v{index + 1}"))
    onnx.save(model, path)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in KINDS:
        sys.exit(f"{__doc__}\nKinds: {', '.join(KINDS)}")
    write_graph(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
