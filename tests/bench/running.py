"""Two comparisons of the time to run: a result beside its original, and OpenCL beside the CPU."""

import json
import time
from pathlib import Path
from typing import Any

import onnxruntime
from harness import Bench, print_figure, print_heading, print_mean, print_row
from workloads import EXAMPLE_SHAPES, HEADLINE_SHAPES, Workload, chosen_models, prepare

ROUND_SECONDS = 1.0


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
