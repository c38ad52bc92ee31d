"""The options of the command line as keywords. Those that can be repeated take a list or a mapping."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

FilePath: TypeAlias = "str | os.PathLike[str]"
Shapes: TypeAlias = Mapping[str, Sequence[int | str | None]]


class CheckOptions(TypedDict, total=False):
    input_shape: Shapes
    dim: Mapping[str, int]
    keep_output: Sequence[str]
    freeze_initializers: bool
    strict: bool
    trust_dim_names: bool


class RunOptions(TypedDict, total=False):
    test_shape: Shapes
    device: str
    threads: int


class VerifyOptions(CheckOptions, RunOptions, total=False):
    input: Mapping[str, ArrayLike]


class OptimizeOptions(VerifyOptions, total=False):
    rules: Sequence[str]
    skip_rules: Sequence[str]
    exact: bool
    growth_budget: int | str
    keep_node: Sequence[str]
    explain: bool
    report: FilePath
    no_verify: bool


def require_known(options: Mapping[str, Any], kind: type) -> Mapping[str, Any]:
    """The library passes over an option that a call has no use for, which would hide a mistake."""
    known = list(kind.__annotations__)
    for name in options:
        if name not in known:
            guesses = difflib.get_close_matches(name, known, n=1)
            advice = f"did you mean {guesses[0]!r}?" if guesses else f"the options are {', '.join(known)}"
            raise TypeError(f"unexpected keyword argument {name!r}; {advice}")
    return options


def spell(name: str, value: Any) -> Iterator[str | None]:
    """Yield the value of each time that the option would be given to the command."""
    if value is None or value is False:
        return
    if name in ("dim", "input_shape", "test_shape") and not isinstance(value, Mapping):
        raise TypeError(f"{name} takes a mapping by name, not {type(value).__name__}")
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
