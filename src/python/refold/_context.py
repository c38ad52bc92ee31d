"""A native context, with Python's options, errors and Ctrl-C."""

from __future__ import annotations

import ctypes
import json
import os
import weakref
from collections.abc import Iterator, Mapping
from ctypes import byref, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._keywords import FilePath
from ._native import Tensor, library
from ._options import spell
from ._reports import CheckError, Error, R, VerificationError, from_json

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from onnx import ModelProto

Model: TypeAlias = "FilePath | ModelProto"


def encode(text: FilePath | None) -> bytes | None:
    if text is None:
        return None
    if b"\0" in (encoded := os.fsencode(text)):
        raise ValueError(f"{text!r} holds a null character")
    return encoded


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
    yield True


class Context:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._handle = library.refold_context_create()
        if not self._handle:
            raise MemoryError
        self.close = weakref.finalize(self, library.refold_context_free, self._handle)
        self._model_bytes: list[bytes] = []
        self._inputs: list[Tensor] = []
        self.set_options(options)

    def _message(self) -> str:
        return str(library.refold_error(self._handle), "utf-8")

    def _check(self, status: int) -> None:
        if status < 0:
            raise (MemoryError if status == _native.ERROR_MEMORY else Error)(self._message())

    def set_options(self, options: Mapping[str, Any]) -> None:
        library.refold_reset_options(self._handle)
        inputs = options.get("input")
        if not isinstance(inputs, Mapping | None):
            raise TypeError(f"inputs are a mapping from name to array, not {type(inputs).__name__}")
        self._inputs = [Tensor.borrow(name, values) for name, values in (inputs or {}).items()]
        for tensor in self._inputs:
            self._check(library.refold_set_input(self._handle, tensor))
        for name, value in options.items():
            for text in spell(name, value) if name != "input" else ():
                self._check(library.refold_set_option(self._handle, encode(name.replace("_", "-")), encode(text)))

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

    def _call_interruptibly(self, function: Any, *arguments: object) -> int:
        raised: list[BaseException] = []
        watcher = _watch_signals(raised)
        next(watcher)
        callback = _native.Progress(watcher.__next__)
        library.refold_set_progress(self._handle, callback, None)
        try:
            status: int = function(*arguments)
        finally:
            library.refold_set_progress(self._handle, _native.Progress(), None)
        if raised:
            raise raised.pop()
        return status

    def report(self, kind: type[R], function: Any, *arguments: object) -> R:
        """Call a function that ends with a report. A finding is raised."""
        handle = c_void_p()
        status = self._call_interruptibly(function, *arguments, byref(handle))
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

    def run(self, model: c_void_p) -> dict[str, NDArray[Any]]:
        handle = c_void_p()
        self._check(self._call_interruptibly(library.refold_run, model, byref(handle)))
        try:
            outputs: list[Tensor] = []
            while output := library.refold_report_output(handle, len(outputs)):
                outputs.append(output.contents)
            return {os.fsdecode(output.name): output.copy() for output in outputs}
        finally:
            library.refold_report_free(handle)
