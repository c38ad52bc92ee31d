"""Steps that compute new elements."""

import numpy as np
from graph_builder import INT32, INT64, Builder, Tensor, is_dynamic
from onnx import TensorProto

from .layout import reshape_to, transpose, unsqueeze
from .short_idioms import short_idiom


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


def recurrent(b: Builder, x: Tensor) -> Tensor | None:
    if x.rank != 3 or is_dynamic(x.shape[2]):
        return None
    shape = b.add("Concat", b.constant([1]), b.read_dim(x, 1), b.constant([2]), axis=0)
    state = b.fill(shape, b.rng.choice((0, 0, 1)))
    name = b.add("RNN", x.name, b.weights(1, 2, x.shape[2]), b.weights(1, 2, 2), "", "", state, hidden_size=2)
    return b.tensor(name, (x.shape[0], 1, x.shape[1], 2))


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


def amplify_rounding(b: Builder, x: Tensor) -> Tensor | None:
    """An operator that turns a last bit into a whole step, behind arithmetic that a rule would round differently."""
    y = b.rng.choice((rescale, rescale, rescale, logarithm, short_idiom, product, convolve, reduce, binary))(b, x)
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
