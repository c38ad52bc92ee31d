"""refold.h through ctypes."""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._keywords import FilePath

OK, INVALID, ERROR_MEMORY = 0, 3, -4
TEXT, JSON = 0, 2


class Tensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("dtype", c_int), ("rank", c_int), ("dims", POINTER(c_int64)), ("data", c_void_p))


TENSOR_LAYOUT = "PiiPP"  # the same, for the struct module


def encode(text: FilePath) -> bytes:
    if b"\0" in (encoded := os.fsencode(text)):
        raise ValueError(f"{text!r} holds a null character")
    return encoded


Progress = ctypes.CFUNCTYPE(c_int)  # without the arguments, for which the binding has no use

_HANDLE, _OUT = c_void_p, POINTER(c_void_p)
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "refold_version": (c_char_p,),
    "refold_context_create": (_HANDLE,),
    "refold_context_free": (None, _HANDLE),
    "refold_error": (c_char_p, _HANDLE),
    "refold_set_option": (c_int, _HANDLE, c_char_p, c_char_p),
    "refold_set_input": (c_int, _HANDLE, c_char_p),
    "refold_set_progress": (None, _HANDLE, Progress, c_void_p),
    "refold_load": (c_int, _HANDLE, c_char_p, _OUT),
    "refold_load_memory": (c_int, _HANDLE, c_char_p, c_size_t, _OUT),
    "refold_save_memory": (c_int, _HANDLE, _OUT, POINTER(c_size_t)),
    "refold_optimize": (c_int, _HANDLE, c_char_p, _OUT),
    "refold_verify": (c_int, _HANDLE, _HANDLE, _OUT),
    "refold_check": (c_int, _HANDLE, _OUT),
    "refold_step": (c_int, _HANDLE, c_char_p, c_size_t, POINTER(POINTER(Tensor)), POINTER(c_size_t)),
    "refold_data_free": (None, c_void_p),
    "refold_report_render": (c_char_p, _HANDLE, c_int),
}

library = ctypes.CDLL(str(Path(__file__).parent / "native" / "librefold.so"))
for _name, (_result, *_arguments) in _PROTOTYPES.items():
    getattr(library, _name).restype = _result
    getattr(library, _name).argtypes = _arguments
