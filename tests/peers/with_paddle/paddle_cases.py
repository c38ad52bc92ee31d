"""Writes small Paddle programs, each with the inputs to run it on, for paddle_referee.py.

    python paddle_cases.py FOLDER [NAME...] [--chains COUNT] [--seed SEED]

The format is chosen as for paddle_exports.py. A case that the format, or this Paddle, cannot express is left out.
"""

import argparse
import math
import random
from pathlib import Path

import numpy as np
from paddle_exports import F, append_op, builds_pir, paddle, save_static

CASES = {}
VIEW_DTYPES = ["float32", "float64", "bool", "int8", "int32", "int64"]  # Paddle has no float16 kernel for the CPU


class Case:
    """Collects a program's inputs, and their values at two sizes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.inputs, self.feeds = [], [{}, {}]

    def given(self, declared, *values):
        name = f"x{len(self.inputs)}"
        self.inputs.append(paddle.static.data(name, declared, str(values[0].dtype)))
        for feed, value in zip(self.feeds, (values[0], values[-1]), strict=True):
            feed[name] = value
        return self.inputs[-1]

    def input(self, *declared, dtype="float32", sizes=(1, 5)):
        shapes = [[size if dim < 0 else dim for dim in declared] for size in sizes]
        values = [np.asarray(self.numbers.normal(0, 2, shape)) for shape in shapes]
        return self.given(list(declared), *(np.asarray(v > 0 if dtype == "bool" else v, dtype) for v in values))

    def ints(self, values, dtype="int32"):
        return self.given(list(np.shape(values)), np.array(values, dtype))


def case(only=None):
    """`only` is a format, or "native" for the one that this Paddle writes by default."""
    forms = {None, "pir" if builds_pir() else "program"}
    if builds_pir() or paddle.__version__ < "3":
        forms.add("native")

    def register(build):
        if only in forms:
            CASES[build.__name__] = build
        return build

    return register


def weight(*shape):
    return paddle.static.create_parameter(shape, "float32", default_initializer=paddle.nn.initializer.Normal(0, 0.5))


def wobble(x):
    """A chain of views that changes nothing."""
    return x.unsqueeze([0, 2]).squeeze([0, 2])


@case("pir")
def in_place_views(c):
    ops = paddle._C_ops
    y = ops.unsqueeze_(ops.squeeze_(F.relu(c.input(-1, 1, 1, 6)), [1]), [0, 0])
    return [F.relu(ops.flatten_(ops.reshape_(y, [-1, 1, 2, 3]), 1, 2))]


@case("pir")
def write_through_view(c):
    x = F.relu(c.input(-1, 6))
    before = paddle.sin(wobble(x))
    view = x.reshape([-1, 2, 3])
    written = paddle._C_ops.scale_(x, 2.0, 1.0, True)
    return [before, paddle.sin(view.reshape([-1, 6])), paddle.cos(wobble(written))]


@case("pir")
def write_to_one_of_two_equal_values(c):
    x = c.input(-1, 6)
    first, second = paddle.sin(x), paddle.sin(x)
    return [paddle.cos(paddle._C_ops.add_(first, wobble(x))), paddle.cos(second)]


@case("pir")
def view_shape(c):
    y = paddle._C_ops.view_shape(F.relu(c.input(-1, 2, 6)), [-1, 3, 4])
    return [F.relu(y.reshape([-1, 12]).unsqueeze(1)), paddle.shape(y)[1] // 2]


@case("native")
def detector_layers(c):
    ops = paddle.vision.ops
    x, image, sizes = c.input(-1, 16, 3, 4), c.input(-1, 3, 30, 20), paddle.cast(c.input(-1, 2) * 9 + 60, "int32")
    priors = c.given([5, 4], c.numbers.uniform([0, 0, 1, 1], [1, 1, 2, 2], (5, 4)).astype("float32"))
    grid = c.input(-1, 2, 5, 2) * 0.4
    return [
        *ops.yolo_box(x, sizes, [10, 13, 16, 30], 3, 0.3, 8, scale_x_y=1.1),
        *ops.yolo_box(x, sizes, [10, 13, 16, 30], 2, 0.3, 8, clip_bbox=False, iou_aware=True, iou_aware_factor=0.3),
        *ops.prior_box(x, image, [4.0, 8.0], [9.0, 12.0], [2.0, 0.5, 3.0], flip=True, clip=True),
        *ops.prior_box(x, image, [4.0], [9.0], [2.0], steps=[3.0, 5.0], min_max_aspect_ratios_order=True),
        ops.box_coder(priors, [0.1, 0.1, 0.2, 0.2], c.input(-1, 5, 4), "decode_center_size", box_normalized=False),
        ops.box_coder(priors, priors * 0.1, c.input(5, 2, 4), "decode_center_size", axis=1),
        ops.box_coder(priors, priors + 1, c.input(-1, 4), "encode_center_size", box_normalized=False),
        ops.deform_conv2d(x, c.input(-1, 16, 4, 3), weight(4, 8, 2, 2), None, 1, [1, 0], 1, 2, 2, c.input(-1, 8, 4, 3)),
        F.grid_sample(x, grid),
        F.grid_sample(x, grid, "nearest", "border", False),
        F.grid_sample(x, grid, "bilinear", "reflection", False),
        paddle.roll(wobble(x), [2, -5], [1, -1]),
        paddle.roll(x, 7),
        paddle.roll(x, paddle.shape(x)[:1] + 1, [2]),
        *paddle.meshgrid(c.input(-1), c.input(3), c.input(2)),
    ]


@case("native")
def channels_last(c):
    x, v, last = wobble(c.input(-1, 7, 6, 4)), weight(4), {"data_format": "NHWC"}
    ones = paddle.ones([4]) + v * v
    return [
        F.conv2d(x, weight(4, 2, 3, 2), v, stride=2, padding=[0, 1, 2, 0], groups=2, **last),
        F.conv2d_transpose(x, weight(4, 3, 3, 3), stride=2, padding=1, **last),
        F.batch_norm(x, v, ones, ones, v, **last),
        F.max_pool2d(x, 2, ceil_mode=True, **last),
        F.adaptive_avg_pool2d(x, 1, **last),
        F.adaptive_avg_pool2d(x, [3, 4], **last),
        F.adaptive_avg_pool2d(x[:, 1:], [3, 2], **last),
        F.interpolate(x, [3, 11], mode="bilinear", **last),
        F.interpolate(x, paddle.shape(weight(14, 3)), mode="bilinear", **last),
        F.prelu(x, v, **last),
    ]


@case("native")
def reversals_and_last_index(c):
    x = wobble(c.input(-1, 4, 6))
    backwards = paddle.static.setitem(x + 1, (slice(None), slice(None, None, -2)), x[:, :2])
    return [x[:, ::-1, 4::-2], backwards, x[:, c.ints(-1, "int64")]]


@case("native")
def awkward_scales(c):
    x, small = wobble(c.input(-1, 1, 100, 50)), c.input(-1, 1, 4, 3)
    return [
        F.interpolate(x, scale_factor=[1.1, 0.6]),
        F.interpolate(small, scale_factor=1.2),
        F.interpolate(small, scale_factor=1.2, mode="bilinear"),
        F.interpolate(small, scale_factor=1.125, mode="bilinear"),
        F.interpolate(c.input(-1, 1, 14, 26), [46, 22]),
        F.interpolate(x, scale_factor=[0.57, 0.7], mode="bilinear"),
        F.interpolate(x, scale_factor=[0.57, 0.7], mode="bilinear", align_corners=True),
    ]


@case("native")
def tensor_arrays(c):
    x = c.input(-1, 6)
    arrays = paddle.tensor
    zero, three = paddle.full([1], 0, "int64"), paddle.full([1], 3, "int64")
    states, last = arrays.array_write(F.relu(x), zero), arrays.array_write(x, zero)

    def step(i):
        state = paddle.tanh(wobble(arrays.array_read(states, i)) + x)
        arrays.array_write(state, i + 1, states)
        arrays.array_write(state * 2, zero, last)
        return [i + 1]

    [count] = paddle.static.nn.while_loop(lambda i: i < three, step, [paddle.full([1], 0, "int64")])
    stacked = arrays.manipulation.tensor_array_to_tensor(states, 1, use_stack=True)[0]
    return [stacked, paddle.concat(states), arrays.array_read(last, zero), arrays.array_length(last) + count]


@case("program")
def written_twice(c):
    x = F.relu(c.input(-1, 6))
    view = x.reshape([-1, 2, 3])
    paddle.assign(paddle.scale(x, 2.0, 1.0), x)
    old = F.relu6(view.reshape([-1, 6]))
    paddle.assign(paddle.scale(wobble(x), 3.0), x)
    return [old, x]


@case("program")
def xshape_is_read(c):
    y, xshape = append_op("reshape2", {"X": wobble(c.input(-1, 6))}, {"shape": [-1, 2, 3]}, ("Out", "XShape"))
    return [y.reshape([-1, 3, 2]), append_op("shape", {"Input": xshape}, dtype="int32")[0]]


@case()
def view_gradients(c):
    x = c.input(-1, 3, 4)
    x.stop_gradient = False
    y = F.relu(x).unsqueeze([1, 3]).squeeze([1]).reshape([-1, 2, 6]).transpose([0, 2, 1]).flatten(1)
    return paddle.static.gradients([F.relu(y)], [x], [c.input(-1, 12)])


@case()
def unsqueeze_forms(c):
    outputs = []
    for dtype in VIEW_DTYPES:
        x = c.input(-1, 4, dtype=dtype)
        outputs += [x.unsqueeze(1).unsqueeze([2, 0]), x.unsqueeze([-1, -1]).squeeze([0, -1])]
    x = c.input(-1, 4)
    return [*outputs, x.unsqueeze(c.ints([2, 0])), x.unsqueeze([c.ints([1]), c.ints([0])])]


@case()
def squeeze_of_a_dynamic_dim(c):
    x = c.input(-1, 2, -1)
    return [x.squeeze([2]).unsqueeze(-1).squeeze(-1), x.unsqueeze(1).squeeze([0, 1, 2])]


@case()
def reshape_forms(c):
    outputs = []
    for _ in range(3):
        target = random_factors(c.random, 2 * 3 * 5 * 7)
        for form in (target, c.ints(target), [c.ints([target[0]]), *target[1:]]):
            y = c.input(2, 3, 5, 7).reshape(form)
            outputs.append(y + y)
    return outputs


@case()
def other_size_than_declared(c):
    x = c.given([1, 2, 4, 4], *(c.numbers.normal(0, 1, (n, 2, 4, w)).astype("float32") for n, w in [(1, 4), (3, 9)]))
    shape = paddle.shape(x)
    return [F.relu(x.reshape([shape[0], 2, -1])), wobble(x).flatten(2), x.squeeze([1]).unsqueeze(1)]


@case()
def large_declared_size(c):
    x = c.given([-1, 8, 320, 400], c.numbers.normal(0, 1, (1, 8, 5, 6)).astype("float32"))
    return [F.relu(F.conv2d(wobble(x), weight(16, 8, 3, 3)))]


@case()
def swapped_loop_state(c):
    x = c.input(-1, 6)
    zero, three = paddle.full([1], 0, "int64"), paddle.full([1], 3, "int64")

    def step(i, a, b):
        return i + 1, paddle.scale(wobble(b), 1.0), F.relu(wobble(a)) + x

    first = paddle.scale(x, 2.0)
    kept = wobble(first)
    _, a, b = paddle.static.nn.while_loop(lambda i, a, b: i < three, step, [zero, first, paddle.scale(x, 2.0)])
    return [a + kept, b]


@case("pir")
def loop_from_a_parameter(c):
    """Folding leaves the parameter itself as the first state, and the second run needs it again."""
    x = c.input(6)
    zero, three = paddle.full([1], 0, "int64"), paddle.full([1], 3, "int64")
    first = paddle.scale(weight(6), 1.0)
    return paddle.static.nn.while_loop(lambda i, a: i < three, lambda i, a: (i + 1, F.relu(a) + x), [zero, first])[1:]


@case()
def settled_condition(c):
    x = c.input(-1, 6)
    is_true = paddle.shape(x.reshape([-1, 3]))[1] == 3
    return [paddle.static.nn.cond(is_true, lambda: F.relu(wobble(x)), lambda: x * 2)]


@case()
def trivial_outputs(c):
    x = c.input(-1, 6)
    folded = weight(6).reshape([2, 3]).transpose([1, 0])
    constants = [] if builds_pir() else [folded, paddle.shape(folded), paddle.full([2], 3, "int64") + 1]
    return [wobble(x), F.relu(x), x.reshape([-1, 3, 2]) + folded, *constants]


@case()
def image_into_product(c):
    image = F.relu(F.conv2d(c.input(-1, 3, 4, 4), weight(6, 3, 3, 3), weight(6)))
    rows = image.reshape([0, 6, 4]).transpose([0, 2, 1]).unsqueeze(2).squeeze(2)
    return [F.linear(rows, weight(6, 4), weight(4))]


@case()
def layers(c):
    x, v = c.input(-1, 4, 7, 6), weight(4)
    ones = paddle.ones([4]) + v * v
    return [
        F.conv2d(x, weight(4, 2, 3, 2), v, stride=2, padding=[0, 1, 2, 0], groups=2),
        F.conv2d(x, weight(4, 1, 3, 3), stride=2, padding="SAME", groups=4),
        F.conv2d(F.pad(x, [1, 1, 2, 0]), weight(2, 4, 3, 3), dilation=2),
        F.batch_norm(F.conv2d_transpose(x, weight(4, 4, 3, 3), stride=2, padding=1), v, ones, ones, v),
        F.max_pool2d(x, 2, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, 1, exclusive=False),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.adaptive_avg_pool2d(x, [3, 4]),
        F.adaptive_max_pool2d(x, 2),
        F.interpolate(x, scale_factor=1.5),
        F.interpolate(x, [3, 11], mode="bilinear"),
        F.interpolate(x, scale_factor=1.75, mode="bilinear", align_corners=True),
        F.interpolate(x, paddle.shape(x)[1:3], mode="bilinear", align_mode=1),
        F.instance_norm(x, weight=ones, bias=v),
        F.layer_norm(x, [7, 6], weight(42), weight(42)),
        paddle.nn.GroupNorm(2, 4)(x),
        F.prelu(x, v),
        F.pixel_shuffle(x, 2),
        F.channel_shuffle(x, 2),
        F.pad(x, [1, 2, 0, 1], mode="reflect"),
        F.log_softmax(x, 1),
    ]


@case("pir")
def tensor_functions(c):
    x, i, n = c.input(-1, 4, 6), c.ints([3, 0], "int64"), c.input(-1, 4, 6, dtype="int64")
    activations = [F.relu6, F.mish, F.softplus, F.elu, F.leaky_relu, F.silu, F.hardswish, F.hardsigmoid, F.softsign]
    return [
        *(function(x) for function in [*activations, paddle.square, paddle.tril, paddle.triu, F.normalize]),
        *(function(x, 1) for function in [paddle.sum, paddle.max, paddle.min, paddle.prod, paddle.argmin]),
        *paddle.topk(x, 2),
        *paddle.unstack(x, 1),
        *paddle.split(x, [1, -1, 2], 2),
        F.gelu(x, approximate=True),
        paddle.rsqrt(x * x + 1),
        paddle.pow(x, 2.0),
        paddle.clip(paddle.clip(x, -1, 2), 0, 1),
        F.pad(F.pad(x, [0, 0, 1, 0, 0, 2]), [0, 0, 0, 1, 1, 0]),
        (x > 0).sum(1),
        (x > 0).any(-1),
        n // 3,
        n % 3,
        paddle.gather(x, i, 1).reshape([-1, 2, 1, 6]),
        paddle.index_select(x, i, 2),
        paddle.take_along_axis(x, paddle.argmax(x, 1, keepdim=True), 1),
        x[:, ::2, ::-1],
        x[:, 1:][:, 1:, -1],
        paddle.flip(x, [0, 2]),
        paddle.tile(x, [2]),
        paddle.tile(i, [2, 3]),
        paddle.expand(x[:, :1], [-1, 3, -1]),
        paddle.expand_as(x[:, :1], x),
        paddle.where(x > 0, x, x[:, :1]),
        paddle.masked_fill(x, x[:, :1] > 0, 2.0),
        paddle.add_n([x, x, x[:, :1].expand([-1, 4, -1])]),
        paddle.static.setitem(x + 1, (slice(None), 1), 2.0),
        paddle.arange(paddle.shape(x)[0]),
        paddle.numel(x),
        F.one_hot(i, 5),
    ]


@case("pir")
def layer_gradients(c):
    x = c.input(-1, 3, 4)
    x.stop_gradient = False
    w, b = weight(4, 5), weight(5)
    y = F.softmax(F.sigmoid(paddle.matmul(x, w) + b) - paddle.exp(b) * paddle.sin(x).mean(2, keepdim=True))
    return paddle.static.gradients([paddle.square(y).sum(1).mean()], [x, w, b])


def random_factors(generator, count):
    """A random shape with `count` elements."""
    dims = [1] * generator.randint(1, 4)
    for prime in (2, 3, 5, 7):
        while count % prime == 0:
            dims[generator.randrange(len(dims))] *= prime
            count //= prime
    return dims


def random_view(generator, x, shape):
    """One step of a chain, and the shape after it. The batch is -1 in `shape`, and is never merged with another dim."""
    rank, batch = len(shape), shape.index(-1)
    step = generator.choice(["unsqueeze", "squeeze", "reshape", "flatten", "transpose", "kernel"])
    if step == "unsqueeze" and rank < 5:
        axes = [generator.randint(-rank - 1 - i, rank + i) for i in range(generator.randint(1, 2))]
        for axis in axes:
            at = axis % (len(shape) + 1)
            shape = [*shape[:at], 1, *shape[at:]]
        return x.unsqueeze(axes), shape
    if step == "squeeze" and rank > 1:
        axes = [generator.choice([i for i in range(rank) if i != batch]) for _ in range(generator.randint(1, 3))]
        kept = [dim for i, dim in enumerate(shape) if dim != 1 or i not in axes]
        return x.squeeze([axis - rank * generator.randint(0, 1) for axis in axes]), kept
    if step == "reshape":
        rest = random_factors(generator, -math.prod(shape))
        at = generator.choice([min(batch, len(rest)), generator.randint(0, len(rest))])
        entry = generator.choice([-1, paddle.shape(x)[batch], 0 if at == batch else -1])
        return x.reshape([*rest[:at], entry, *rest[at:]]), [*rest[:at], -1, *rest[at:]]
    if step == "flatten" and batch < rank - 1:
        first = generator.randint(batch + 1, rank - 1)
        last = generator.randint(first, rank - 1)
        return x.flatten(first, last - rank), [*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]]
    if step == "transpose":
        perm = generator.sample(range(rank), rank)
        return x.transpose(perm), [shape[axis] for axis in perm]
    if rank > 1 and shape[-1] > 0 and generator.random() < 0.3:
        return F.linear(x, weight(shape[-1], shape[-1]), weight(shape[-1])), shape
    return generator.choice([F.relu, F.softmax, paddle.assign, lambda y: y * 2, lambda y: y + y])(x), shape


def view_chains(c, count=6):
    outputs = []
    for _ in range(count):
        shape = [-1, *random_factors(c.random, c.random.choice([6, 12, 30, 42]))]
        x = c.input(*shape, sizes=(1, 3))
        if len(shape) == 4 and c.random.random() < 0.5:
            x = F.conv2d(x, weight(shape[1], shape[1], 1, 1))
        for _ in range(c.random.randint(2, 7)):
            x, shape = random_view(c.random, x, shape)
        outputs.append(F.leaky_relu(x))
    return outputs


def write_case(folder, build, seed):
    c = Case(seed)
    paddle.seed(seed)
    save_static(str(folder / "model"), lambda: (c.inputs, build(c)))
    for i, feed in enumerate(c.feeds):
        np.savez(folder / f"inputs{i}.npz", **feed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--chains", type=int, default=0, help="also write this many programs of random view chains")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for seed in range(options.seed, options.seed + options.chains):
        write_case(options.folder / f"chains_{seed}", view_chains, seed)
    for name in options.names or CASES:
        write_case(options.folder / name, CASES[name], options.seed)


if __name__ == "__main__":
    main()
