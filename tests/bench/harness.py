"""What the sections of the benchmark share: the settings, the models, and how figures are printed."""

import json
import statistics
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Bench:
    program: Path
    models: dict[str, Path]
    scratch: Path
    threads: int
    peer_seconds: int

    def refold(self, *arguments: object) -> dict[str, Any]:
        done = subprocess.run([self.program, *map(str, arguments), "--json"], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"refold {arguments[0]}: {done.stderr.strip() or done.stdout.strip()}")
        report: dict[str, Any] = json.loads(done.stdout)
        return report


def find_models(folders: list[Path]) -> dict[str, Path]:
    """NAME.onnx and NAME/model.onnx, by name."""
    models = {path.stem: path for folder in folders for path in folder.glob("*.onnx")}
    models |= {path.parent.name: path for folder in folders for path in folder.glob("*/model.onnx")}
    return dict(sorted(models.items()))


def print_row(name: str, *cells: object) -> None:
    print(f"| {name:<22} |" + "".join(f" {cell!s:>12} |" for cell in cells), flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print(f"|{'-' * 24}|" + f"{'-' * 13}:|" * (len(columns) - 1))


def print_figure(what: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> None:
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
    verdict = "" if at_least is None and at_most is None else f" (target {target}: {'met' if met else 'MISSED'})"
    print(f"- {what}: **{value:.3g}**{verdict}", flush=True)


def print_mean(what: str, ratios: Iterable[float], **target: float | None) -> None:
    if values := list(ratios):
        print_figure(f"{what}, geometric mean of {len(values)}", statistics.geometric_mean(values), **target)


def megabytes(count: float) -> str:
    return f"{count / 1e6:.0f}"
