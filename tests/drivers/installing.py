"""Installs OpenCL drivers and GPU compilers into a folder of their own, where nothing else on the machine sees them."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("DRIVERS_FOLDER", ROOT / "build-drivers")).resolve()

# The runtime needs the compiler's libraries without saying so, and none of what those ask for.
INTEL_PACKAGES = ("intel-opencl-rt==2026.2.1", "intel-cmplr-lib-rt==2026.2.1", "tbb==2023.2.0", "tcmlib==1.6.0")
POCL_PACKAGE = "pocl-cpu=7.1"
RUSTICL_RELEASE = "trixie"
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class Unavailable(Exception):
    """This machine lacks what a driver or compiler needs."""


def run(*command: object) -> None:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}")


def require_tool(name: str, source: str) -> None:
    if not shutil.which(name):
        raise Unavailable(f"{name} is missing; it comes with {source}")


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """The folder of that name, which `install` fills if it has not done so before."""
    folder = FOLDER / name
    if not (folder / "complete").exists():
        if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
            raise Unavailable("it is set up for Linux on x86-64 only")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        install(folder)
        (folder / "complete").touch()
    return folder


def register(folder: Path, library: object) -> None:
    (folder / "vendors").mkdir()
    (folder / "vendors" / "driver.icd").write_text(f"{library}\n")


def unpack_packages(folder: Path, packages: list[str], *options: str) -> None:
    """Into folder/root, with whichever of their dependencies apt does not take for installed."""
    require_tool("apt-get", "Debian and Ubuntu")
    archives = folder / "archives"
    (archives / "partial").mkdir(parents=True)
    download = ["install", "--download-only", "--reinstall", "--yes", "--no-install-recommends"]
    run("apt-get", *options, f"-oDir::Cache::Archives={archives}", "-oDebug::NoLocking=1", *download, *packages)
    for archive in archives.glob("*.deb"):
        run("dpkg-deb", "--extract", archive, folder / "root")
    shutil.rmtree(archives)


def install_intel(folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--ignore-installed"]
    run(*pip, "--prefix", folder, *INTEL_PACKAGES)
    register(folder, next(folder.rglob("libintelocl.so")))


def install_pocl(folder: Path) -> None:
    require_tool("micromamba", "conda-forge")
    run("micromamba", "create", "--yes", "--prefix", folder / "root", "--channel", "conda-forge", POCL_PACKAGE)
    register(folder, folder / "root/lib/libpocl.so.2")


def debian_mirror() -> str:
    require_tool("apt-get", "Debian")
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    mirrors = subprocess.check_output(query, text=True).split()
    if not mirrors:
        raise Unavailable("apt knows no Debian mirror; on Debian, run apt-get update")
    return mirrors[0]


def install_rusticl(folder: Path) -> None:
    """With all that it needs, down to the C library, since this machine's may be older."""
    (folder / "sources.list").write_text(f"deb [signed-by={DEBIAN_KEYRING}] {debian_mirror()} {RUSTICL_RELEASE} main\n")
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "status").touch()
    options = [
        f"-oDir::Etc::SourceList={folder}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={folder}/lists",
        f"-oDir::State::status={folder}/status",
        f"-oDir::Cache={folder}",
    ]
    run("apt-get", *options, "update")
    unpack_packages(folder, ["mesa-opencl-icd"], *options)
    register(folder, "libRusticlOpenCL.so.1")


def only_driver(folder: Path) -> list[str]:
    """A CPU runs the GPU kernels slowly enough to be taken for hung."""
    return ["env", f"OCL_ICD_VENDORS={folder}/vendors", "REFOLD_DEVICE_TIMEOUT=3600"]


def rusticl() -> list[str]:
    """It looks for its files in /usr/lib, so they are laid over that folder for this command alone."""
    require_tool("unshare", "util-linux")
    folder = installed("rusticl", install_rusticl)
    script = 'mount -t overlay overlay -o "lowerdir=$0/root/usr/lib:/usr/lib" /usr/lib && exec "$@"'
    overlay = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    if subprocess.run([*overlay, "true"]).returncode:
        raise Unavailable("this machine allows no overlay in a user namespace")
    return [*overlay, *only_driver(folder), "RUSTICL_ENABLE=llvmpipe"]


# Each gives the words to put before a command, so that it sees that driver and no other.
DRIVERS: dict[str, Callable[[], list[str]]] = {
    "intel": lambda: only_driver(installed("intel", install_intel)),
    "pocl7": lambda: only_driver(installed("pocl7", install_pocl)),
    "rusticl": rusticl,
}


def ocloc_root() -> Path:
    return installed("ocloc", lambda folder: unpack_packages(folder, ["intel-opencl-icd"])) / "root"


def libclc_folder() -> Path:
    return installed("libclc", lambda folder: unpack_packages(folder, ["libclc-15"])) / "root/usr/lib/clc"
