"""Check that each part includes only the parts below it, as docs/architecture.md lays them out."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A part may include itself, the parts listed for it, and whatever those may include.
USES = {
    "base": [],
    "tensor": ["base"],
    "op": ["tensor"],
    "dim": ["base"],
    "graph": ["op", "dim"],
    "schema": [],
    "formats": ["graph", "schema"],
    "infer": ["graph"],
    "kernels": ["op"],
    "exec": ["infer", "kernels"],
    "passes": ["infer", "exec"],
    "rewrites": ["passes"],
    "inputs": ["exec"],
    "check": ["inputs"],
    "verify": ["inputs"],
    "report": ["graph"],
    "api": ["formats", "rewrites", "check", "verify", "report"],
    "cli": [],
}

# Single headers that a part may include besides: plain data, and the public interface.
HEADERS = {
    "verify": ["passes/result.h"],
    "report": ["passes/result.h", "check/result.h", "verify/result.h"],
    "cli": ["api/refold.h", "api/commands.h", "api/options.def"],
}

# Paddle's rooms follow the order of the data. A file may include from its own room, and what is listed for that.
PADDLE = "formats/paddle/"
PADDLE_ROOMS = {
    "file/": [],
    "source.": ["file/"],
    "fusions.": ["source.h"],
    "decode/": ["file/", "source.h"],
    "faults/": ["file/"],
    "lift/": ["file/", "source.h", "fusions.h", "decode/decode.h", "faults/faults.h"],
    "lower/": ["file/", "source.h", "fusions.h", "decode/signature.h", "faults/faults.h"],
    "interface.": ["file/", "source.h"],
    "convert/": ["file/", "source.h", "decode/decode.h"],
    "paddle.": ["file/", "source.h", "convert/convert.h", "interface.h", "lift/lift.h", "lower/lower.h"],
}

# Outside libraries, by the start of their headers' names, and the parts that may know them.
LIBRARIES = {"jansson": ["formats", "report"], "protobuf-c/": ["formats"], "CL/": ["kernels"]}


def reachable(part: str) -> set[str]:
    return {part}.union(*map(reachable, USES[part]))


def is_allowed(part: str, header: str, is_ours: bool) -> bool:
    if is_ours:
        return header.split("/")[0] in reachable(part) or header in HEADERS.get(part, [])
    return all(part in parts for start, parts in LIBRARIES.items() if header.startswith(start))


def keeps_paddles_order(path: Path, header: str) -> bool:
    if not header.startswith(PADDLE):
        return True
    file, wanted = path.as_posix().partition(PADDLE)[2], header.removeprefix(PADDLE)
    if not file:
        return wanted == "paddle.h"
    return any(file.startswith(room) and wanted.startswith((room, *uses)) for room, uses in PADDLE_ROOMS.items())


def faults(path: Path) -> Iterator[str]:
    folders = path.relative_to(ROOT).parts
    part = folders[1] if folders[0] == "src" else folders[0]
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = re.match(r'#\s*include\s*(["<])(.+?)[">]', line)
        if match and not (is_allowed(part, match[2], is_ours=match[1] == '"') and keeps_paddles_order(path, match[2])):
            yield f"{path.relative_to(ROOT)}:{number}: may not include {match[2]}"


def main() -> int:
    files = (path for folder in ("src", "kernels", "rewrites") for path in (ROOT / folder).rglob("*"))
    paths = sorted(path for path in files if path.suffix in (".c", ".h", ".def"))
    found = [fault for path in paths for fault in faults(path)]
    print("\n".join(found) or f"The includes of {len(paths)} files point the right way")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
