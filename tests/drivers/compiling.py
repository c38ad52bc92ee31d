"""Compiles OpenCL programs for GPUs that this machine does not have, and reports what each kernel takes of them."""

import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from installing import libclc_folder, ocloc_root, require_tool

CLANG = "clang-15"
INTEL_DEVICE, INTEL_DEVICE_WITH_DOUBLES = "tgllp", "skl"
AMD_DEVICE = "gfx906"
NVIDIA_DEVICE = "sm_80"
NVIDIA_REGISTERS = 128  # as refold's build options say
# NVIDIA's driver has this, and libclc does not.
NVIDIA_PRELUDE = "#define get_global_offset(axis) ((size_t)__nvvm_read_ptx_sreg_gridid())\n"


class CompileError(Exception):
    pass


@dataclass(frozen=True, order=True)
class Usage:
    """For one work-item. Spills are all that lives in memory for lack of registers, private arrays included."""

    spilled_bytes: int
    registers: int


@dataclass(frozen=True)
class Program:
    path: Path
    text: str

    @property
    def definitions(self) -> str:
        """What the host put before the files of cl/."""
        return self.text.partition("/*")[0]

    @property
    def kernels(self) -> str:
        return "+".join(re.findall(r"^KERNEL (\w+)\(", self.text, re.MULTILINE))

    @property
    def sizes(self) -> dict[str, str]:
        """Of groups and tiles."""
        found = re.findall(r"^#define (\w+) (\d+)$", self.definitions, re.MULTILINE)
        return {name: value for name, value in found if int(value) >= 8 and name != "OPERAND_COUNT"}


def output_of(*command: object, folder: Path, given: str | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=folder, input=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise CompileError(done.stdout.strip())
    return done.stdout


def numbers(pattern: str, text: str) -> list[int]:
    return [int(number) for number in re.findall(pattern, text)]


def compile_for_intel(program: Program, folder: Path) -> Usage:
    """A thread has a fixed number of registers, which the compiler shares out among 8, 16 or 32 work-items."""
    needs_doubles = "double" in program.definitions
    text = program.text if needs_doubles else program.text.replace("#define HAS_DOUBLE 1", "#define HAS_DOUBLE 0")
    (folder / "program.cl").write_text(text)
    root = ocloc_root()
    ocloc = ["env", f"LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu", next(root.glob("usr/bin/ocloc*"))]
    device = INTEL_DEVICE_WITH_DOUBLES if needs_doubles else INTEL_DEVICE
    options = ["-device", device, "-options", "-cl-std=CL1.2 -w", "--format", "zebin"]
    output_of(*ocloc, "compile", "-file", "program.cl", *options, folder=folder)
    notes = next(folder.glob("*.bin")).read_bytes().decode("ascii", "ignore")
    work_items = min(numbers(r"simd_size: +(\d+)", notes))
    spilled = max(numbers(r"usage: +\w+\s+size: +(\d+)", notes), default=0)
    return Usage(spilled // work_items, max(numbers(r"grf_count: +(\d+)", notes)) * 8 // work_items)


def assemble_with_clang(text: str, library: str, *options: str, folder: Path) -> str:
    require_tool(CLANG, f"the package {CLANG}")
    link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", libclc_folder() / library]
    language = ["-x", "cl", "-cl-std=CL1.2", "-w", "-O3"]
    return output_of(CLANG, *language, *options, *link, "-S", "-o", "-", "-", folder=folder, given=text)


def compile_for_amd(program: Program, folder: Path) -> Usage:
    target = ["-target", "amdgcn-mesa-mesa3d", f"-mcpu={AMD_DEVICE}", "-nogpulib"]
    code = assemble_with_clang(program.text, f"{AMD_DEVICE}-amdgcn-mesa-mesa3d.bc", *target, folder=folder)
    return Usage(max(numbers(r"; ScratchSize: (\d+)", code)), max(numbers(r"; NumVgprs: (\d+)", code)))


def compile_for_nvidia(program: Program, folder: Path) -> Usage:
    require_tool("ptxas", "the CUDA toolkit")
    target = ["-target", "nvptx64--nvidiacl", f"-march={NVIDIA_DEVICE}"]
    code = assemble_with_clang(NVIDIA_PRELUDE + program.text, "nvptx64--nvidiacl.bc", *target, folder=folder)
    (folder / "program.ptx").write_text(code)
    options = [f"-arch={NVIDIA_DEVICE}", f"-maxrregcount={NVIDIA_REGISTERS}"]
    log = output_of("ptxas", "-v", *options, "program.ptx", folder=folder)
    return Usage(max(numbers(r"(\d+) bytes stack frame", log)), max(numbers(r"Used (\d+) registers", log)))


Compiler = Callable[[Program, Path], Usage]
COMPILERS: dict[str, Compiler] = {"intel": compile_for_intel, "amd": compile_for_amd, "nvidia": compile_for_nvidia}


def try_to_compile(compiler: Compiler, program: Program) -> Usage | None:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return compiler(program, Path(folder))
        except CompileError as error:
            print(f"{program.path} does not compile:\n{error}", flush=True)
            return None


def find_gpu_programs(paths: list[Path]) -> list[Program]:
    files = [file for path in paths for file in (sorted(path.glob("*.cl")) if path.is_dir() else [path])]
    programs = [Program(file, file.read_text()) for file in files]
    return [program for program in programs if "#define ON_GPU 1" in program.definitions]


def describe(program: Program) -> str:
    return " ".join([program.kernels, *(f"{name}={value}" for name, value in program.sizes.items())])


def span(values: list[int]) -> str:
    return str(values[0]) if min(values) == max(values) else f"{min(values)}-{max(values)}"


def report_usage(vendor: str, programs: list[Program]) -> bool:
    """Prints a row for each kernel and tile, and returns whether every program compiled."""
    compiler = COMPILERS[vendor]
    if vendor != "intel":  # libclc lacks arithmetic in half
        programs = [program for program in programs if "#define IN_HALF 1" not in program.definitions]
    if not programs:
        return True
    usages = [try_to_compile(compiler, programs[0])]  # alone, as it may install the compiler
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        usages += pool.map(lambda program: try_to_compile(compiler, program), programs[1:])
    rows: dict[str, list[tuple[Usage, str]]] = defaultdict(list)
    for program, usage in zip(programs, usages, strict=True):
        if usage:
            rows[describe(program)].append((usage, program.path.name))
    print(f"\n{vendor + ': programs':>16} {'registers':>10} {'spilled bytes':>14}  kernel")
    for name, row in sorted(rows.items()):
        registers = span([usage.registers for usage, _ in row])
        spills = span([usage.spilled_bytes for usage, _ in row])
        worst, file = max(row)
        print(f"{len(row):>16} {registers:>10} {spills:>14}  {name}{f' (most: {file})' if worst.spilled_bytes else ''}")
    return all(usages)
