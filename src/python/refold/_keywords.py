"""The options as keywords. Written from src/api/options.def by tests/api/test_python_keywords.c."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

FilePath: TypeAlias = "str | os.PathLike[str]"


class OptimizeOptions(TypedDict, total=False):
    rules: Sequence[str]
    skip_rules: Sequence[str]
    exact: bool
    growth_budget: int | str
    keep_node: Sequence[str]
    explain: bool
    report: FilePath
    no_verify: bool
    opset: int
    max_rank: int
    dtype: str
    dynamic_batch: bool
    fail_on: str
    input_shape: Mapping[str, Sequence[int | str | None]]
    dim: Mapping[str, int]
    keep_output: Sequence[str]
    cut_input: Sequence[str]
    rename: Mapping[str, str]
    freeze_initializers: bool
    strict: bool
    trust_dim_names: bool
    input: Mapping[str, ArrayLike]
    test_shape: Mapping[str, Sequence[int | str | None]]
    device: str
    threads: int


class VerifyOptions(TypedDict, total=False):
    dtype: str
    dynamic_batch: bool
    fail_on: str
    input_shape: Mapping[str, Sequence[int | str | None]]
    dim: Mapping[str, int]
    keep_output: Sequence[str]
    cut_input: Sequence[str]
    rename: Mapping[str, str]
    freeze_initializers: bool
    strict: bool
    trust_dim_names: bool
    input: Mapping[str, ArrayLike]
    test_shape: Mapping[str, Sequence[int | str | None]]
    device: str
    threads: int


class CheckOptions(TypedDict, total=False):
    fail_on: str
    input_shape: Mapping[str, Sequence[int | str | None]]
    dim: Mapping[str, int]
    keep_output: Sequence[str]
    cut_input: Sequence[str]
    rename: Mapping[str, str]
    freeze_initializers: bool
    strict: bool
    trust_dim_names: bool


class RunOptions(TypedDict, total=False):
    test_shape: Mapping[str, Sequence[int | str | None]]
    device: str
    threads: int
    trace: FilePath
