"""Judges a result against its original: by their outputs in ONNX Runtime, and by ONNX's shape inference."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from sessions import AS_WRITTEN, Feed, Outcome, run_on_filled_memory

TOLERANCES = {"float32": 1e-4, "float16": 1e-2}
HALF_TOLERANCE = 2e-2


def difference(
    outcome: Outcome, expected: list[NDArray[Any]], unwritten: Sequence[NDArray[Any]] = (), in_halves: bool = False
) -> str | None:
    """None if the outputs agree. `unwritten` masks elements to ignore, and `in_halves` allows for a conversion."""
    if isinstance(outcome, str):
        return outcome
    for index, (want, got) in enumerate(zip(expected, outcome, strict=True)):
        if (want.shape, want.dtype) != (got.shape, got.dtype):
            return f"gives {got.dtype}{got.shape} as output {index}, not {want.dtype}{want.shape}"
        relative = HALF_TOLERANCE if in_halves and want.dtype.kind == "f" else TOLERANCES.get(want.dtype.name, 0)
        tolerance = relative * float(np.abs(want[np.isfinite(want)]).max(initial=1))
        wrong = ~np.isclose(got.astype(float), want.astype(float), rtol=0, atol=tolerance, equal_nan=True)
        if unwritten:
            wrong &= ~unwritten[index]
        if wrong.any():
            return (
                f"gives {got[wrong][0]} in output {index}, not {want[wrong][0]}; {wrong.sum()} of {wrong.size} differ"
            )
    return None


def agree_where_written(originals: list[Outcome], outcomes: list[Outcome], in_halves: bool, is_unsteady: bool) -> bool:
    """Whether the outputs depend on what the memory held, and the two models agree wherever they do not."""
    runs = [original for original in originals if not isinstance(original, str)]
    if len(runs) < len(originals) or not (is_unsteady or any(difference(run, runs[0]) for run in runs)):
        return False
    unwritten = [~np.isclose(tries, tries[0], 0, 0, equal_nan=True).all(axis=0) for tries in zip(*runs, strict=True)]
    return not any(difference(got, want, unwritten, in_halves) for got, want in zip(outcomes, runs, strict=True))


def is_due_to_unwritten_memory(
    source: Path, result: Path, mode: str, feed: Feed, in_halves: bool, first_runs: tuple[Outcome, Outcome]
) -> bool:
    """The optimizer may change the original's outputs as well, and the result may then give either. A Softmax makes the
    same of any even filling, so memory also shows when a model's first run differs from those on filled memory."""
    originals = {way: run_on_filled_memory(source, way, feed) for way in {mode, AS_WRITTEN}}
    outcomes = run_on_filled_memory(result, mode, feed)
    is_unsteady = any(
        not isinstance(first, str) and difference(filled[0], first)
        for first, filled in zip(first_runs, (originals[mode], outcomes), strict=True)
    )
    return any(agree_where_written(runs, outcomes, in_halves, is_unsteady) for runs in originals.values())


def inference_error(path: Path) -> str | None:
    """What ONNX's own shape inference finds wrong, stored shapes included."""
    try:
        onnx.shape_inference.infer_shapes(onnx.load(path), check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:
        return str(error)
    return None
