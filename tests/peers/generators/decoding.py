"""A GroupQueryAttention with dynamic sizes, and the inputs of its steps."""

import numpy as np
import onnx
from model_parts import shape_at
from onnx import TensorProto, helper, numpy_helper

HEADS, KEY_HEADS, SIZE, PAIRS, POSITIONS = 6, 2, 32, 8, 256
Arrays = dict[str, np.ndarray]


def attention_model(packed: bool = True, **attributes: float) -> onnx.ModelProto:
    """It takes the total length from the shape of a mask, as published decoders do."""
    widths = {"q": HEADS + 2 * KEY_HEADS} if packed else {"q": HEADS, "k": KEY_HEADS, "v": KEY_HEADS}
    shapes = {name: ["batch", "count", heads * SIZE] for name, heads in widths.items()}
    shapes |= {name: ["batch", KEY_HEADS, "past", SIZE] for name in ("past_key", "past_value")}
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    inputs.append(helper.make_tensor_value_info("last", TensorProto.INT32, ["batch"]))
    inputs.append(helper.make_tensor_value_info("mask", TensorProto.BOOL, ["total"]))
    angles = np.random.default_rng(0).uniform(-3, 3, (POSITIONS, PAIRS)).astype(np.float32)
    tables = [numpy_helper.from_array(np.cos(angles), "cos"), numpy_helper.from_array(np.sin(angles), "sin")]
    operands = [name if name in widths else "" for name in "qkv"] + ["past_key", "past_value", "last", "total"]
    results = ["y", "key", "value"]
    attributes |= {"num_heads": HEADS, "kv_num_heads": KEY_HEADS}
    nodes = [
        helper.make_node("Shape", ["mask"], ["shape"]),
        helper.make_node("Cast", ["shape"], ["total"], to=TensorProto.INT32),
        helper.make_node(
            "GroupQueryAttention", [*operands, "cos", "sin"], results, domain="com.microsoft", **attributes
        ),
    ]
    graph = helper.make_graph(nodes, "decoding", inputs, [onnx.ValueInfoProto(name=name) for name in results], tables)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def step_inputs(model: onnx.ModelProto, lengths: list[int], count: int, past: int, total: int = 0) -> Arrays:
    """Each sample has one of `lengths` in all, of which `count` are new. The past has room for `past` tokens."""
    rng = np.random.default_rng(count + past)
    sizes = {"batch": len(lengths), "count": count, "past": past}
    feed = {"last": np.array(lengths, np.int32) - 1, "mask": np.ones(total or max(lengths), bool)}
    for declared in model.graph.input[:-2]:
        feed[declared.name] = rng.standard_normal(shape_at(declared, sizes), np.float32)
    return feed
