"""Fold the reshape chains of ONNX and Paddle models, and verify the result.

A model is a path or an onnx.ModelProto. Keyword options are those of the command line, with underscores.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, overload

from ._context import Context, Model
from ._keywords import CheckOptions, FilePath, OptimizeOptions, RunOptions, VerifyOptions
from ._native import encode, library
from ._options import require_known
from ._reports import CheckError, CheckReport, Error, OptimizeReport, VerificationError, VerifyReport

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from onnx import ModelProto
    from typing_extensions import Unpack

__all__ = [
    "CheckError",
    "CheckReport",
    "Error",
    "OptimizeReport",
    "Session",
    "VerificationError",
    "VerifyReport",
    "check",
    "optimize",
    "run",
    "verify",
]
__version__: str = library.refold_version().decode()


@overload
def optimize(src: Model, dst: FilePath, **options: Unpack[OptimizeOptions]) -> OptimizeReport: ...
@overload
def optimize(src: ModelProto, **options: Unpack[OptimizeOptions]) -> tuple[ModelProto, OptimizeReport]: ...
def optimize(
    src: Model, dst: FilePath | None = None, **options: Unpack[OptimizeOptions]
) -> OptimizeReport | tuple[ModelProto, OptimizeReport]:
    """Fold and verify a model. Save it at `dst`, or without one return a new ModelProto beside the report.

    Raises VerificationError, and saves nothing, when the result differs or cannot be verified.
    """
    if dst is None and isinstance(src, str | os.PathLike):
        raise TypeError("optimize() needs a destination when the model is a path")
    with closing(Context(require_known(options, OptimizeOptions))) as context:
        model = context.load(src)
        report = context.report(OptimizeReport, library.refold_optimize, model, None if dst is None else encode(dst))
        if dst is not None:
            return report
        proto_type: Any = type(src)
        return proto_type.FromString(context.serialize(model)), report


def verify(first: Model, second: Model, **options: Unpack[VerifyOptions]) -> VerifyReport:
    """Run two models on the same inputs. Raises VerificationError when they differ or cannot be compared."""
    with closing(Context(require_known(options, VerifyOptions))) as context:
        return context.report(VerifyReport, library.refold_verify, context.load(first), context.load(second))


def check(model: Model, **options: Unpack[CheckOptions]) -> CheckReport:
    """Prove each view valid or explain it. Raises CheckError when one can never succeed."""
    with closing(Context(require_known(options, CheckOptions))) as context:
        return context.report(CheckReport, library.refold_check, context.load(model))


class Session:
    """A model that stays loaded and planned, for running many times. Calls from several threads take turns."""

    def __init__(self, model: Model, **options: Unpack[RunOptions]) -> None:
        self._context = Context(require_known(options, RunOptions))
        self._model = self._context.load(model)
        self._lock = threading.Lock()

    def run(self, inputs: Mapping[str, ArrayLike] | None = None) -> dict[str, NDArray[Any]]:
        """Return the outputs by name. Without inputs, seeded ones are used."""
        with self._lock:
            return self._context.step(self._model, {} if inputs is None else inputs)


def run(
    model: Model, inputs: Mapping[str, ArrayLike] | None = None, **options: Unpack[RunOptions]
) -> dict[str, NDArray[Any]]:
    """Run a model once, and return its outputs by name."""
    return Session(model, **options).run(inputs)
