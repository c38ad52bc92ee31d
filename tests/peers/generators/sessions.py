"""Runs models in ONNX Runtime, in a process of its own, because some random graphs crash it."""

import ctypes
import faulthandler
import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any
from unittest import mock

import onnxruntime
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]
Outcome = list[NDArray[Any]] | str
"""A session's outputs, or why it gave none."""

MODES = AS_WRITTEN, DEFAULT = "as written", "default"
M_PERTURB = -6  # of mallopt(): fills new memory with the complement of a byte, unless that is 0


def session_options(mode: str) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if mode == AS_WRITTEN:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_reuse = False
    return options


def run_here(path: Path, mode: str, feeds: list[Feed], perturbation: int) -> list[Outcome]:
    faulthandler.disable()  # a crash is an outcome, and needs no traceback
    onnxruntime.set_default_logger_severity(4)
    options = session_options(mode)
    if perturbation:
        options.enable_mem_reuse = options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    ctypes.CDLL(None).mallopt(M_PERTURB, perturbation)
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        return [f"does not load: {error}"] * len(feeds)
    outcomes: list[Outcome] = []
    for feed in feeds:
        try:
            outcomes.append(session.run(None, feed))
        except Exception as error:
            outcomes.append(f"fails: {error}")
    return outcomes


@functools.cache
def worker(fills_memory: bool) -> ProcessPoolExecutor:
    """glibc does not fill what comes from a thread's cache, and only a new program can be told to have none."""
    if not fills_memory:
        return ProcessPoolExecutor(1)
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with mock.patch.dict(os.environ, GLIBC_TUNABLES="glibc.malloc.tcache_count=0"):
        pool.submit(int).result()
    return pool


def run_all(path: Path, mode: str, feeds: list[Feed], perturbation: int = 0) -> list[Outcome]:
    try:
        return worker(bool(perturbation)).submit(run_here, path, mode, feeds, perturbation).result()
    except BrokenProcessPool:
        worker.cache_clear()
    if len(feeds) == 1:
        return ["crashes ONNX Runtime"]
    return [run_all(path, mode, [feed], perturbation)[0] for feed in feeds]


def run_on_filled_memory(path: Path, mode: str, feed: Feed) -> list[Outcome]:
    """Three runs, in which memory that no operator writes holds zeros, positive numbers and negative ones."""
    return [run_all(path, mode, [feed], byte)[0] for byte in (0xFF, 0xBD, 0x3D)]
