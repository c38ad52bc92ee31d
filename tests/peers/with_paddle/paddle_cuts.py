"""Cuts a model in two at a tensor, renames the ends, and requires of Paddle that the halves give what the whole does.

Usage: paddle_cuts.py REFOLD MODEL_FOLDER SCRATCH TENSOR...
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from paddle_referee import Model, isolated, run


def make_part(refold: str, whole: Model, folder: Path, *options: str) -> Model:
    command = [refold, "optimize", str(whole.program), str(folder / whole.program.name), "--json", "--device=cpu"]
    report = json.loads(subprocess.run([*command, *options], capture_output=True, check=False).stdout)
    assert report.get("verification", {}).get("status") == "verified", report
    return Model(folder)


def check_cut(refold: str, whole: Model, scratch: Path, tensor: str) -> None:
    feed = whole.feeds()[0]
    expected = run(whole.predictor("plain"), feed)
    first_input, first_output = next(iter(feed)), next(iter(expected))
    ends = [f"--rename={first_input}=start", f"--keep-output={tensor}"]
    front = make_part(refold, whole, scratch / "front", *ends)
    renames = [f"--rename={tensor}=middle", f"--rename={first_output}=end"]
    back = make_part(refold, whole, scratch / "back", f"--cut-input={tensor}", *renames)
    for level in ("plain", "optimized"):
        middle = run(front.predictor(level), feed | {"start": feed[first_input]})
        assert list(middle) == [tensor]
        actual = run(back.predictor(level), feed | {"middle": middle[tensor]})
        assert list(actual) == ["end", *list(expected)[1:]]
        for got, want in zip(actual.values(), expected.values(), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4)


if __name__ == "__main__":
    for index, name in enumerate(sys.argv[4:]):
        isolated(check_cut, sys.argv[1], Model(Path(sys.argv[2])), Path(sys.argv[3]) / str(index), name)
        print(f"{name}: ok")
