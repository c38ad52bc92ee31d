"""The options of the command line as keywords. Those that can be repeated take a list or a mapping."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ._keywords import OptimizeOptions, RunOptions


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
    kind = (OptimizeOptions.__annotations__ | RunOptions.__annotations__)[name].__forward_arg__
    if kind.startswith("Mapping") and not isinstance(value, Mapping):
        raise TypeError(f"{name} takes a mapping by name, not {type(value).__name__}")
    if value is True:
        yield None
    elif kind.startswith("Mapping[str, Sequence"):
        yield from (f"{key}:{','.join(map(str, dims))}" for key, dims in value.items())
    elif kind.startswith("Mapping"):
        yield from (f"{key}={item}" for key, item in value.items())
    elif isinstance(value, list | tuple | set):
        yield from value or (["none"] if name == "rules" else [])
    else:
        yield os.fspath(value) if isinstance(value, os.PathLike) else str(value)
