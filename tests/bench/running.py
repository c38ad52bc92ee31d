"""Workloads, and two comparisons on them: a result beside its original, and OpenCL beside the CPU."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from harness import Bench, print_figure, print_heading, print_mean, print_row

# Where the folder has these, the targets are about them alone.
HEADLINE_SHAPES = {
    "resnet50": [1, 3, 224, 224],
    "bert_base": [1, 128],
    "vit_tiny": [1, 3, 224, 224],
    "ppocr_rec": [1, 3, 48, 320],
}
# For the models that come with refold.
EXAMPLE_SHAPES = {"encoder": [4, 32], "cnn": [1, 3, 224, 224]}
ROUND_SECONDS = 1.0
DTYPES = {"f16": "float16", "f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64", "bool": "bool"}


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


def open_session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_refold(bench: Bench, workload: Workload, device: str, threads: int, repeat: int) -> dict[str, Any]:
    options = ["--device", device, "--threads", threads, "--repeat", repeat]
    return bench.refold("run", workload.folded, *workload.options, *options)


def repeats_for(bench: Bench, workload: Workload, device: str, threads: int) -> int:
    return min(max(int(1e3 * ROUND_SECONDS / run_refold(bench, workload, device, threads, 1)["median_ms"]), 5), 1000)


def time_in_turns(models: tuple[Path, Path], inputs: dict[str, Any]) -> list[float]:
    """The best processor time of each in ONNX Runtime, on one thread."""
    sessions = [open_session(model) for model in models]
    times: list[list[float]] = [[], []]
    while len(times[0]) < 4 or sum(times[0]) < 500 * ROUND_SECONDS:
        for session, found in zip(sessions, times, strict=True):
            start = time.thread_time()
            session.run(None, inputs)
            found.append(1e3 * (time.thread_time() - start))
    return [min(found) for found in times]


def compare_results_with_originals(bench: Bench) -> None:
    print_heading("Milliseconds in ONNX Runtime", "model", "input", "original", "result", "ratio")
    ratios = []
    for name in bench.models:
        workload = prepare(bench, name, (EXAMPLE_SHAPES | HEADLINE_SHAPES).get(name))
        before, after = time_in_turns((workload.original, workload.folded), workload.inputs)
        ratios.append(after / before)
        print_row(name, workload.describe(), f"{before:.3f}", f"{after:.3f}", f"{ratios[-1]:.2f}")
    print()
    print_mean("Time of the result over the original's", ratios, at_most=1)
    print_figure("The worst single ratio, with 5% allowed for noise", max(ratios), at_most=1.05)


def compare_opencl_with_cpu(bench: Bench) -> None:
    devices = bench.refold("devices")["devices"]
    if not devices:
        print("\nOpenCL is not measured: there is no device.")
        return
    print_heading(
        f"Milliseconds to run on {json.dumps(devices[0]['name'])}", "model", "OpenCL", "CPU", "ratio", "fell back"
    )
    ratios, fallbacks = [], 0
    for name, shape in chosen_models(bench, HEADLINE_SHAPES).items():
        workload = prepare(bench, name, shape)
        device, cpu = (
            run_refold(bench, workload, kind, bench.threads, repeats_for(bench, workload, kind, bench.threads))
            for kind in ("opencl", "cpu")
        )
        ratios.append(device["median_ms"] / cpu["median_ms"])
        fallbacks += device["fallback_nodes"]
        print_row(
            name, f"{device['median_ms']:.2f}", f"{cpu['median_ms']:.2f}", f"{ratios[-1]:.2f}", device["fallback_nodes"]
        )
    print()
    print_mean(
        "Time on OpenCL over that on the CPU",
        ratios,
        at_most=5 if HEADLINE_SHAPES.keys() & bench.models.keys() else None,
    )
    print_figure("Nodes that fell back to the CPU", fallbacks, at_most=0)
