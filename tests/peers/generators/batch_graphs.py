"""Random graphs with a fixed batch, and ONNX Runtime's judgement of what --dynamic-batch makes of them.

Usage: batch_graphs.py PROGRAM FIRST_SEED COUNT [FOLDER_TO_KEEP]
"""

import math
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from comparison import difference, inference_error
from differential import SECONDS
from graph_builder import DYNAMIC, INT64, Builder, Tensor, is_dynamic
from numpy.typing import NDArray
from onnx import helper
from random_graphs import HIGHEST_RANK, MOST_ELEMENTS, add_constant, take_steps
from sessions import AS_WRITTEN, DEFAULT, Feed, run_all

# The steps take 5 for a dynamic dim, and so tend to keep its indices apart. They take 2 for any other.
EXPORTED_SIZES = (1, 1, 1, 5, 5, 2)
BATCHES = (3, 1, 4)
SEQUENCE = 7
REFUSED = 2
Array = NDArray[Any]


def replaced(shape: tuple[int, ...], axis: int, *sizes: int) -> list[int]:
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def pick_largest(b: Builder, x: Tensor, axis: int) -> Tensor:
    indices = b.add("ArgMax", x.name, axis=b.either_end(axis, x.rank))
    return b.tensor(b.add("GatherElements", x.name, indices, axis=axis), replaced(x.shape, axis, 1))


def gather_by_data(b: Builder, x: Tensor, axis: int) -> Tensor:
    """Takes the same rows of all samples, which mixes them unless there is one."""
    others = [a for a in range(x.rank) if a != axis]
    totals = b.with_axes("ReduceSum", x.name, others, keepdims=0) if others else x.name
    indices = b.add_many("TopK", [totals, b.constant([1])], 2)[1]
    if b.chance(0.5):
        indices = b.add("Sub", indices, b.compute_dim(x.shape[axis]))
    return b.tensor(b.add("Gather", x.name, indices, axis=axis), replaced(x.shape, axis, 1))


def index_each_row(b: Builder, x: Tensor, axis: int) -> Tensor | None:
    """x[arange(rows), columns], as either of PyTorch's exporters spells it. A column of -1 is in the row before."""
    if x.rank < 2:
        return None
    rows, width = x.shape[:2]
    columns = b.constant([b.rng.choice((0, 0, -1))] * rows)
    if x.rank == 2 and b.chance(0.6):
        columns = b.add("ArgMax", x.name, axis=1, keepdims=0)
    numbers = b.constant(range(rows) if b.chance(0.8) else range(rows - 1, -1, -1))
    if b.chance(0.5):
        pairs = b.add("Concat", *(b.with_axes("Unsqueeze", v, [1]) for v in (numbers, columns)), axis=1)
        return b.tensor(b.add("GatherND", x.name, pairs), (rows, *x.shape[2:]))
    flat = b.add("Reshape", x.name, b.compute_shape([-1, *x.shape[2:]]))
    offsets = b.add("Add", columns, b.add("Mul", numbers, b.compute_dim(width)))
    return b.tensor(b.add("Gather", flat, offsets), (rows, *x.shape[2:]))


def assign_first(b: Builder, x: Tensor, axis: int) -> Tensor | None:
    """x[:, 0] = -x[:, 0]"""
    if x.rank < 2 or x.shape[0] % SEQUENCE == 0:
        return None
    updates = b.add("Neg", b.add("Gather", x.name, b.constant(0), axis=1))
    indices = b.constant([[row, 0] for row in range(x.shape[0])])
    return b.tensor(b.add("ScatterND", x.name, indices, updates), x.shape)


def accumulate(b: Builder, x: Tensor, axis: int) -> Tensor:
    return b.tensor(b.add("CumSum", x.name, b.constant(b.either_end(axis, x.rank))), x.shape)


def repeat(b: Builder, x: Tensor, axis: int) -> Tensor:
    repeats = b.constant(replaced((1,) * x.rank, axis, 2))
    return b.tensor(b.add("Tile", x.name, repeats), replaced(x.shape, axis, 2 * x.shape[axis]))


def multiply_by_itself(b: Builder, x: Tensor, axis: int) -> Tensor:
    letters = "abcde"[: x.rank]
    if x.rank == 1:
        return b.tensor(b.add("MatMul", x.name, x.name), ())
    if x.rank == 2 and b.chance(0.7):
        product = b.add("Gemm", x.name, x.name, b.weights(1), transB=1, alpha=0.5, beta=2.0)
        return b.tensor(product, (x.shape[0], x.shape[0]))
    if b.opset < 12 or b.chance(0.5):
        swapped = b.add("Transpose", x.name, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
        return b.tensor(b.add("MatMul", x.name, swapped), (*x.shape[:-1], x.shape[-2]))
    equation = f"{letters},{letters}->{letters.replace(letters[axis], '')}"
    return b.tensor(b.add("Einsum", x.name, x.name, equation=equation), replaced(x.shape, axis))


def add_token(b: Builder, x: Tensor, axis: int) -> Tensor | None:
    """One that was expanded over the first axis, or that differs along it."""
    if axis == 0 or any(is_dynamic(size) for size in x.shape[1:]) or x.shape[0] % SEQUENCE == 0:
        return None
    shape = replaced(x.shape, axis, 1)
    token = b.weights(*shape)
    if b.chance(0.8):
        token = b.add("Expand", b.weights(1, *shape[1:]), b.compute_shape(shape))
    return b.tensor(b.add("Concat", token, x.name, axis=axis), replaced(x.shape, axis, x.shape[axis] + 1))


def divide_by_size(b: Builder, x: Tensor, axis: int) -> Tensor:
    return b.tensor(b.add("Div", x.name, b.add("Cast", b.add("Size", x.name), to=b.float_type)), x.shape)


def enlarge(b: Builder, x: Tensor, axis: int) -> Tensor | None:
    if x.rank != 4:
        return None
    shape = [*x.shape[:3], 2 * x.shape[3]]
    sizes = [b.number([]), b.compute_shape(shape)] if b.chance(0.5) else [b.number([1, 1, 1, 2])]
    return b.tensor(b.add("Resize", x.name, b.number([]), *sizes), shape)


def standardize(b: Builder, x: Tensor, axis: int) -> Tensor | None:
    """A composite operator."""
    if x.shape[axis] < 3:
        return None
    spread = b.add("Add", x.name, b.add("CumSum", b.fill(b.add("Shape", x.name), 100), b.constant(axis)))
    return b.tensor(b.add("MeanVarianceNormalization", spread, axes=[axis]), x.shape)


STEPS: list[Callable[[Builder, Tensor, int], Tensor | None]] = [
    pick_largest,
    gather_by_data,
    index_each_row,
    assign_first,
    accumulate,
    repeat,
    multiply_by_itself,
    add_token,
    divide_by_size,
    enlarge,
    standardize,
]


def take_step(b: Builder, x: Tensor) -> Tensor:
    if b.chance(0.65) or not x.rank or not x.count:
        return take_steps(b, x, 1)[-1]
    y = b.rng.choice(STEPS)(b, x, b.rng.randrange(x.rank))
    if y and (y.rank > HIGHEST_RANK or y.count > MOST_ELEMENTS):
        b.tensors.remove(y)
        return x
    return y or x


def batch_graph(seed: int) -> tuple[onnx.ModelProto, int]:
    """Also gives the exported batch, which is the first axis of each input. A dim of 7 may be dynamic."""
    rng = random.Random(seed)
    b = Builder(rng, rng.choice((11, 11, 12, 13, 17, 18, 21)))
    exported = rng.choice(EXPORTED_SIZES)
    shape = [exported, *(rng.choice((1, 2, 3, 4, 6, SEQUENCE)) for _ in range(rng.choice((0, 1, 2, 2, 3, 3))))]
    declared = [DYNAMIC[size] if size == SEQUENCE and seed % 2 else size for size in shape]
    for _ in range(rng.choice((1, 1, 2))):
        b.inputs.append(helper.make_tensor_value_info(b.tensor(b.new_name(), shape).name, b.float_type, declared))
    if b.chance(0.2):
        take_steps(b, add_constant(b), 2)
    x = b.tensors[0]
    for _ in range(rng.randint(2, 9)):
        x = take_step(b, x)
    outputs = [helper.make_tensor_value_info(b.add("Neg", x.name), b.float_type, None)]
    if b.chance(0.1):
        outputs.append(helper.make_tensor_value_info(b.add("Shape", x.name), INT64, None))
    return b.model(outputs), exported


def draw_samples(model: onnx.ModelProto, seed: int, sequence: int) -> Feed:
    rng = np.random.default_rng(seed)
    samples = {}
    for info in model.graph.input:
        dims = [dim.dim_value or sequence for dim in info.type.tensor_type.shape.dim]
        samples[info.name] = rng.uniform(-1, 1, [max(BATCHES), *dims[1:]]).astype(np.float32)
    return samples


def expectations(answers: list[Array], got: Array, exported: int) -> list[Array]:
    """Each way in which `got` could hold the samples' answers, whose rows are alike along the exported batch."""
    size, shape = len(answers), answers[0].shape or (1,)
    found = [answers[0]] if all(difference([answer], [answers[0]]) is None for answer in answers) else []
    for axis, dim in enumerate(shape):
        grown = tuple(replaced(shape, axis, dim // exported * size))
        if dim % exported or grown != got.shape:
            continue
        for outer in (n for n in range(1, dim + 2) if dim // exported % n == 0):
            rows = math.prod(shape[:axis]) * outer
            rest = answers[0].size // max(rows * exported, 1)
            parts = [answer.reshape(rows, exported, rest) for answer in answers]
            if all(difference([part], [part[:, :1].repeat(exported, 1)]) is None for part in parts):
                found.append(np.concatenate([part[:, :1] for part in parts], 1).reshape(grown))
    return found


def find_fault(source: Path, result: Path, samples: Feed, exported: int) -> str | None:
    """The original runs on each sample alone, repeated to fill its batch. Where it fails, nothing is promised."""
    alone = [{k: v[i : i + 1].repeat(exported, 0) for k, v in samples.items()} for i in range(max(BATCHES))]
    answers = run_all(source, AS_WRITTEN, alone)
    if any(isinstance(answer, str) for answer in answers + run_all(source, DEFAULT, alone[:1])):
        return None
    batches = [{k: v[:size] for k, v in samples.items()} for size in BATCHES]
    for size, outputs in zip(BATCHES, run_all(result, DEFAULT, batches), strict=True):
        if isinstance(outputs, str):
            return f"at batch {size} it {outputs}"
        for index, got in enumerate(outputs):
            wanted = expectations([np.asarray(answer[index]) for answer in answers[:size]], got, exported)
            if all(difference([got], [want]) for want in wanted):
                return f"at batch {size}, output {index} of shape {got.shape} is not what the samples get alone"
    return None


def judge(program: Path, seed: int, folder: Path) -> str:
    """Gives "right at N", "refused at N", "never runs", or the fault."""
    model, exported = batch_graph(seed)
    source, result = folder / f"{seed}.onnx", folder / f"{seed}-result.onnx"
    onnx.save(model, source)
    samples = draw_samples(model, seed, SEQUENCE)
    if isinstance(run_all(source, AS_WRITTEN, [{k: v[:1].repeat(exported, 0) for k, v in samples.items()}])[0], str):
        return "never runs"
    options = ["--dynamic-batch", "--device=cpu", "--threads=1", *(["--rules=none"] if seed % 5 == 0 else [])]
    command = [program, "optimize", source, result, *options]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=SECONDS, check=False)
    if done.returncode == REFUSED and "--dynamic-batch: " in done.stderr:
        return f"refused at {exported}"
    if done.returncode:
        return f"seed {seed}: exit {done.returncode}: {done.stderr.strip()}"
    fault = inference_error(result) if inference_error(source) is None else None
    for sequence in (SEQUENCE, 1, 2, 0) if seed % 2 else (SEQUENCE,):
        fault = fault or find_fault(source, result, draw_samples(model, seed, sequence), exported)
    return f"seed {seed}: {fault}" if fault else f"right at {exported}"


def main() -> None:
    program, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[4] if len(sys.argv) > 4 else scratch)
        for verdict, times in Counter(judge(program, seed, folder) for seed in range(first, first + count)).items():
            print(times, verdict)


if __name__ == "__main__":
    main()
