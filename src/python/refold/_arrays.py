"""NumPy arrays as the library's tensors and back, without copying their elements.

A decoder passes dozens of them for each token, so this avoids the parts of ctypes that take microseconds.
"""

from __future__ import annotations

import array
import ctypes
import functools
import os
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import TENSOR_LAYOUT, encode, library
from ._reports import Error

_BFLOAT16 = 16
_TYPE_CODES = {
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
}
_NATIVE_CODES = {np.dtype(name): code for name, code in _TYPE_CODES.items()}
_TYPE_STRINGS = {code: dtype.str for dtype, code in _NATIVE_CODES.items()} | {_BFLOAT16: np.dtype("uint16").str}
_NoBytes = ctypes.c_char * 0


@functools.lru_cache(maxsize=4096)
def _c_string(name: str) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(encode(name))


def _in_native_order(name: str, values: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """The array and its type's code, for the rarer types. NumPy knows bfloat16 once ml_dtypes is imported."""
    code = _BFLOAT16 if values.dtype.name == "bfloat16" else _TYPE_CODES.get(values.dtype.name)
    if code is None:
        raise TypeError(f"input {name!r} is {values.dtype}, and not a float, an integer or bool")
    return np.asarray(values, values.dtype.newbyteorder("="), order="C"), code


def _address(values: NDArray[Any]) -> int:
    try:
        return ctypes.addressof(_NoBytes.from_buffer(values))  # type: ignore[arg-type, unused-ignore]
    except (TypeError, ValueError):  # it is read-only, or has a type that buffers lack
        return values.ctypes.data


class Inputs:
    """Each of `tensors` is the bytes of a refold_tensor, which points into memory that this object keeps alive."""

    def __init__(self, inputs: Mapping[str, ArrayLike]) -> None:
        self.tensors: list[bytes] = []
        self._borrowed: list[object] = []
        for name, given in inputs.items():
            values = np.asarray(given, order="C")
            code = _NATIVE_CODES.get(values.dtype)
            if code is None:
                values, code = _in_native_order(name, values)
            text, dims = _c_string(name), array.array("q", values.shape)
            self._borrowed += text, dims, values
            dims_address, rank = dims.buffer_info()
            self.tensors.append(
                struct.pack(TENSOR_LAYOUT, ctypes.addressof(text), code, rank, dims_address, _address(values))
            )


class _Elements:
    """Owns an output's data. The arrays that are made from it keep it alive."""

    __slots__ = ("__array_interface__", "_data")
    __array_interface__: dict[str, Any]
    _free = library.refold_data_free

    def __init__(self, data: int) -> None:
        self._data = data

    def __del__(self) -> None:
        self._free(self._data)


def adopt_outputs(tensors: list[Any]) -> dict[str, NDArray[Any]]:
    """Take over the data of the outputs of refold_step()."""
    owners = [_Elements(tensor.data) for tensor in tensors]
    outputs = {}
    for tensor, owner in zip(tensors, owners, strict=True):
        name, code = os.fsdecode(tensor.name), tensor.dtype
        if code not in _TYPE_STRINGS:
            raise Error(f"output {name!r} has ONNX's element type {code}; cast it in the model")
        owner.__array_interface__ = {
            "version": 3,
            "data": (owner._data, False),
            "shape": tuple(tensor.dims[: tensor.rank]),
            "typestr": _TYPE_STRINGS[code],
        }
        values = np.asarray(owner)
        outputs[name] = values.view("bfloat16") if code == _BFLOAT16 else values
    return outputs
