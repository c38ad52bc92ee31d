"""Optimizes random programs of views, products and loops, and runs the results in Paddle's default predictor.

    python paddle_random.py FOLDER [--refold build/refold] [--count COUNT] [--seed SEED]

The format is chosen as for paddle_exports.py. A result must agree with its original as run without Paddle's
optimizations, unless the default predictor gets the original wrong too. Programs that do not match stay in FOLDER.
"""

import argparse
import collections
import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

from paddle_cases import random_factors, random_view, weight, wobble, write_case
from paddle_exports import F, builds_pir, paddle
from paddle_referee import Mismatch, Model, PaddleFailed, agrees_by_default, isolated, predict

# Only some of these have a oneDNN kernel, and so leave their result in its layout.
FUNCTIONS = [F.relu, F.sigmoid, F.softmax, F.leaky_relu, F.gelu, F.hardswish, paddle.tanh, lambda x: x * 0.5]
FUNCTIONS += [paddle.sin, paddle.cos, F.hardsigmoid]


def no_op(c, x, shape):
    """Something that folds away, and so brings its neighbours together."""
    perm = c.random.sample(range(len(shape)), len(shape))
    return c.random.choice(
        [
            wobble if 1 < len(shape) < 5 else paddle.assign,
            paddle.assign,
            lambda x: x.reshape([-1]).reshape(shape),
            lambda x: x.transpose(perm).transpose([perm.index(axis) for axis in range(len(shape))]),
            lambda x: paddle.scale(x, 1.0),
            lambda x: F.dropout(x, 0.5, training=False),
        ]
    )(x), shape


def function(c, x, shape):
    return c.random.choice(FUNCTIONS)(x), shape


def view(c, x, shape):
    return random_view(c.random, x, shape)


def reshape(c, x, shape):
    shape = [-1, *random_factors(c.random, -math.prod(shape))]
    y = x.reshape(paddle.shape(x.reshape(shape)) if c.random.random() < 0.15 else shape)
    if not builds_pir():
        y.desc.set_shape(shape)  # which it does not infer from a computed target
    return y, shape


def transpose(c, x, shape):
    perm = [0, *c.random.sample(range(1, len(shape)), len(shape) - 1)]
    return x.transpose(perm), [shape[axis] for axis in perm]


def linear(c, x, shape):
    if shape[-1] < 0:
        return x, shape
    width = c.random.choice([2, 4, 6, 12])
    product = paddle.matmul(x, weight(shape[-1], width))
    return product + weight(width) if c.random.random() < 0.7 else product, [*shape[:-1], width]


def attention(c, x, shape):
    if len(shape) < 3 or -1 in shape[-2:]:
        return x, shape
    swap = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    keys = no_op(c, x, shape)[0].transpose(swap)
    return paddle.matmul(F.softmax(paddle.matmul(x, keys) * 0.1), alike(c, shape)(x)), shape


def image_layer(c, x, shape):
    if len(shape) != 4 or shape[0] != -1:
        channels, height, *rest = *random_factors(c.random, -math.prod(shape)), 1
        shape = [-1, channels, height, math.prod(rest)]
        x = x.reshape(shape)
    if c.random.random() < 0.2:
        return F.max_pool2d(x, 3, 1, 1), shape
    channels = c.random.choice([2, 6, 16])
    x = F.conv2d(x, weight(channels, shape[1], 1, 1), weight(channels) if c.random.random() < 0.5 else None)
    if c.random.random() < 0.4:
        mean = weight(channels)
        x = F.batch_norm(x, mean, paddle.ones([channels]) + mean * mean, weight(channels), weight(channels))
    return x, [-1, channels, *shape[2:]]


def residual(c, x, shape):
    other = alike(c, shape)(x)
    return c.random.choice([lambda: x + other, lambda: other + x, lambda: x * other])(), shape


def join(c, x, shape):
    axis = c.random.randrange(len(shape))
    if shape[axis] < 0:
        return x, shape
    parts = paddle.split(paddle.concat([x, alike(c, shape)(x)], axis), 2, axis)
    return parts[0] - parts[1] if c.random.random() < 0.5 else parts[1], shape


def alike(c, shape):
    """A function of a few steps that keeps the shape. Its weights are made now, since a block cannot declare any."""
    weights = [weight(shape[-1], shape[-1]), weight(shape[-1])] if shape[-1] > 0 else None

    def steps(x):
        for step in c.random.choices([no_op, no_op, function, None], k=c.random.randint(1, 3)):
            if step:
                x = step(c, x, shape)[0]
            elif weights:
                x = F.linear(x, *weights)
        return x

    return steps


def loop(c, x, shape):
    trips = paddle.full([1], c.random.randint(0, 3), "int64")
    update = alike(c, shape)
    states = [alike(c, shape)(x) for _ in range(c.random.randint(1, 2))]

    def trip(i, *states):
        mixed = [state + x if c.random.random() < 0.3 else state for state in reversed(states)]
        return i + 1, *map(update, mixed)

    _, *states = paddle.static.nn.while_loop(lambda i, *_: i < trips, trip, [paddle.full([1], 0, "int64"), *states])
    return sum(states[1:], states[0]), shape


def branch(c, x, shape):
    condition = paddle.shape(x)[shape.index(-1)] > c.random.choice([-1, 1])
    side = alike(c, shape)
    return paddle.static.nn.cond(condition, lambda: side(x), lambda: side(x)), shape


STEPS = {no_op: 6, function: 3, view: 5, reshape: 6, transpose: 6, linear: 5, attention: 1, image_layer: 2}
STEPS |= {residual: 1, join: 0.5, loop: 1.5, branch: 0.5}


def program(c):
    shape = [-1, *random_factors(c.random, c.random.choice([12, 24, 48]))]
    x = c.input(*shape, sizes=(1, 3))
    outputs, kept = [], []
    for step in c.random.choices(list(STEPS), list(STEPS.values()), k=c.random.randint(4, 12)):
        if c.random.random() < 0.05:
            outputs.append(paddle.sin(x))
        if c.random.random() < 0.1:
            kept.append((x, shape))
        x, shape = step(c, x, shape)
    return outputs + [function(c, *end)[0] for end in [(x, shape), *kept]]


def judge(folder, refold):
    """A word for the outcome. Raises at a failure."""
    original = Model(folder / "original")
    if not original.parameters and original.program.suffix == ".pdmodel":
        original.parameter_file.touch()
    command = [refold, "optimize", original.program, f"{folder}/result/", "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Mismatch(f"refold exits with {done.returncode}: {done.stderr.strip()[-400:]}")
    try:
        expected = isolated(predict, original, original.feeds(), "plain")
    except PaddleFailed:
        return "refused"
    try:
        agrees_by_default(Model(folder / "result"), original.feeds(), expected)
    except (Mismatch, PaddleFailed) as error:
        try:
            agrees_by_default(original, original.feeds(), expected)
        except (Mismatch, PaddleFailed):
            return "faulty as exported"
        raise error
    return "matched"


def judge_seeds(parent, refold, seeds):
    """Counts the outcomes, and prints each failure."""
    outcomes = collections.Counter()
    for seed in seeds:
        folder = parent / str(seed)
        shutil.rmtree(folder, ignore_errors=True)
        write_case(folder / "original", program, seed)
        try:
            outcome = judge(folder, refold)
        except (Mismatch, PaddleFailed) as error:
            outcome = "failed"
            print(f"{folder}: {error}", flush=True)
        outcomes[outcome] += 1
        if outcome == "matched":
            shutil.rmtree(folder)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--refold", default="build/refold")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1, help="of the first program")
    options = parser.parse_args()
    outcomes = judge_seeds(options.folder, options.refold, range(options.seed, options.seed + options.count))
    print(json.dumps(outcomes))
    return 1 if outcomes["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
