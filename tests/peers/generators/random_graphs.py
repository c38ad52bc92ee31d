"""Seeded random ONNX graphs of views, shape arithmetic and the operators that refold's rules match.

A graph is a chain of the steps in graph_steps/. Each adds nodes behind a tensor and returns their result, or None where
it does not apply. It is valid at one choice of sizes. Whether a graph runs at other sizes is left to the referee.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from graph_builder import DYNAMIC, INT64, Builder, Tensor, is_dynamic
from graph_steps import arithmetic, control, idioms, layout, short_idioms
from onnx import helper

Step = Callable[[Builder, Tensor], Tensor | None]
HIGHEST_RANK = 5
MOST_ELEMENTS = 6000


STEPS: dict[Step, int] = {
    layout.reshape: 8,
    layout.regroup: 10,
    layout.unsqueeze: 10,
    layout.squeeze: 12,
    layout.flatten: 3,
    layout.transpose: 10,
    arithmetic.unary: 8,
    arithmetic.binary: 12,
    layout.expand: 5,
    layout.slice_any: 7,
    layout.gather: 3,
    layout.take_apart: 4,
    layout.concat: 3,
    arithmetic.reduce: 4,
    arithmetic.normalize: 3,
    arithmetic.product: 6,
    arithmetic.convolve: 4,
    layout.pad: 1,
    arithmetic.recurrent: 1,
    control.branch: 2,
    control.loop: 1,
    control.call: 1,
    short_idioms.short_idiom: 7,
    layout.in_parallel: 4,
    layout.move_between_views: 5,
    arithmetic.rescale: 2,
    arithmetic.amplify_rounding: 6,
    arithmetic.compare_dims: 2,
    idioms.any_idiom: 14,
}
"""Each with how often it is taken. Their order is part of what a seed means."""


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
        x = b.tensor(b.new_name(), shape)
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
    results = [t for t in dict.fromkeys(results) if t.name in computed]
    if not results:
        results = [Tensor(b.add("Neg", first.name), first.shape)]
    outputs = [
        helper.make_tensor_value_info(
            t.name, b.float_type, claim_shape(b, t.shape) if "declared outputs" in traits else None
        )
        for t in results
    ]
    if b.chance(0.2):
        outputs.append(helper.make_tensor_value_info(b.add("Shape", rng.choice(b.tensors).name), INT64, None))
    model = b.model(outputs)
    if "stored shapes" in traits:
        model.graph.value_info.extend(onnx.shape_inference.infer_shapes(model).graph.value_info)
    if "stale stored shapes" in traits:
        model.graph.value_info.extend(traced_shapes(model, input_shapes))
    return RandomGraph(model, input_shapes, b.dtype, traits)
