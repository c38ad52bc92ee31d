"""One runtime with one model, in a process of its own so that its threads and its memory are its alone.

Usage: racer.py RUNTIME MODEL INPUTS.npz OUTPUT.npy THREADS

It saves the model's first output. Then, for each number of seconds that it reads, it runs for about that long and
prints the median milliseconds of a step and its peak memory in bytes.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, Any]
Step = Callable[[Arrays], list[Any]]
TOKENS = 128


def open_refold(model: str, threads: int) -> Step:
    import refold

    session = refold.Session(model, threads=threads)
    return lambda inputs: list(session.run(inputs).values())


def open_onnxruntime(model: str, threads: int) -> Step:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)


def open_openvino(model: str, threads: int) -> Step:
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True).values())


RUNTIMES = {"refold": open_refold, "onnxruntime": open_onnxruntime, "openvino": open_openvino}


def cache_names(inputs: Arrays) -> list[str]:
    """A decoder takes its cache in these inputs, and gives it back in the outputs after the first."""
    return [name for name in inputs if name.startswith("past")]


def decode(step: Step, inputs: Arrays) -> Any:
    """One token a step, from an empty cache. Returns the last scores."""
    cache = {name: inputs[name][:1, :, :0] for name in cache_names(inputs)}
    for position in range(TOKENS):
        token = {"input_ids": np.array([[position]], np.int64), "attention_mask": np.ones((1, position + 1), np.int64)}
        scores, *grown = step(token | cache)
        cache = dict(zip(cache, grown, strict=True))
    return scores


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def median_ms(run: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main(runtime: str, model: str, inputs_path: str, output_path: str, threads: str) -> None:
    step, inputs = RUNTIMES[runtime](model, int(threads)), dict(np.load(inputs_path))
    steps = TOKENS if cache_names(inputs) else 1

    def run() -> Any:
        return decode(step, inputs) if steps > 1 else step(inputs)[0]

    np.save(output_path, run())
    for seconds in sys.stdin:
        print(json.dumps([median_ms(run, float(seconds)) / steps, peak_bytes()]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
