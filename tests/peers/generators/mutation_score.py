"""Break models at random, and count how many of the mutants that ONNX Runtime shows to differ `refold verify` catches.

Usage: mutation_score.py FOLDER [NAME...] [--mutants N] [--refold build/refold]

FOLDER holds NAME/model.onnx, each with a NAME/case.json whose "feeds" lists the inputs for ONNX Runtime. A feed gives
each input as {"shape": [...], "low": ..., "high": ...}. Prints a line for each miss, and the score by kind of mutation.
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime as ort
from model_parts import graphs_in
from mutations import MUTATIONS, Array, rename_values, sites_of
from sessions import AS_WRITTEN, session_options

TOLERANCE = 1e-4  # of the largest magnitude in the expected output
ATTEMPTS_PER_MUTANT = 8
RENAMED_SHARE = 0.25
REQUIRED_SCORE = 0.99

Result = TypeVar("Result")
FeedSpec = dict[str, Any]
"""By input, its shape and the range of its elements."""
Inputs = dict[str, Array]


@dataclass
class Mutant:
    kind: str
    place: str
    caught: bool


def open_session(model: onnx.ModelProto) -> ort.InferenceSession:
    options = session_options(AS_WRITTEN)
    return ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def draw_inputs(model: onnx.ModelProto, feed: FeedSpec, emptied: str | None = None) -> Inputs:
    """The inputs of a feed, with the dims that are named `emptied` at 0."""
    rng = np.random.default_rng(0)
    inputs = {}
    for value in model.graph.input:
        spec, declared = feed[value.name], value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        shape = [0 if dim.dim_param == emptied else n for dim, n in zip(declared.shape.dim, spec["shape"], strict=True)]
        data = rng.uniform(spec["low"], spec["high"] + (dtype.kind != "f"), shape)
        inputs[value.name] = np.asarray(data).astype(dtype)
    return inputs


def try_run(session: ort.InferenceSession, inputs: Inputs) -> list[Array] | None:
    try:
        return list(session.run(None, inputs))
    except Exception:  # ONNX Runtime's errors share no base class
        return None


def isolated(work: Callable[[], Result]) -> Result | None:
    """Do the work in a child process, because some shapes abort ONNX Runtime. None if the child dies."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()
    try:
        result: Result = receiver.recv()
    except EOFError:
        return None
    finally:
        child.join()
    return result


def expected_runs(model: onnx.ModelProto, feeds: list[FeedSpec]) -> list[tuple[Inputs, list[Array]]]:
    """The feeds, and their empty variants on which the model runs, each with its outputs."""
    names = sorted({dim.dim_param for value in model.graph.input for dim in value.type.tensor_type.shape.dim} - {""})
    candidates = [draw_inputs(model, feed, emptied) for emptied in [None, *names] for feed in feeds]
    session = open_session(model)
    return [(inputs, outputs) for inputs in candidates if (outputs := isolated(partial(try_run, session, inputs)))]


def same(expected: Array, actual: Array) -> bool:
    if (expected.shape, expected.dtype) != (actual.shape, actual.dtype):
        return False
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-2) if expected.dtype.kind == "f" else 0
    return bool(np.allclose(actual, expected, rtol=0, atol=TOLERANCE * scale, equal_nan=True))


def loads_and_differs(mutant: onnx.ModelProto, runs: list[tuple[Inputs, list[Array]]]) -> bool:
    try:
        session = open_session(mutant)
    except Exception:
        return False
    results = ((expected, try_run(session, inputs)) for inputs, expected in runs)
    return any(actual is None or not all(map(same, expected, actual)) for expected, actual in results)


def judge_mutants(refold: Path, path: Path, feeds: list[FeedSpec], count: int, seed: int = 0) -> Iterator[Mutant]:
    """Yield up to `count` mutants that differ, taking the kinds of mutation in turn."""
    original = onnx.load(path)
    runs = expected_runs(original, feeds)
    rng = random.Random(f"{path.parent.name}/{path.name}/{seed}")
    for graph in graphs_in(original.graph):
        del graph.value_info[:]
    for attempt in range(count * ATTEMPTS_PER_MUTANT):
        mutation = MUTATIONS[attempt % len(MUTATIONS)]
        mutant = onnx.ModelProto()
        mutant.CopyFrom(original)
        choices = [(site, edit) for site in sites_of(mutant, rng) if (edit := mutation(site))]
        if not choices:
            continue
        site, edit = rng.choice(choices)
        place = f"{site.node.op_type} '{site.node.output[0]}'"
        edit()
        if rng.random() < RENAMED_SHARE:
            rename_values(mutant)
            place += ", renamed"
        if not isolated(partial(loads_and_differs, mutant, runs)):
            continue
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(mutant, f"{folder}/mutant.onnx")
            command = [str(refold), "verify", str(path), f"{folder}/mutant.onnx", "--device", "cpu"]
            status = subprocess.run(command, capture_output=True, timeout=300, check=False).returncode
        yield Mutant(mutation.__name__ + (" in a branch" if site.in_branch else ""), place, status == 1)
        count -= 1
        if count == 0:
            return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--mutants", type=int, default=20, help="for each model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--refold", type=Path, default=Path("build/refold"))
    args = parser.parse_args()
    made: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    for name in args.names or sorted(path.parent.name for path in args.folder.glob("*/case.json")):
        feeds = json.loads((args.folder / name / "case.json").read_text())["feeds"]
        for mutant in judge_mutants(args.refold, args.folder / name / "model.onnx", feeds, args.mutants, args.seed):
            made[mutant.kind] += 1
            caught[mutant.kind] += mutant.caught
            if not mutant.caught:
                print(f"missed: {name}: {mutant.kind} at {mutant.place}", flush=True)
    for kind in sorted(made):
        print(f"{caught[kind]:4} of {made[kind]:<4} {kind}")
    print(f"{caught.total():4} of {made.total():<4} in all")
    return 0 if made and caught.total() >= REQUIRED_SCORE * made.total() else 1


if __name__ == "__main__":
    sys.exit(main())
