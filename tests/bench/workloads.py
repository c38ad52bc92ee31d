"""The inputs on which the models are timed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench

# Where the folder has these, the targets are about them alone.
HEADLINE_SHAPES = {
    "resnet50": [1, 3, 224, 224],
    "bert_base": [1, 128],
    "vit_tiny": [1, 3, 224, 224],
    "ppocr_rec": [1, 3, 48, 320],
}
# For the models that come with refold.
EXAMPLE_SHAPES = {"encoder": [4, 32], "cnn": [1, 3, 224, 224]}
# NumPy's names for refold's types.
DTYPES = {
    "bool": "bool",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Workload:
    original: Path
    folded: Path
    inputs: dict[str, Any]
    options: list[str]  # that give refold those inputs

    def describe(self) -> str:
        return "x".join(map(str, next(iter(self.inputs.values())).shape))


def make_input(random: np.random.Generator, given: list[int] | dict[str, Any], dtype: np.dtype[Any]) -> Any:
    """From a shape, or an object with a value or a shape and a range. Without a range integers are 1, which is a valid
    token, mask and index."""
    spec = given if isinstance(given, dict) else {"shape": given, "low": -1 if dtype.kind == "f" else 1, "high": 1}
    if "value" in spec:
        return np.asarray(spec["value"], dtype)
    if dtype.kind == "f":
        return np.asarray(random.uniform(spec["low"], spec["high"], spec["shape"]), dtype)
    return np.asarray(random.integers(spec["low"], spec["high"], spec["shape"], endpoint=True), dtype)


def prepare(bench: Bench, name: str, shape: list[int] | None) -> Workload:
    """Every input has `shape`. Without one, a case.json beside the model gives the sizes, or else refold does."""
    original, folded = bench.models[name], bench.scratch / "folded.onnx"
    bench.refold("optimize", original, folded, "--no-verify")
    random = np.random.default_rng(0)
    case = original.with_name("case.json")
    feed = json.loads(case.read_text())["feeds"][0] if case.exists() else {}
    inputs, options = {}, []
    for index, entry in enumerate(bench.refold("run", folded)["inputs"]):
        dtype = np.dtype(DTYPES[entry["dtype"]])
        given = feed.get(entry["name"], entry["shape"]) if shape is None else shape
        inputs[entry["name"]] = make_input(random, given, dtype)
        np.save(bench.scratch / f"input{index}.npy", inputs[entry["name"]])
        options += ["--input", f"{entry['name']}={bench.scratch}/input{index}.npy"]
    return Workload(original, folded, inputs, options)


def chosen_models(bench: Bench, preferred: Mapping[str, list[int] | None]) -> dict[str, list[int] | None]:
    found = {name: shape for name, shape in preferred.items() if name in bench.models}
    return found or {name: EXAMPLE_SHAPES.get(name) for name in bench.models}
