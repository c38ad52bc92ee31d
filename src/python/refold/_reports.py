"""Reports and errors. The fields are those of the JSON output, as docs/json.md describes them."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, is_dataclass
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_type_hints


@dataclass(frozen=True)
class ModelSummary:
    path: str
    format: str
    description: str
    bytes: int
    nodes: int
    views: int
    shape_nodes: int
    operators: dict[str, int]


@dataclass(frozen=True)
class Difference:
    detail: str
    value: str | None
    rule: str | None
    inputs: str | None
    device_name: str | None


@dataclass(frozen=True)
class Backend:
    device: Literal["cpu", "opencl"]
    device_name: str
    device_nodes: int
    fallback_nodes: int
    fallback_types: list[str]
    trials: int
    identical: bool
    compared_outputs: bool
    max_error: float | None


@dataclass(frozen=True)
class Verification:
    status: Literal["verified", "partial", "unverified", "different", "skipped"]
    reason: str | None
    difference: Difference | None
    backends: list[Backend]
    sizes: list[str]
    changed_nodes: int
    changed_nodes_run: int
    changed_nodes_unreachable: int
    stand_ins: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Remainder:
    node: str
    type: str
    reason: str


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning", "note"]
    kind: str
    node: str
    type: str
    message: str
    fails_with: str | None
    count: int


@dataclass(frozen=True)
class Report:
    """Prints as the command would."""

    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class OptimizeReport(Report):
    before: ModelSummary
    after: ModelSummary
    rules: dict[str, int]
    exact: bool
    fitting: list[str]
    unconverted: list[Remainder]
    assumed_names: list[str]
    verification: Verification
    saved: bool
    unused_files: list[str]
    remaining: list[Remainder] | None


@dataclass(frozen=True)
class VerifyReport(Report):
    first: ModelSummary
    second: ModelSummary
    verification: Verification


@dataclass(frozen=True)
class CheckReport(Report):
    model: ModelSummary
    views: int
    proved_views: int
    errors: int
    warnings: int
    findings: list[Finding]


class Error(Exception):
    """A bad option, an unreadable model, a failed write or a missing device."""


class VerificationError(Error):
    """The models differ, or could not be compared."""

    report: OptimizeReport | VerifyReport


class CheckError(Error):
    """A view can never succeed."""

    report: CheckReport


R = TypeVar("R", bound=Report)


def _convert(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return _convert(get_args(kind)[0], value)
    if isinstance(value, list):
        return [_convert(get_args(kind)[0], item) for item in value]
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(*(_convert(hints[part.name], value.get(part.name)) for part in fields(kind)))
    return value


def from_json(kind: type[R], parsed: dict[str, Any], text: str) -> R:
    report: R = _convert(kind, parsed | {"text": text})
    return report
