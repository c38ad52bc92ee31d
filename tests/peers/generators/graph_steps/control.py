"""Steps with bodies: branches, loops and calls."""

from graph_builder import BOOL, Builder, Tensor
from onnx import helper

from .arithmetic import unary
from .layout import flatten, regroup, squeeze, transpose, unsqueeze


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
        squeezed = b.body(lambda: [b.with_axes("Squeeze", x.name, [axis])], [], [b.float_type])
        unchanged = b.body(lambda: [b.add("Identity", x.name)], [], [b.float_type])
        y = b.add("If", condition, then_branch=squeezed, else_branch=unchanged)
        return transpose(b, Tensor(y, x.shape)) if x.shape[axis] != 1 else None
    condition = b.add(b.rng.choice(("Equal", "Greater")), b.read_dim(x, axis), b.constant([b.rng.choice((1, 2))]))
    then_branch, else_branch = (b.body(lambda: [detour(b, x)], [], [b.float_type]) for _ in range(2))
    return b.tensor(b.add("If", condition, then_branch=then_branch, else_branch=else_branch), x.shape)


def loop(b: Builder, x: Tensor) -> Tensor | None:
    if b.depth > 0 or x.rank == 0:
        return None
    inputs = b.loop_inputs()
    _, go, state = (info.name for info in inputs)
    grows = b.chance(0.3)

    def build() -> list[str]:
        carried = detour(b, b.tensor(state, x.shape)) if not grows else b.add("Concat", state, x.name, axis=0)
        return [b.add("Identity", go), carried]

    name = b.add(
        "Loop", b.constant(2), b.constant(True, bool), x.name, body=b.body(build, inputs, [BOOL, b.float_type])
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
    name = b.new_name()
    b.functions.append(helper.make_function("local", name, ["p"], ["q"], nodes, [helper.make_opsetid("", b.opset)]))
    return b.tensor(b.add(name, x.name, domain="local"), (1, *x.shape))
