"""A native context, with Python's options, errors and Ctrl-C."""

from __future__ import annotations

import ctypes
import json
import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from ctypes import byref, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._native import Tensor, library
from ._reports import CheckError, Error, R, VerificationError, from_json

if TYPE_CHECKING:
    from onnx import ModelProto

FilePath: TypeAlias = "str | os.PathLike[str]"
Model: TypeAlias = "FilePath | ModelProto"
Shapes: TypeAlias = Mapping[str, Sequence[int | str | None]]


class Options(TypedDict, total=False):
    """The options of the command line, with underscores. Those that can be repeated take a list or a mapping."""

    rules: Sequence[str]
    skip_rules: Sequence[str]
    exact: bool
    growth_budget: int | str
    keep_node: Sequence[str]
    explain: bool
    report: FilePath
    no_verify: bool
    input_shape: Shapes
    dim: Mapping[str, int]
    keep_output: Sequence[str]
    freeze_initializers: bool
    strict: bool
    input: Mapping[str, ArrayLike]
    test_shape: Shapes
    device: str
    threads: int


def _spell(name: str, value: Any) -> Iterator[str | None]:
    """Yield the value of each time that the option would be given to the command."""
    if value is None or value is False:
        return
    if value is True:
        yield None
    elif name == "dim":
        yield from (f"{dim}={size}" for dim, size in value.items())
    elif name in ("input_shape", "test_shape"):
        yield from (f"{input_name}:{','.join(map(str, dims))}" for input_name, dims in value.items())
    elif isinstance(value, list | tuple | set):
        yield from value or (["none"] if name == "rules" else [])
    else:
        yield os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def encode(text: FilePath | None) -> bytes | None:
    if text is None:
        return None
    if b"\0" in (encoded := os.fsencode(text)):
        raise ValueError(f"{text!r} holds a null character")
    return encoded


class Context:
    def __init__(self, options: Options) -> None:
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

    def set_options(self, options: Options) -> None:
        library.refold_reset_options(self._handle)
        self._inputs = [Tensor.borrow(name, values) for name, values in (options.get("input") or {}).items()]
        for tensor in self._inputs:
            self._check(library.refold_set_input(self._handle, tensor))
        for name, value in options.items():
            for text in _spell(name, value) if name != "input" else ():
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
        """Python sees Ctrl-C only between its own instructions, so this thread waits while another works."""
        stop = threading.Event()
        callback = _native.Progress(lambda *_: stop.is_set())
        library.refold_set_progress(self._handle, callback, None)
        with ThreadPoolExecutor(1) as worker:
            work = worker.submit(function, *arguments)
            try:
                return int(work.result())
            finally:
                stop.set()
                while not work.done():  # the context may not be freed under it, however often Ctrl-C comes
                    with suppress(KeyboardInterrupt):
                        wait([work])
                library.refold_set_progress(self._handle, _native.Progress(), None)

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
        self._check(library.refold_run(model, byref(handle)))
        try:
            outputs: list[Tensor] = []
            while output := library.refold_report_output(handle, len(outputs)):
                outputs.append(output.contents)
            return {os.fsdecode(output.name): output.copy() for output in outputs}
        finally:
            library.refold_report_free(handle)
