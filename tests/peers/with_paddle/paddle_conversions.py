"""Paddle's side of the tests of conversion.

python paddle_conversions.py write FOLDER       exports programs, each with inputs and the outputs that Paddle gives
python paddle_conversions.py check FOLDER NAME  runs each model's copy in its subfolder NAME, with the defaults
"""

import sys
from pathlib import Path

import numpy as np
from paddle_cases import CASES, F, paddle, weight, write_case
from paddle_referee import Model, compare, predict


def detections(c):
    def scene(batch):
        corners = c.numbers.uniform(0, 30, (batch, 40, 2))
        boxes = np.concatenate([corners, corners + c.numbers.uniform(-2, 30, corners.shape)], 2)
        return boxes.astype("float32"), c.numbers.uniform(0, 1, (batch, 3, 40)).astype("float32")

    boxes, scores = zip(scene(1), scene(3), strict=True)
    boxes, scores = c.given([-1, -1, 4], *boxes), c.given([-1, 3, -1], *scores)
    suppress = paddle._C_ops.multiclass_nms3
    return [
        *suppress(boxes, scores, None, 0.2, 20, 12, 0.3, True, 1.0, -1),
        *suppress(boxes, scores, None, 0.5, -1, -1, 0.4, False, 1.0, 1),
    ]


def tags(c):
    emissions = c.input(-1, 6, 5, sizes=(1, 3))
    lengths = c.given([-1], np.array([4]), np.array([6, 1, 3]))
    return [
        output
        for bounded in (True, False)
        for output in paddle._C_ops.viterbi_decode(emissions, weight(5, 5), lengths, bounded)
    ]


def steps(c):
    x = c.input(-1, 6)
    table = paddle.zeros([paddle.shape(x)[0], 4, 6])

    def step(i, state, table):
        state = paddle.static.nn.cond(state.sum() > 0, lambda: state - 1, lambda: F.relu(state) + x)
        return i + 1, state, paddle.static.setitem(table, (slice(None), i), state)

    first = [paddle.full([], 0, "int64"), x * 2, table]
    return paddle.static.nn.while_loop(lambda i, state, table: i < 3, step, first)[1:]


def parts(c):
    x = c.input(-1, 4, 6)
    return [
        paddle.static.setitem(x + 1, (slice(None), slice(1, 4, 2), -1), x[:, :2, 0]),
        x[:, 3:0:-2, ::-1],
        x[:, -1],
        paddle.remainder(x, paddle.full([], -1.5)),
        *paddle.split(x, [1, 2, -1], 2),
        paddle.expand(x[:, :1], [-1, 3, -1]),
        x.unsqueeze([2, 0]).flatten(1, 3),
    ]


def corners(c):
    """Each is miscomputed by some runtime if it is translated word for word."""
    x, scalar = c.input(-1, 4, 6), c.input()
    return [
        1.0 / x,
        x[:, :1] / x,
        paddle.where(x > 0, 1.0, 0.5),
        paddle.expand(x[:, 0], [2, -1, -1]),
        F.layer_norm(x, [6], weight(6)),
        x.transpose([-1, 0, 1]),
        paddle.gather(x, c.ints([5, 0]), -1),
        x[:, c.ints(-1, "int64")],
        x[:, paddle.full([], -1, "int64")],
        x[0, 1, 2],
        F.max_pool2d(x.unsqueeze(1), 1, 3, "SAME"),
        F.interpolate(x.unsqueeze(1), scale_factor=0.5),
        F.softmax(scalar, 0),
    ]


def stated_sizes(c):
    """At the first sizes, dividing by the scale would pick other pixels. The last are a multiple for every image."""
    x = c.input(-1, 2, 14, 26)
    half = F.max_pool2d(x, 2)
    return [
        F.interpolate(x, [46, 22]),
        F.interpolate(x, paddle.shape(c.input(-1, 1, 46, 22))[2:]),
        F.interpolate(half, paddle.shape(half)[2:] + paddle.shape(half)[2:]),
    ]


def only_to_onnx(c):
    """Paddle 2 has no empty tensors, and oneDNN no transposed product with a vector."""
    ids = c.given([-1, -1, 4], np.arange(24).reshape(2, 3, 4), np.zeros((2, 0, 4), "int64"))
    x = ids.astype("float32")
    targets = c.given([2], np.array([0, -1]), np.array([10, 0]))
    product = paddle.matmul(c.input(-1, 3, 4), c.input(3), transpose_x=True)
    return [ids.reshape([0, 0, 2, 2]), ids.reshape([0, -1, 2]), x.reshape(targets), product]


REUSED = [
    "awkward_scales",
    "channels_last",
    "layers",
    "squeeze_of_a_dynamic_dim",
    "tensor_arrays",
    "write_through_view",
]
PROGRAMS = {build.__name__: build for build in (corners, detections, only_to_onnx, parts, stated_sizes, steps, tags)}


def write(folder):
    for name, build in (PROGRAMS | {name: CASES[name] for name in REUSED}).items():
        write_case(folder / name, build, 1)
        model = Model(folder / name)
        for i, outputs in enumerate(predict(model, model.feeds(), "plain")):
            np.savez(folder / name / f"outputs{i}.npz", **outputs)


def check(folder, copy):
    for original in sorted(path.parent for path in folder.glob(f"*/{copy}")):
        feeds = [dict(np.load(path)) for path in sorted(original.glob("inputs*.npz"))]
        for i, outputs in enumerate(predict(Model(original / copy), feeds, "oneDNN")):
            compare(original.name, dict(np.load(original / f"outputs{i}.npz")), outputs)
        print(original.name, "matches")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
