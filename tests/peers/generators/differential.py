"""Optimizes random graphs and holds each result against the original in ONNX Runtime.

Wherever the original runs in a session, the result must run in a session with the same options and give the same
outputs. The sessions are one with default options and one that runs the graph as written. ONNX Runtime has mistakes of
its own, and the runs that meet one are counted:

- Its optimizer changes the original's outputs. The result may then give either.
- Its optimizer makes up outputs for an original that fails as written, as by trusting a stale shape. Nothing is right.
- It returns memory that it never wrote. Both models are then compared on memory that was filled before.

The result must also pass refold's own verification, and come out of a second run unchanged. That run gets no growth
budget, because the first has spent it. Some graphs are also converted to a target that is drawn for them.
"""

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from comparison import difference, inference_error, is_due_to_unwritten_memory
from graph_builder import DYNAMIC
from numpy.typing import NDArray
from random_graphs import TRAITS, RandomGraph, random_graph
from sessions import AS_WRITTEN, MODES, Feed, Outcome, run_all

OPTIONS = ([], [], ["--strict"], ["--trust-dim-names"])
EQUAL_SIZES = ((5, 7), (1, 1), (2, 3), (1, 4), (6, 1), (0, 2), (3, 0), (0, 0))
OPSETS = (11, 11, 11, 12, 13, 14, 17, 18, 20, 23, 25)
CONVERTED_SHARE = 0.3
UNEQUAL_FEEDS = 6
SECONDS = 60
CONVERSIONS = {"--opset", "--max-rank", "--dtype"}
KINDS = TRAITS | {
    "external data",
    "--strict",
    "--trust-dim-names",
    *CONVERSIONS,
    "unequal sizes",
    "empty inputs",
    *MODES,
}


@dataclass
class Tally:
    graphs: int = 0
    runs: int = 0
    refusals: Counter[str] = field(default_factory=Counter)
    """The conversions that refold refused, by the option that it blamed."""
    mistakes: Counter[str] = field(default_factory=Counter)
    """The runs on which ONNX Runtime gets the original wrong, by how."""
    kinds: Counter[str] = field(default_factory=Counter)
    """The runs of each of KINDS."""
    rules: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


class FaultError(Exception):
    pass


def draw_elements(rng: np.random.Generator, shape: list[int], dtype: Any) -> NDArray[Any]:
    """Round numbers land on the edges of steps, and tie."""
    style = rng.integers(3)
    if style == 0:
        return rng.uniform(-1, 1, shape).astype(dtype)
    return (rng.integers(-10, 11, shape) / 10 if style == 1 else rng.integers(-3, 4, shape)).astype(dtype)


def draw_feeds(graph: RandomGraph, seed: int, unequal: bool) -> list[Feed]:
    rng = np.random.default_rng(seed)
    drawn = graph.input_shapes.values()
    choices = []
    for sizes in EQUAL_SIZES:
        resized = dict(zip(DYNAMIC, sizes, strict=True))
        choices.append([[resized.get(size, size) for size in shape] for shape in drawn])

    def any_size(size: int) -> int:
        return int(rng.choice((size, size, 1, 1, 2, 3, 0))) if size in DYNAMIC else size

    if unequal:
        choices += [[list(map(any_size, shape)) for shape in drawn] for _ in range(UNEQUAL_FEEDS)]
    return [
        {name: draw_elements(rng, shape, graph.dtype) for name, shape in zip(graph.input_shapes, shapes, strict=True)}
        for shapes in choices
    ]


def kinds_of_feed(model: onnx.ModelProto, feed: Feed) -> set[str]:
    named = {
        (dim.dim_param, size)
        for info in model.graph.input
        for dim, size in zip(info.type.tensor_type.shape.dim, feed[info.name].shape, strict=False)
        if dim.dim_param
    }
    found = {"unequal sizes": len(named) > len(dict(named)), "empty inputs": any(x.size == 0 for x in feed.values())}
    return {kind for kind, holds in found.items() if holds}


def optimize(program: Path, source: Path, result: Path, *options: str) -> dict[str, Any]:
    """Returns the report."""
    command = [str(program), "optimize", str(source), str(result), "--json", "--threads=1", *options]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise FaultError(f"no answer in {SECONDS} s") from None
    if done.returncode:
        raise FaultError(f"exit {done.returncode}: {done.stderr.strip() or done.stdout.strip()}")
    return dict(json.loads(done.stdout))


def save_source(model: onnx.ModelProto, path: Path, rng: random.Random) -> set[str]:
    """Returns the kinds that the file adds."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    data = path.with_suffix(".weights")
    share = rng.choice((0, 0, 0, 0, 0.5, 1))
    for tensor in copy.graph.initializer:
        is_size = tensor.data_type == onnx.TensorProto.INT64  # ONNX Runtime reads most of those while loading
        if rng.random() < share * (0.05 if is_size else 1):
            onnx.external_data_helper.set_external_data(tensor, data.name)
    onnx.save(copy, path)
    return {"external data"} if data.exists() else set()


@dataclass(frozen=True)
class Trial:
    """A graph, its inputs, and what the original gives for them in each mode."""

    graph: RandomGraph
    source: Path
    feeds: list[Feed]
    originals: dict[str, list[Outcome]]
    kinds: set[str]

    def without_empty_feeds(self) -> "Trial":
        kept = [index for index, feed in enumerate(self.feeds) if all(x.size for x in feed.values())]
        originals = {mode: [outcomes[index] for index in kept] for mode, outcomes in self.originals.items()}
        return replace(self, feeds=[self.feeds[index] for index in kept], originals=originals)


def compare_runs(trial: Trial, result: Path, options: list[str], tally: Tally) -> None:
    in_halves = any(option.startswith("--dtype") for option in options)
    for mode in MODES:
        runs = zip(
            trial.feeds,
            run_all(result, mode, trial.feeds),
            trial.originals[mode],
            trial.originals[AS_WRITTEN],
            strict=True,
        )
        for feed, outcome, expected, as_written in runs:
            if isinstance(expected, str):
                continue
            if isinstance(as_written, str):
                tally.mistakes["made-up outputs"] += 1
                continue
            tally.runs += 1
            tally.kinds.update(trial.kinds | kinds_of_feed(trial.graph.model, feed) | {mode})
            is_changed = bool(difference(as_written, expected))
            tally.mistakes["changed outputs"] += is_changed
            fault = difference(outcome, expected, in_halves=in_halves)
            if not fault or (is_changed and not difference(outcome, as_written, in_halves=in_halves)):
                continue
            if not is_due_to_unwritten_memory(trial.source, result, mode, feed, in_halves, (expected, outcome)):
                shapes = [list(x.shape) for x in feed.values()]
                raise FaultError(
                    f"{mode} {' '.join(options)} at {shapes}{' (changed)' * is_changed}: the result {fault}"
                )
            tally.mistakes["unwritten memory"] += 1


def draw_target(graph: RandomGraph, rng: random.Random) -> list[str]:
    options = [f"--opset={rng.choice(OPSETS)}", f"--max-rank={rng.choice((4, 4, 5))}"]
    options.append(f"--dtype={'float32' if graph.dtype == np.float16 else 'float16'}")
    return rng.sample(options, rng.choice((1, 1, 1, 2, 3)))


def check_conversion(program: Path, trial: Trial, result: Path, options: list[str], tally: Tally) -> None:
    """A refusal is no fault, and neither is a mismatch on empty tensors that the summary has announced."""
    try:
        report = optimize(program, trial.source, result, "--device=cpu", *options)
    except FaultError as fault:
        if not re.match("exit 2: .*cannot (hold|be lowered)", str(fault)) or result.exists():
            raise FaultError(f"{' '.join(options)}: {fault}") from None
        tally.refusals["--opset" if re.search(r"--opset \d+ cannot hold", str(fault)) else "--max-rank"] += 1
        return
    if (complaint := inference_error(result)) and not inference_error(trial.source):
        raise FaultError(f"{' '.join(options)}: the result is invalid: {complaint}")
    if any("empty tensor" in note for note in report["fitting"]):
        trial = trial.without_empty_feeds()
    trial = replace(trial, kinds=trial.kinds | {option.partition("=")[0] for option in options})
    compare_runs(trial, result, options, tally)


def check_graph(program: Path, seed: int, folder: Path, tally: Tally, converts: bool) -> None:
    """Raises FaultError. A graph that ONNX Runtime runs on no input does not count."""
    graph, rng = random_graph(seed), random.Random(f"options {seed}")
    options = rng.choice(OPTIONS)
    source, result, again = (folder / f"{name}.onnx" for name in ("source", "result", "again"))
    kinds = graph.traits | set(options) | save_source(graph.model, source, rng)
    feeds = draw_feeds(graph, seed, unequal="--trust-dim-names" not in options)
    originals = {mode: run_all(source, mode, feeds) for mode in MODES}
    if all(isinstance(outcome, str) for outcome in originals[AS_WRITTEN]):
        return
    tally.graphs += 1
    report = optimize(program, source, result, "--device=cpu", *options)
    tally.rules.update(report["rules"].keys())

    trial = Trial(graph, source, feeds, originals, kinds)
    compare_runs(trial, result, options, tally)
    if converts and rng.random() < CONVERTED_SHARE:
        check_conversion(program, trial, folder / "converted.onnx", [*options, *draw_target(graph, rng)], tally)

    if (complaint := inference_error(result)) and not inference_error(source):
        raise FaultError(f"the result is invalid: {complaint}")
    options = options + ["--exact"] * report["exact"]  # verification may have ruled out the other rules
    if onnx.load(result).graph.output != graph.model.graph.output:  # a corrected declaration may free a fold
        optimize(program, result, result, "--no-verify", *options)
    rules = optimize(program, result, again, "--no-verify", "--growth-budget=0", *options)["rules"]
    if rules or as_text(again) != as_text(result):
        raise FaultError(f"a second run changes the result, and fires {rules}")


def as_text(path: Path) -> str:
    return str(onnx.printer.to_text(onnx.load(path)))


def fuzz(
    program: Path, first: int, count: int, keep: Path | None = None, show: bool = False, converts: bool = True
) -> Tally:
    """Goes on from seed `first` until `count` graphs that ONNX Runtime accepts have been tried."""
    tally = Tally()
    seed = first
    while tally.graphs < count:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check_graph(program, seed, Path(scratch), tally, converts)
            except FaultError as fault:
                tally.faults.append(f"seed {seed}: {' '.join(str(fault).split())}")
                print(tally.faults[-1], flush=True)
                for path in sorted(Path(scratch).glob("*.onnx"), reverse=True) if show else []:
                    print(f"# {path.stem}\n{as_text(path)}")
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
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20000, help="how many graphs to try")
    parser.add_argument("--keep", type=Path, help="where to copy the models of each fault")
    parser.add_argument("--show", action="store_true", help="print the models of each fault as ONNX text")
    parser.add_argument("--fold-only", action="store_true", help="convert no graph to a target")
    args = parser.parse_args()
    tally = fuzz(args.refold, args.first, args.count, args.keep, args.show, converts=not args.fold_only)
    kinds = KINDS - CONVERSIONS if args.fold_only else KINDS
    missing = silent_rules(args.refold, tally) + sorted(kinds - tally.kinds.keys())
    print("Graphs by rule:", ", ".join(f"{name} {count}" for name, count in tally.rules.most_common()))
    print("Runs by kind:", ", ".join(f"{name} {count}" for name, count in tally.kinds.most_common()))
    print("ONNX Runtime's own mistakes:", ", ".join(f"{name} {count}" for name, count in tally.mistakes.most_common()))
    print("Refused:", ", ".join(f"{name} {count}" for name, count in tally.refusals.most_common()))
    print(f"{tally.graphs} graphs, {tally.runs} runs, {len(tally.faults)} faults; never reached: {missing}")
    return int(bool(tally.faults or missing))


if __name__ == "__main__":
    sys.exit(main())
