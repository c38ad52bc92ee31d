"""refold.h through ctypes. NumPy is imported only for arrays, as that would slow down every start of the command."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._reports import Error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

OK, INVALID, ERROR_MEMORY = 0, 3, -4
TEXT, JSON = 0, 2

DTYPE_CODES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,  # known to NumPy once ml_dtypes is imported
}
DTYPE_NAMES = {code: name for name, code in DTYPE_CODES.items()}


class Tensor(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("dtype", c_int), ("rank", c_int), ("dims", POINTER(c_int64)), ("data", c_void_p))

    @classmethod
    def borrow(cls, name: str, values: ArrayLike) -> Tensor:
        """The tensor keeps the elements alive."""
        import numpy as np

        array = np.asarray(values)
        if array.dtype.name not in DTYPE_CODES:
            raise TypeError(f"input {name!r} is {array.dtype}, and not a float, an integer or bool")
        array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        dims = (c_int64 * array.ndim)(*array.shape)
        tensor = cls(name.encode(), DTYPE_CODES[array.dtype.name], array.ndim, dims, array.ctypes.data)
        tensor.array = array
        return tensor

    def copy(self) -> NDArray[Any]:
        import numpy as np

        if self.dtype not in DTYPE_NAMES:
            raise Error(f"output {self.name.decode()!r} has ONNX's element type {self.dtype}; cast it in the model")
        array = np.empty(self.dims[: self.rank], DTYPE_NAMES[self.dtype])
        ctypes.memmove(array.ctypes.data, self.data, array.nbytes)
        return array


Progress = ctypes.CFUNCTYPE(c_int)  # without the arguments, for which the binding has no use

_HANDLE, _OUT = c_void_p, POINTER(c_void_p)
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "refold_version": (c_char_p,),
    "refold_context_create": (_HANDLE,),
    "refold_context_free": (None, _HANDLE),
    "refold_error": (c_char_p, _HANDLE),
    "refold_set_option": (c_int, _HANDLE, c_char_p, c_char_p),
    "refold_set_input": (c_int, _HANDLE, POINTER(Tensor)),
    "refold_reset_options": (None, _HANDLE),
    "refold_set_progress": (None, _HANDLE, Progress, c_void_p),
    "refold_load": (c_int, _HANDLE, c_char_p, _OUT),
    "refold_load_memory": (c_int, _HANDLE, c_char_p, c_size_t, _OUT),
    "refold_save_memory": (c_int, _HANDLE, _OUT, POINTER(c_size_t)),
    "refold_optimize": (c_int, _HANDLE, c_char_p, _OUT),
    "refold_verify": (c_int, _HANDLE, _HANDLE, _OUT),
    "refold_check": (c_int, _HANDLE, _OUT),
    "refold_run": (c_int, _HANDLE, _OUT),
    "refold_report_render": (c_char_p, _HANDLE, c_int),
    "refold_report_output": (POINTER(Tensor), _HANDLE, c_size_t),
    "refold_report_free": (None, _HANDLE),
}

library = ctypes.CDLL(str(Path(__file__).parent / "native" / "librefold.so"))
for _name, (_result, *_arguments) in _PROTOTYPES.items():
    getattr(library, _name).restype = _result
    getattr(library, _name).argtypes = _arguments
