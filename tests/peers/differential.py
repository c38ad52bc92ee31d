"""Optimizes random graphs and holds each result against the original in ONNX Runtime.

Usage: differential.py REFOLD [--first SEED] [--count N] [--keep FOLDER]

Every other graph is optimized with --strict. A result must pass refold's own verification, give the original's
outputs at sizes that include 0 and 1, and come out of a second run unchanged.
That run gets no growth budget, because the first has spent it.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from random_graphs import RandomGraph, random_graph

Feed = dict[str, NDArray[Any]]
SIZES = [{5: 5, 7: 7}, {5: 1, 7: 1}, {5: 2, 7: 3}, {5: 1, 7: 4}, {5: 6, 7: 1}, {5: 0, 7: 2}, {5: 3, 7: 0}, {5: 0, 7: 0}]
TOLERANCE = 1e-4
SECONDS = 60


@dataclass
class Tally:
    graphs: int = 0
    runs: int = 0
    needed_sizes: int = 0
    rules: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_reuse = False
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def reference_runs(graph: RandomGraph) -> list[tuple[Feed, list[NDArray[Any]]]]:
    """The inputs on which the original runs, each with its outputs."""
    rng = np.random.default_rng(0)
    runs = []
    try:
        session = open_session(graph.model.SerializeToString())
    except Exception:  # ONNX Runtime's errors share no base class
        return []
    for sizes in SIZES:
        shapes = {name: [sizes.get(size, size) for size in shape] for name, shape in graph.input_shapes.items()}
        feed: Feed = {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
        try:
            runs.append((feed, session.run(None, feed)))
        except Exception:
            continue
    return runs


def watch(graph: RandomGraph, feed: Feed, wanted: set[str]) -> Feed:
    """Inner values of the original."""
    probe = onnx.ModelProto()
    probe.CopyFrom(graph.model)
    known = {output.name for output in probe.graph.output}
    names = sorted(wanted - feed.keys())
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in known)
    return feed | dict(zip(names, open_session(probe.SerializeToString()).run(names, feed), strict=False))


def is_odd_reshape(x: NDArray[Any], target: NDArray[Any], allowzero: bool) -> bool:
    if allowzero:
        return 0 in target and -1 in target
    return x.size == 0 and any(entry == 0 and size != 0 for entry, size in zip(target, x.shape, strict=False))


def breaks_assumption(graph: RandomGraph, feed: Feed) -> bool:
    """Whether a computed 0 copies another dim from an empty tensor, or stands beside -1, which the spec forbids."""
    if graph.reshapes_in_bodies and any(x.size == 0 for x in feed.values()):
        return True  # their operands cannot be watched; the strict half of the graphs covers them
    values = watch(graph, feed, {name for x, target, _ in graph.computed_reshapes for name in (x, target)})
    return any(is_odd_reshape(values[x], values[target], literal) for x, target, literal in graph.computed_reshapes)


def is_undefined(graph: RandomGraph, feed: Feed) -> bool:
    """Whether a Concat has an empty operand that does not fit, for which ONNX Runtime leaves a part unwritten."""
    concats = [node for node in graph.model.graph.node if node.op_type == "Concat"]
    values = watch(graph, feed, {name for node in concats for name in (*node.input, *node.output)})
    return any(sum(values[name].size for name in node.input) != values[node.output[0]].size for node in concats)


def difference(session: onnxruntime.InferenceSession, feed: Feed, expected: list[NDArray[Any]]) -> str | None:
    try:
        outputs = session.run(None, feed)
    except Exception as error:
        return f"the result fails: {error}"
    for want, got in zip(expected, outputs, strict=True):
        if (want.shape, want.dtype) != (got.shape, got.dtype):
            return f"got {got.dtype}{got.shape}, want {want.dtype}{want.shape}"
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        if not np.allclose(got, want, rtol=0, atol=TOLERANCE * scale, equal_nan=True):
            return "values differ"
    return None


def inference_error(path: Path) -> str | None:
    """What ONNX's own shape inference finds wrong, stored shapes included."""
    try:
        onnx.shape_inference.infer_shapes(onnx.load(path), check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:
        return str(error)
    return None


def optimize(program: Path, source: Path, result: Path, *options: str) -> tuple[dict[str, Any], str | None]:
    command = [str(program), "optimize", str(source), str(result), "--json", *options]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return {}, f"no answer in {SECONDS} s"
    if done.returncode:
        return {}, f"exit {done.returncode}: {done.stderr.strip() or done.stdout.strip()}"
    return json.loads(done.stdout), None


def find_fault(program: Path, seed: int, folder: Path, tally: Tally) -> str | None:
    graph = random_graph(seed)
    source, result, again = (folder / f"{name}.onnx" for name in ("source", "result", "again"))
    source.write_bytes(graph.model.SerializeToString())
    runs = reference_runs(graph)
    if not runs:
        return None
    tally.graphs += 1
    strict = ["--strict"] * (seed % 2)
    report, fault = optimize(program, source, result, "--device", "cpu", *strict)
    if fault and fault.startswith("exit 3"):  # some graphs run on one shape only, and refold then asks for it
        tally.needed_sizes += 1
        sizes = [f"--test-shape={name}:{','.join(map(str, x.shape))}" for name, x in runs[0][0].items()]
        report, fault = optimize(program, source, result, "--device", "cpu", *strict, *sizes)
    if fault:
        return fault
    tally.rules.update(report["rules"].keys())
    try:
        session = open_session(result.read_bytes())
    except Exception as error:
        return f"the result does not load: {error}"
    if (complaint := inference_error(result)) and not inference_error(source):
        return f"the result is invalid: {complaint}"
    for feed, expected in runs:
        tally.runs += 1
        fault = difference(session, feed, expected)
        if fault and not is_undefined(graph, feed) and (strict or not breaks_assumption(graph, feed)):
            return f"at {[list(x.shape) for x in feed.values()]}: {fault}"
    report, fault = optimize(program, result, again, "--no-verify", "--growth-budget=0", *strict)
    return fault or (f"a second run fires {report['rules']}" if again.read_bytes() != result.read_bytes() else None)


def fuzz(program: Path, first: int, count: int, keep: Path | None = None) -> Tally:
    """Goes on from seed `first` until `count` graphs that ONNX Runtime accepts have been tried."""
    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        seed = first
        while tally.graphs < count:
            if fault := find_fault(program, seed, Path(scratch), tally):
                tally.faults.append(f"seed {seed}: {' '.join(fault.split())}")
                print(tally.faults[-1], flush=True)
                if keep:
                    shutil.copytree(scratch, keep / str(seed), dirs_exist_ok=True)
            seed += 1
    return tally


def silent_rules(program: Path, tally: Tally) -> list[str]:
    listing = subprocess.run([str(program), "rules", "--json"], capture_output=True, check=True)
    return [rule["name"] for rule in json.loads(listing.stdout)["rules"] if not tally.rules[rule["name"]]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("refold", type=Path)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=20000)
    parser.add_argument("--keep", type=Path, help="where to copy the models of each fault")
    args = parser.parse_args()
    tally = fuzz(args.refold, args.first, args.count, args.keep)
    silent = silent_rules(args.refold, tally)
    print(f"{tally.graphs} graphs, {tally.runs} runs, {len(tally.faults)} faults; rules that never fired: {silent}")
    print(f"{tally.needed_sizes} graphs were verified only with --test-shape")
    print(", ".join(f"{name} {count}" for name, count in tally.rules.most_common()))
    return int(bool(tally.faults or silent))


if __name__ == "__main__":
    sys.exit(main())
