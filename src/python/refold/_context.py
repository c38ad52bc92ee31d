"""A native context, with Python's options, errors and Ctrl-C."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import weakref
from collections.abc import Iterator, Mapping
from ctypes import POINTER, byref, c_size_t, c_void_p
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._native import Tensor, encode, library
from ._options import spell
from ._reports import CheckError, Error, R, VerificationError, from_json

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from onnx import ModelProto

    from ._arrays import Inputs
    from ._keywords import FilePath

Model: TypeAlias = "FilePath | ModelProto"
_TensorPointer = POINTER(Tensor)


def _watch_signals(raised: list[BaseException]) -> Iterator[bool]:
    """A progress callback that lets Python's signal handlers run, and cancels the work when one raises.

    A function would not do: handlers run as it is entered, before its `try`, and ctypes drops what it raises.
    """
    try:
        while True:
            yield False
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
    while True:
        yield True


@functools.cache
def _array_module() -> ModuleType:
    """NumPy is imported only for arrays, as that would slow down every start of the command."""
    from . import _arrays

    return _arrays


def _borrow(inputs: Mapping[str, ArrayLike]) -> Inputs:
    if not isinstance(inputs, dict | Mapping):
        raise TypeError(f"inputs are a mapping from name to array, not {type(inputs).__name__}")
    borrowed: Inputs = _array_module().Inputs(inputs)
    return borrowed


class Context:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._handle = library.refold_context_create()
        if not self._handle:
            raise MemoryError
        self.close = weakref.finalize(self, library.refold_context_free, self._handle)
        self._model_bytes: list[bytes] = []
        self._raised: list[BaseException] = []
        self._watch()
        self._set_options(options)

    def _watch(self) -> None:
        watcher = _watch_signals(self._raised)
        next(watcher)
        self._callback = _native.Progress(watcher.__next__)
        library.refold_set_progress(self._handle, self._callback, None)

    def _message(self) -> str:
        return str(library.refold_error(self._handle), "utf-8")

    def _check(self, status: int) -> None:
        if self._raised:
            self._watch()
            raise self._raised.pop()
        if status < 0:
            raise (MemoryError if status == _native.ERROR_MEMORY else Error)(self._message())

    def _set_options(self, options: Mapping[str, Any]) -> None:
        if options.get("input") is not None:
            self._inputs = _borrow(options["input"])
            for tensor in self._inputs.tensors:
                self._check(library.refold_set_input(self._handle, tensor))
        for name, value in options.items():
            for text in spell(name, value) if name != "input" else ():
                spelled = None if text is None else encode(text)
                self._check(library.refold_set_option(self._handle, encode(name.replace("_", "-")), spelled))

    def load(self, model: Model) -> c_void_p:
        handle = c_void_p()
        if isinstance(model, str | os.PathLike):
            self._check(library.refold_load(self._handle, encode(model), byref(handle)))
        elif hasattr(model, "SerializeToString"):
            self._model_bytes.append(data := model.SerializeToString())
            self._check(library.refold_load_memory(self._handle, data, len(data), byref(handle)))
        else:
            raise TypeError(f"a model is a path or an onnx.ModelProto, not {type(model).__name__}")
        return handle

    def serialize(self, model: c_void_p) -> bytes:
        data, size = c_void_p(), c_size_t()
        self._check(library.refold_save_memory(model, byref(data), byref(size)))
        return ctypes.string_at(data, size.value)

    def report(self, kind: type[R], function: Any, *arguments: object) -> R:
        """Call a function that ends with a report. A finding is raised."""
        handle = c_void_p()
        status = function(*arguments, byref(handle))
        self._check(status)
        fields, text = (library.refold_report_render(handle, view) for view in (_native.JSON, _native.TEXT))
        if fields is None or text is None:
            raise MemoryError
        report = from_json(kind, json.loads(fields), text.decode())
        if status == _native.OK:
            return report
        error: Any = (CheckError if status == _native.INVALID else VerificationError)(self._message())
        error.report = report
        raise error

    def step(self, model: c_void_p, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        borrowed = _borrow(inputs)
        tensors, count = _TensorPointer(), c_size_t()
        status = library.refold_step(model, b"".join(borrowed.tensors), len(borrowed.tensors), tensors, count)
        outputs: dict[str, NDArray[Any]] = _array_module().adopt_outputs(tensors[: count.value])
        self._check(status)
        return outputs
