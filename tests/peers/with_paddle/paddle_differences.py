"""Writes a program for each view on which Paddle and ONNX disagree, and prints, as JSON, the shape that Paddle's own
kernel gives it: null for an error.

    python paddle_differences.py FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
from paddle_exports import paddle, save_static

ROWS = [
    *(("unsqueeze", [3, 4], axes) for axes in ([2, 0], [1, 0], [-2, -1], [3, 0], [0, 0], [-1, -1])),
    ("squeeze", [1, 3, 1], [0, 1]),
    ("squeeze", [1, 3, 1], []),
    ("squeeze", [], [0]),
    ("reshape", [2, 0, 3], [0, 0, 3]),
    ("reshape", [3, 2, 0], [10, 0]),
    ("reshape", [3, 2, 0], [0, -1]),
    ("reshape", [2, 0, 4], [0, -1, 2, 2]),
    ("reshape", [2, 0, 4], [0, 0, -1]),
    ("reshape", [0, 3, 4], [-1, 12]),
    ("reshape", [2, 3], [0, 3]),
    ("reshape", [2, 3], [0, 0, 0]),
    ("reshape", [1], []),
    ("flatten", [2, 3, 4, 5], [2, 3]),
    ("flatten", [], [0, 0]),
    ("transpose", [2, 3, 4], [0, -1, 1]),
]


def apply(name, x, argument):
    return paddle.flatten(x, *argument) if name == "flatten" else getattr(paddle, name)(x, argument)


def write_row(folder, name, shape, argument):
    x = np.zeros(shape, "float16")
    inputs = {"x": x}
    try:
        expected = apply(name, paddle.to_tensor(x.astype("float32")), argument).shape
    except ValueError:
        expected = None
        inputs["argument"] = np.array(argument, "int32")  # as a constant, the export would refuse it

    def build():
        declared = [paddle.static.data("x", [-1] * len(shape), "float16")]
        if expected is None:
            declared.append(paddle.static.data("argument", [len(argument)], "int32"))
        return declared, [apply(name, declared[0], declared[1] if expected is None else argument)]

    save_static(str(folder / "model"), build)
    for input_name, values in inputs.items():
        np.save(folder / f"{input_name}.npy", values)
    paths = {input_name: str(folder / f"{input_name}.npy") for input_name in inputs}
    return {"row": [name, shape, argument], "model": str(folder), "inputs": paths, "shape": expected and list(expected)}


if __name__ == "__main__":
    print(json.dumps([write_row(Path(sys.argv[1]) / str(i), *row) for i, row in enumerate(ROWS)]))
