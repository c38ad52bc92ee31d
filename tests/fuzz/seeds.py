"""Writes thousands of small seeds into the fuzzers' corpora.

    python seeds.py CORPUS [PADDLE_FOLDER...]

The ONNX seeds are the random kernel cases and graphs of tests/peers, and ONNX's node tests. The Paddle seeds are runs
of a few operators, cut from each program under the folders, such as those that paddle_cases.py writes.
"""

import hashlib
import json
import re
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

sys.path.insert(0, str(Path(__file__).parents[1] / "peers/generators"))
from kernel_cases import FAMILIES, draw_cases
from node_tests import node_tests
from random_graphs import random_graph

LARGEST_SEED = 12000
LARGEST_DIM = 8
CASES_PER_FAMILY = 25
RANDOM_GRAPHS = 600
RUN_LENGTHS = (1, 3, 7, 20)
IDLE_ATTRIBUTE = re.compile(r"struct_name|op_.*|.*dnn.*|with_quant_attr|use_quantizer")  # mutating them is wasted


def kernel_model(case, opset, feeds_weights):
    """Operands that are inputs keep the node from being folded, and a mutation is free to change their types."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(case.inputs)]
    node = helper.make_node(case.op, names, [f"y{i}" for i in range(case.outputs)], **case.attributes)
    graph = helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name=name) for name in node.output])
    for name, operand in zip(names, case.inputs, strict=True):
        if not name:
            continue
        tensor = numpy_helper.from_array(np.asarray(operand), name)
        if name == "x0" or (feeds_weights and tensor.data_type != onnx.TensorProto.INT64):
            graph.input.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
        else:
            graph.initializer.append(tensor)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def onnx_models():
    for family, opset in FAMILIES:
        cases = draw_cases(family, opset, CASES_PER_FAMILY)
        yield from (kernel_model(case, opset, index % 2) for index, case in enumerate(cases))
    yield from (random_graph(seed).model for seed in range(RANDOM_GRAPHS))
    # Integer operands become constants, because random shapes, axes and indices would be refused.
    yield from (test.with_constants({onnx.TensorProto.INT32, onnx.TensorProto.INT64}).model for test in node_tests())


def shrunk(dims):
    return [min(dim, LARGEST_DIM) for dim in dims]


def new_runs(operators, type_of, seen):
    """Each sequence of operator types comes once."""
    for length in RUN_LENGTHS:
        for start in range(0, len(operators), length):
            run = operators[start : start + length]
            types = tuple(map(type_of, run))
            if types not in seen:
                seen.add(types)
                yield run


def pir_tidy(part):
    if "A" in part:
        part["A"] = [
            item for item in part["A"] if not isinstance(item, dict) or not IDLE_ATTRIBUTE.fullmatch(item["N"])
        ]
    if part.get("#") == "0.t_dtensor":
        part["D"][1] = shrunk(part["D"][1])
    if part.get("#") == "1.a_intarray":
        part["D"] = shrunk(part["D"])
    if "I" in part and "OA" in part:
        part["OA"] = []
    return part


def pir_results(op):
    return op["O"] if isinstance(op["O"], list) else [op["O"]]


def pir_operands(op):
    yield from (operand["%"] for operand in op.get("I", []))
    for block in (block for region in op.get("regions", []) for block in region["blocks"]):
        yield from (operand for inner in block["ops"] for operand in pir_operands(inner))


def pir_interface(kind, name, operands, result, **attributes):
    attributes["name"] = ("0.a_str", name)
    spelled = [{"AT": {"#": tag, "D": value}, "N": key} for key, (tag, value) in attributes.items()]
    return {"#": kind, "A": spelled, "I": [{"%": operand} for operand in operands], "O": [result], "OA": []}


def pir_cut(run, producers):
    """The run with its constants and lists. Its other operands are fed, and what it leaves unread is fetched."""
    ops, defined = [], set()

    def include(op):
        for operand in pir_operands(op):
            if operand in producers and operand not in defined:
                provide(*producers[operand])
        ops.append(op)
        defined.update(result["%"] for result in pir_results(op))

    def provide(producer, result):
        if producer.get("I") and result["TT"]["#"] == "0.t_dtensor":
            shape = ("1.a_intarray", result["TT"]["D"][1])
            producer = pir_interface("1.data", f"x{result['%']}", [], result, shape=shape)
        include(producer)

    for op in run:
        include(op)
    read = {operand for op in ops for operand in pir_operands(op)}
    unread = [result for op in run for result in op["O"][:1] if result["%"] not in read]
    for column, result in enumerate(unread):
        fetched = result | {"%": max(producers) + 1 + column}
        ops.append(pir_interface("1.fetch", f"y{column}", [result["%"]], fetched, col=("0.a_i32", column)))
    return ops


def pir_programs(path, seen):
    program = json.loads(path.read_text(), object_hook=pir_tidy)
    if "base_code" not in program:
        return
    block = program["program"]["regions"][0]["blocks"][0]
    producers = {result["%"]: (op, result) for op in block["ops"] for result in pir_results(op) if result["%"]}
    operators = [op for op in block["ops"] if op.get("I") and op["#"] != "1.fetch"]
    for run in new_runs(operators, lambda op: op["#"], seen):
        block["ops"] = pir_cut(run, producers)
        yield json.dumps(program, separators=(",", ":")).encode()


def names_in(slots):
    return [name for slot in slots for name in slot.arguments]


def add_interface(block, kind, column, source, target):
    op = block.ops.add(type=kind)
    op.inputs.add(parameter="X", arguments=[source])
    op.outputs.add(parameter="Out", arguments=[target])
    op.attrs.add(name="col", type="INT", i=column)


def program_desc_cut(program, run):
    """As pir_cut()."""
    cut = type(program)(version=program.version)
    block = cut.blocks.add(idx=0, parent_idx=-1)
    if any(attribute.HasField("block_idx") for op in run for attribute in op.attrs):
        cut.blocks.extend(program.blocks[1:])
    read = {name for op in run for name in names_in(op.inputs)}
    written = {name for op in run for name in names_in(op.outputs)}
    block.vars.extend(var for var in program.blocks[0].vars if var.name in read | written | {"feed", "fetch"})
    for column, name in enumerate(var.name for var in block.vars if var.name in read - written and not var.persistable):
        add_interface(block, "feed", column, "feed", name)
    block.ops.extend(run)
    for column, name in enumerate(name for name in sorted(written - read) if "XShape" not in slots_of(run, name)):
        add_interface(block, "fetch", column, name, "fetch")
    return cut


def slots_of(run, name):
    return [slot.parameter for op in run for slot in op.outputs if name in slot.arguments]


def program_descs(path, seen):
    from paddle.base.proto.framework_pb2 import ProgramDesc

    program = ProgramDesc.FromString(path.read_bytes())
    for block in program.blocks:
        for variable in block.vars:
            variable.ClearField("attrs")
            if dims := variable.type.dense_tensor.tensor.dims:
                dims[:] = shrunk(dims)
        for op in block.ops:
            kept = [attribute for attribute in op.attrs if not IDLE_ATTRIBUTE.fullmatch(attribute.name)]
            op.ClearField("attrs")
            op.attrs.extend(kept)
    operators = [op for op in program.blocks[0].ops if op.type not in ("feed", "fetch")]
    for run in new_runs(operators, lambda op: op.type, seen):
        yield program_desc_cut(program, run).SerializeToString()


def write_seeds(folder, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        if len(seed) <= LARGEST_SEED:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def main():
    corpus, *folders = map(Path, sys.argv[1:])
    write_seeds(corpus / "onnx", (model.SerializeToString() for model in onnx_models()))
    for target, pattern, cut in [
        ("paddle_pir", "*.json", pir_programs),
        ("paddle_program", "*.pdmodel", program_descs),
    ]:
        seen = set()
        paths = sorted(path for folder in folders for path in folder.rglob(pattern))
        write_seeds(corpus / target, (seed for path in paths for seed in cut(path, seen)))


if __name__ == "__main__":
    main()
