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
    "verify": ["exec"],
    "report": ["graph"],
    "api": ["formats", "rewrites", "verify", "report"],
    "cli": [],
}

# Single headers that a part may include besides: plain data, and the public interface.
HEADERS = {
    "verify": ["passes/result.h"],
    "report": ["passes/result.h", "verify/result.h"],
    "cli": ["api/refold.h", "api/commands.h", "api/options.def"],
}

# Outside libraries, by the start of their headers' names, and the parts that may know them.
LIBRARIES = {"jansson": ["formats", "report"], "protobuf-c/": ["formats"], "CL/": ["kernels"]}


def reachable(part: str) -> set[str]:
    return {part}.union(*map(reachable, USES[part]))


def is_allowed(part: str, header: str, is_ours: bool) -> bool:
    if is_ours:
        return header.split("/")[0] in reachable(part) or header in HEADERS.get(part, [])
    return all(part in parts for start, parts in LIBRARIES.items() if header.startswith(start))


def faults(path: Path) -> Iterator[str]:
    folders = path.relative_to(ROOT).parts
    part = folders[1] if folders[0] == "src" else folders[0]
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if (match := re.match(r'#\s*include\s*(["<])(.+?)[">]', line)) and not is_allowed(
            part, match[2], is_ours=match[1] == '"'
        ):
            yield f"{path.relative_to(ROOT)}:{number}: {part} may not include {match[2]}"


def main() -> int:
    files = (path for folder in ("src", "kernels", "rewrites") for path in (ROOT / folder).rglob("*"))
    paths = sorted(path for path in files if path.suffix in (".c", ".h", ".def"))
    found = [fault for path in paths for fault in faults(path)]
    print("\n".join(found) or f"The includes of {len(paths)} files point the right way")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
