"""Usage: conda_install.py FOLDER PACKAGE...

Unpacks packages of conda-forge's "noarch" kind, on a machine that has no conda.
"""

import asyncio
import sys

import rattler


async def install(folder: str, packages: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, platforms=["noarch"], virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
