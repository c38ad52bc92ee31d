"""refold's Session on a folded model, beside ONNX Runtime and OpenVINO on the original."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import racer
from harness import Bench, megabytes, print_figure, print_heading, print_mean, print_row
from workloads import HEADLINE_SHAPES, Workload, chosen_models, prepare

# Where the folders have these, the targets are about them alone. A decoder's sizes come from racer.py.
RACED_SHAPES: dict[str, list[int] | None] = {
    **HEADLINE_SHAPES,
    "swin_t": [1, 3, 224, 224],
    "whisper_encoder": [1, 80, 3000],
    "ppocr_det": [1, 3, 640, 640],
    "mobilenet_v3": [1, 3, 224, 224],
    "distilbert_int8": [1, 128],
    "resnet50_qdq": [1, 3, 224, 224],
    "llama_past": None,
    "llama_past_int4": None,
}
PACKAGE = Path(__file__).resolve().parents[2] / "src" / "python" / "refold"
TURNS = 8
TURN_SECONDS = 0.25


class Racer:
    """A racer.py process. Between its turns it is stopped, since a runtime's idle threads may spin."""

    def __init__(self, bench: Bench, runtime: str, model: Path) -> None:
        self.output = bench.scratch / f"{runtime}.npy"
        self.best_ms = math.inf  # stays so if the runtime cannot run the model
        self.peak_bytes = 0
        arguments = [runtime, model, bench.scratch / "inputs.npz", self.output, bench.threads]
        self.process = subprocess.Popen(
            [sys.executable, racer.__file__, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": str(bench.scratch / "python"), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.take_turn()

    def take_turn(self) -> None:
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is not None:
            return
        self.process.send_signal(signal.SIGCONT)
        print(TURN_SECONDS, file=self.process.stdin, flush=True)
        if answer := self.process.stdout.readline():
            ms, self.peak_bytes = json.loads(answer)
            self.best_ms = min(self.best_ms, ms)
            self.process.send_signal(signal.SIGSTOP)
        else:
            self.process.wait()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()

    def describe_time(self) -> str:
        return f"{self.best_ms:.4g}" if math.isfinite(self.best_ms) else "fails"


def install_package(bench: Bench) -> None:
    package = shutil.copytree(PACKAGE, bench.scratch / "python" / "refold", dirs_exist_ok=True)
    (package / "native").mkdir(exist_ok=True)
    shutil.copy(bench.program.with_name("librefold.so"), package / "native")


def race(bench: Bench, workload: Workload) -> list[Racer]:
    np.savez(bench.scratch / "inputs.npz", **workload.inputs)
    racers: list[Racer] = []
    try:
        for runtime in racer.RUNTIMES:
            racers.append(Racer(bench, runtime, workload.folded if runtime == "refold" else workload.original))
        for _ in range(TURNS - 1):
            for one in racers:
                one.take_turn()
    finally:
        for one in racers:
            one.close()
    return racers


def relative_error(ours: Racer, referee: Racer) -> float:
    found, expected = np.load(ours.output).astype(float), np.load(referee.output).astype(float)
    return float(np.abs(found - expected).max() / (np.abs(expected).max() or 1))


def compare_with_runtimes(bench: Bench) -> None:
    columns = ("input", "refold", "ONNX Runtime", "OpenVINO", "ratio", "refold MB", "ONNX Runtime MB", "error")
    print_heading(f"Milliseconds to run on {bench.threads} threads", "model", *columns)
    install_package(bench)
    time_ratios, memory_ratios = [], []
    for name, shape in chosen_models(bench, RACED_SHAPES).items():
        workload = prepare(bench, name, shape)
        ours, onnxruntime, openvino = racers = race(bench, workload)
        if math.isinf(ours.best_ms + onnxruntime.best_ms):
            raise RuntimeError(f"{name} does not run")
        time_ratios.append(ours.best_ms / min(onnxruntime.best_ms, openvino.best_ms))
        memory_ratios.append(ours.peak_bytes / onnxruntime.peak_bytes)
        print_row(
            name,
            f"{racer.TOKENS} tokens" if racer.cache_names(workload.inputs) else workload.describe(),
            *(one.describe_time() for one in racers),
            f"{time_ratios[-1]:.2f}",
            megabytes(ours.peak_bytes),
            megabytes(onnxruntime.peak_bytes),
            f"{relative_error(ours, onnxruntime):.0e}",
        )
    print()
    print_mean("Time over the faster peer's", time_ratios, at_most=0.95)
    print_figure("The worst single ratio", max(time_ratios), at_most=1.25)
    print_figure("Peak memory over ONNX Runtime's, at worst", max(memory_ratios), at_most=1)
