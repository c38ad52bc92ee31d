"""Shows each row of src/formats/paddle/faults/known_faults.c: the default predictor gets a small program wrong, and
gets refold's result for it right.

    python paddle_faults.py FOLDER [NAME...] [--refold build/refold] [--random COUNT]

The format is chosen as for paddle_exports.py. Prints, as JSON, the faults that this Paddle has in that format.
"""

import argparse
import json
from pathlib import Path

from paddle_cases import weight, write_case
from paddle_exports import F, append_op, builds_pir, paddle
from paddle_random import judge, judge_seeds
from paddle_referee import Mismatch, Model, PaddleFailed, agrees_by_default, isolated, predict

FAULTS = {}
RACES = ["state_from_onednn"]  # about every third run is wrong


def fault(only=None):
    def register(build):
        if only is None or (only == "pir") == builds_pir():
            FAULTS[build.__name__] = build
        return build

    return register


def image(c):
    return F.conv2d(c.input(-1, 4, 3, 5), weight(16, 4, 1, 1))


def linear(x, width=4):
    return F.linear(x, weight(x.shape[-1], width), weight(width))


def three_trips(step, *states):
    zero, three = paddle.full([1], 0, "int64"), paddle.full([1], 3, "int64")
    return paddle.static.nn.while_loop(lambda i, *_: i < three, lambda i, *s: (i + 1, *step(*s)), [zero, *states])[1:]


@fault("pir")
def overwritten_operand(c):
    x, y = F.relu(c.input(-1, 3, 4)), F.relu(c.input(-1, 3, 4))
    return [paddle.sin(x), F.sigmoid(x), F.silu(y.unsqueeze(1)), F.sigmoid(y)]


@fault("pir")
def loop_state_layout(c):
    return [paddle.sin(*three_trips(lambda x: [F.relu(x)], paddle.cos(c.input(-1, 4))))]


@fault("pir")
def output_fetched_twice(c):
    x = c.input(-1, 4)
    return [paddle.sin(x), paddle.sin(x), paddle.sin(x)]


@fault()
def image_into_product(c):
    return [paddle.matmul(image(c), c.input(-1, 16, 5, 2))]


@fault()
def reshaped_image_into_product(c):
    return [paddle.matmul(image(c).reshape([0, 16, 15]).transpose([0, 2, 1]), c.input(-1, 16, 2))]


@fault("pir")
def convolution_and_leaky_relu(c):
    return [F.leaky_relu(image(c))]


@fault()
def two_activations(c):
    return [F.relu(F.hardswish(linear(c.input(-1, 3, 5)))), paddle.tanh(F.sigmoid(image(c)))]


@fault("pir")
def two_scales(c):
    return [paddle.cos(paddle.floor(linear(c.input(-1, 3, 5)) * 0.3 * 7))]


@fault("pir")
def fused_view_into_list(c):
    rows = c.input(-1, 2, 3, 4).transpose([0, 2, 3, 1]).reshape([-1, 24])
    outer = c.input(-1, 2, 3, 4).transpose([0, 2, 3, 1]).reshape([-1, 24])
    weights = weight(24, 4), weight(4)
    [total] = three_trips(lambda x: [x + F.linear(outer, *weights)], c.input(-1, 4))
    return [paddle.concat([rows, c.input(-1, 2)], 1), total]


@fault("pir")
def two_fused_views(c):
    return [linear(c.input(-1, 2, 3, 4).transpose([0, 2, 1, 3]).reshape([-1, 6, 4]), 6).reshape([-1, 6, 2, 3])]


@fault()
def unordered_unsqueeze(c):
    return [F.relu(F.relu(c.input(-1, 2, 3)).transpose([0, 2, 1]).unsqueeze([2, 0]))]


@fault()
def lenient_squeeze(c):
    return [F.relu(F.relu(c.input(-1, 1, 2, 3)).squeeze([1, 2]).transpose([0, 2, 1]))]


@fault("pir")
def squeeze_of_needed_tensor(c):
    x = F.relu(c.input(-1, 2, 1, 3))
    return [F.relu(x.squeeze(2).transpose([0, 2, 1])), F.sigmoid(x)]


@fault("program")
def computed_target(c):
    x, like = F.relu(c.input(-1, 2, 3)), c.input(-1, 6)
    return [F.relu(x.transpose([0, 2, 1]).reshape(paddle.shape(like)))]


@fault("program")
def wide_linear_layer(c):
    return [paddle.tanh(linear(c.input(-1, 2, 2, 3, 5)))]


@fault("program")
def scaled_product_that_is_needed(c):
    product = paddle.matmul(c.input(-1, 4), weight(4, 3))
    return [F.relu(product * 0.5), F.sigmoid(product)]


@fault("program")
def dropout_of_state(c):
    first = F.dropout(c.input(-1, 4), 0.5, training=False)
    return [F.relu(*three_trips(lambda x: [x * 0.5], first))]


def slowly(x):
    """Takes long enough for another operator to overtake it."""
    for _ in range(12):
        x = paddle.sin(x)
    return x


@fault("program")
def state_from_onednn(c):
    x = c.input(-1, 4096)

    def step(a, b):  # elementwise_max has no oneDNN kernel
        return [*append_op("elementwise_max", {"X": slowly(a), "Y": b}, {"axis": -1}), paddle.cos(x)]

    return three_trips(step, paddle.assign(x), F.relu(x))


@fault("program")
def expansion_to_new_axes(c):
    return [paddle.expand(c.input(-1, 3), [2, -1, 3])]


@fault("program")
def filled_scalar(c):
    return [c.input(-1, 3) - paddle.full([], 0.1), paddle.stack([c.input(), paddle.full([], 2.0)])]


@fault("program")
def broadcast_dividend(c):
    x = c.input(-1, 3, 4)
    return [c.input(-1, 1, 4) / x, *append_op("elementwise_div", {"X": c.input(3), "Y": x}, {"axis": 1})]


@fault("program")
def last_index_up_to_zero(c):
    bounds = {"axes": [1], "starts": [-1], "ends": [0], "infer_flags": [-1], "decrease_axis": [1]}
    return append_op("slice", {"Input": c.input(-1, 3, 4)}, bounds)


@fault()
def slice_to_scalar(c):
    return [F.relu(c.input(-1, 4))[0, -1]]


def is_miscomputed(model, feeds):
    try:
        agrees_by_default(model, feeds, isolated(predict, model, feeds, "plain"))
    except (Mismatch, PaddleFailed):
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--refold", default="build/refold")
    parser.add_argument("--random", type=int, default=0, metavar="COUNT", help="also judge this many random programs")
    options = parser.parse_args()
    real, outcomes = [], {}
    for name in options.names or FAULTS:
        build = FAULTS[name]
        folder = options.folder / name
        # A program in which nothing folds would be copied as it is.
        write_case(
            folder / "original", lambda c, build=build: [*build(c), paddle.cos(c.input(2).reshape([1, 2]).flatten())], 1
        )
        outcomes[name] = judge(folder, options.refold)
        original = Model(folder / "original")
        feeds, attempts = (original.feeds() * 20, 30) if name in RACES else (original.feeds(), 1)
        if any(is_miscomputed(original, feeds) for _ in range(attempts)):
            real.append(name)
        if outcomes[name] == "refused" or name in RACES:  # a fault may strike with Paddle's optimizations off too
            outcomes[name] = "failed" if is_miscomputed(Model(folder / "result"), feeds) else "matched"
    random = judge_seeds(options.folder / "random", options.refold, range(1, 1 + options.random))
    print(json.dumps({"real": real, "outcomes": outcomes, "random": random}))


if __name__ == "__main__":
    main()
