"""OpenCL on a GPU beside PyTorch on CUDA, both in float32 without TF32."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from harness import Bench, print_figure, print_heading, print_row
from onnx import TensorProto, helper, numpy_helper
from running import HEADLINE_SHAPES, median_ms, prepare, run_refold

SIDE = 4096
BATCH = 32
REPEAT = 30


def time_product(bench: Bench) -> float:
    """The factor is made on the device, and only the product is timed."""
    nodes = [
        helper.make_node("Expand", ["row", "shape"], ["factor"]),
        helper.make_node("MatMul", ["factor", "factor"], ["product"]),
        helper.make_node("ReduceMax", ["product"], ["largest"]),
    ]
    row = helper.make_tensor_value_info("row", TensorProto.FLOAT, [1, SIDE])
    largest = helper.make_tensor_value_info("largest", TensorProto.FLOAT, [1, 1])
    shape = numpy_helper.from_array(np.array([SIDE, SIDE], np.int64), "shape")
    graph = helper.make_graph(nodes, "product", [row], [largest], [shape])
    path = bench.scratch / "product.onnx"
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    profile = bench.refold("run", path, "--device", "opencl", "--repeat", REPEAT, "--profile")["profile"]
    return float(next(entry["ms"] for entry in profile if entry["type"] == "MatMul"))


def time_torch(run: Callable[[], object]) -> float:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    with torch.inference_mode():
        return median_ms(lambda: (run(), torch.cuda.synchronize()), REPEAT)


def time_torch_model(name: str, inputs: dict[str, Any]) -> float:
    """The default configurations are ResNet-50 and BERT-base. As in refold, inputs and outputs are on the host."""
    import torch
    import transformers

    config = transformers.ResNetConfig() if name == "resnet50" else transformers.BertConfig()
    model = transformers.AutoModel.from_config(config).eval().cuda()
    return time_torch(lambda: model(*(torch.from_numpy(array).cuda() for array in inputs.values()))[0].cpu())


def compare_with_pytorch(bench: Bench) -> None:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise RuntimeError("the GPU figures need the packages torch, built for CUDA, and transformers")
    import torch

    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no CUDA device")
    factor = torch.rand(SIDE, SIDE, device="cuda")
    times = {"product": (time_product(bench), time_torch(lambda: factor @ factor))}
    for name in sorted({"resnet50", "bert_base"} & bench.models.keys()):
        workload = prepare(bench, name, [BATCH, *HEADLINE_SHAPES[name][1:]])
        ours = run_refold(bench, workload, "opencl", bench.threads, REPEAT)["median_ms"]
        times[name] = (ours, time_torch_model(name, workload.inputs))
    print_heading("Milliseconds on the GPU", "work", "refold", "PyTorch")
    for name, (ours, theirs) in times.items():
        print_row(name, f"{ours:.2f}", f"{theirs:.2f}")
    print()
    ours, theirs = times.pop("product")
    print_figure(f"Speed of a {SIDE}-cubed product over that of cuBLAS", theirs / ours, at_least=0.6)
    for name, (ours, theirs) in times.items():
        print_figure(f"Time of {name} at batch {BATCH} over PyTorch's", ours / theirs, at_most=2)
