"""Exports a program with tensors of high rank, lowers it, and requires of Paddle that it gives what it did.

Usage: paddle_ranks.py write FOLDER, in the format to export in; then paddle_ranks.py check FOLDER REFOLD
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from paddle_cases import Case, weight, write_case
from paddle_exports import F, paddle
from paddle_referee import Model, isolated, predict

# Each takes float32[batch, 2, 3, 2, 4].
STEPS: dict[str, Callable[[Any], Any]] = {
    "shuffle": lambda x: x.transpose([0, 3, 2, 1, 4]),
    "heads": lambda x: F.gelu(x.transpose([2, 0, 3, 1, 4])[1]),
    "reversal": lambda x: F.sigmoid(x).transpose([4, 3, 2, 1, 0]).transpose([4, 0, 1, 2, 3]),
    "broadcast": lambda x: x * x.mean([1, 3], keepdim=True) + paddle.where(x > 0, x, x * 2),
    "softmax": lambda x: F.softmax(x, axis=2),
    "parts": lambda x: paddle.concat(paddle.split(x, [1, 2], axis=2)[::-1], axis=2),
    "stack": lambda x: paddle.stack([x, F.relu(x)], axis=2),
    "expand": lambda x: x.unsqueeze(2).expand([-1, 2, 3, 3, 2, 4]),
    "tile": lambda x: x.tile([1, 1, 2, 1, 1]),
    "product": lambda x: paddle.matmul(x, x, transpose_y=True),
    "norm": lambda x: F.layer_norm(x, [4]),
    "slice": lambda x: x[:, 1:, :2, :, 1:3],
}


def check(refold: str, folder: Path) -> None:
    original, lowered = Model(folder), folder.with_name(f".{folder.name}")
    command = [refold, "optimize", str(original.program), str(lowered / original.program.name), "--max-rank=4"]
    done = subprocess.run([*command, "--json", "--device=cpu"], capture_output=True, check=False)
    report = json.loads(done.stdout)
    assert report.get("verification", {}).get("status") == "verified", report.get("error", done.stderr)
    for level in ("plain", "optimized"):
        runs = (predict(model, original.feeds(), level) for model in (original, Model(lowered)))
        for expected, actual in zip(*runs, strict=True):
            for want, got in zip(expected.values(), actual.values(), strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


def build(c: Case) -> list[Any]:
    x = (c.input(-1, 48) * weight(48)).reshape([0, 2, 3, 2, 4])
    return [step(x).flatten(1) for step in STEPS.values()]


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write_case(Path(sys.argv[2]), build, 1)
    else:
        isolated(check, sys.argv[3], Path(sys.argv[2]))
