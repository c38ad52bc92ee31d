"""Each limit of docs/limits.md, just past its value, under a cap on memory and time."""

import json
import resource
import subprocess

import onnx
import pytest
from onnx import TensorProto, helper, parser

CPU_SECONDS = 10
HEAP_BYTES = 512 << 20
HEADER = '<ir_version: 10, opset_import: ["" : 17, "f" : 1]>'
FOLDABLE = "one = Constant<value_ints=[1]>()  u = Unsqueeze(x, one)  v = Squeeze(u, one)"


def apply_caps():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP_BYTES, HEAP_BYTES))


@pytest.fixture
def capped(refold, tmp_path):
    """Runs a command on a model or its bytes, and returns all that it printed."""

    def run(command, model, *options, name="in.onnx", status=0):
        path = tmp_path / name
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        if command == "optimize":
            options = (tmp_path / "out.onnx", "--device", "cpu", *options)
        arguments = [refold.path, command, path, *options]
        done = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=apply_caps, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def model_of(body, inputs="float[N,4] x", outputs="float[?,?] y", functions=""):
    return parser.parse_model(f"{HEADER} main ({inputs}) => ({outputs}) {{ {body} }} {functions}")


def remaining(folder):
    return [node.op_type for node in onnx.load(folder / "out.onnx").graph.node if node.op_type != "Constant"]


def field(number, payload):
    """A length-prefixed field. Written out, because Python's protobuf has a nesting limit of its own."""
    size, length = len(payload), b""
    while size >= 0x80:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"Nest") + field(5, field(1, b"body") + field(6, graph)))
    return b"\x08\x0a" + field(7, graph) + field(8, b"\x10\x11")


def test_nested_bodies(capped):
    capped("optimize", nested_graphs(32))
    assert "more than 32 deep" in capped("optimize", nested_graphs(33), status=2)
    assert "more deeply than 32" in capped("optimize", nested_graphs(5000), status=2)


def call_chain(depth, calls):
    """Each of `depth` functions calls the next `calls` times."""
    body = "".join(f" t{i + 1} = f.F{{next}}(t{i})" for i in range(calls))
    texts = [f"F{i} (t0) => (t{calls}) {{ {body.format(next=i + 1)} }}" for i in range(1, depth)]
    texts.append(f"F{depth} (t0) => (t1) {{ t1 = Relu(t0) }}")
    prefix = '<domain: "f", opset_import: ["" : 17, "f" : 1]>'
    return model_of("y = f.F1(x)", functions=" ".join(f"{prefix} {text}" for text in texts))


def test_nested_calls(capped):
    capped("optimize", call_chain(32, 1))
    assert "more than 32 deep" in capped("optimize", call_chain(33, 1), status=2)


def test_function_expansion(capped):
    assert "expand to more than 2000000 nodes" in capped("optimize", call_chain(20, 2), status=2)


def test_bodies_of_one_node(capped):
    def with_bodies(count):
        model = model_of("y = f.Switch(x)")
        model.graph.node[0].attribute.append(helper.make_attribute("cases", [onnx.GraphProto(name="g")] * count))
        return model

    capped("inspect", with_bodies(64))
    assert "more than 64 subgraphs" in capped("inspect", with_bodies(65), status=2)


def test_rank(capped, tmp_path):
    def raised_to(rank):
        axes = f"axes = Constant<value_ints={list(range(2, rank))}>()"
        return model_of(f"{axes}  u = Unsqueeze(x, axes)  t = Squeeze(u, axes)  y = Relu(t)")

    capped("optimize", raised_to(16))
    assert remaining(tmp_path) == ["Relu"]
    assert "f32[*]" in capped("inspect", raised_to(17), "--graph")
    assert "more than 16 axes" in capped("run", raised_to(17), status=2)
    model = model_of(FOLDABLE + " y = Relu(v)")
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.FLOAT, [1] * 17, [0]))
    model.graph.output.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [1] * 17))
    capped("optimize", model, "--no-verify")
    assert onnx.load(tmp_path / "out.onnx").graph.initializer[0] == model.graph.initializer[0]


def last_line(listing):
    return next(line for line in listing.splitlines() if line.lstrip().startswith("y: ") and " = " in line)


def test_terms_of_a_dim(capped):
    def joined(count):
        inputs = ", ".join(f"float[size{i}] x{i}" for i in range(count))
        return model_of(f"y = Concat<axis=0>({', '.join(f'x{i}' for i in range(count))})", inputs, "float[?] y")

    assert last_line(capped("inspect", joined(32), "--graph")).count("size") == 32
    assert "size" not in last_line(capped("inspect", joined(33), "--graph"))


def test_depth_of_a_dim(capped):
    def deepened(depth):
        step = "p{0} = Slice(t{0}, zero, end, zero, three)  t{1} = Concat<axis=0>(p{0}, p{0}) "
        body = "".join(step.format(i, i + 1) for i in range(depth))
        bounds = {"zero": 0, "end": 2**63 - 1, "three": 3}
        constants = " ".join(f"{name} = Constant<value_ints=[{value}]>()" for name, value in bounds.items())
        return model_of(f"{constants} {body} y = Relu(t{depth})", "float[size] t0", "float[?] y")

    assert "size" in last_line(capped("inspect", deepened(32), "--graph"))
    assert "size" not in last_line(capped("inspect", deepened(33), "--graph"))


def filled(name, shape):
    return (
        f"{name}_shape = Constant<value_ints={shape}>()  {name} = ConstantOfShape<value=float[1] {{2}}>({name}_shape)"
    )


def test_bytes_of_a_fold(capped, tmp_path):
    model = model_of(f"{filled('a', [(1 << 28) + 1])}  s = ReduceL2(a)  y = Add(x, s)")
    capped("optimize", model, "--no-verify", "--growth-budget", str(1 << 40))
    assert "ReduceL2" in remaining(tmp_path)


def test_work_of_a_fold(capped, tmp_path):
    model = model_of(f"{filled('a', [1626, 1626])}  p = MatMul(a, a)  s = ReduceL2(p)  y = Add(x, s)")
    capped("optimize", model, "--no-verify", "--growth-budget", str(1 << 40))
    assert "MatMul" in remaining(tmp_path)


def verification(output):
    return json.loads(output[: output.rindex("}") + 1])["verification"]


def test_trips_of_a_verification(capped):
    body = "body = step (int64 i, bool c, float[?,?] a) => (bool d, float[?,?] b) { d = Identity(c)  b = Neg(a) }"
    model = model_of(f'{FOLDABLE}  trips = Constant<value_int=100001>()  y = Loop(trips, "", v) <{body}>')
    assert "100000" in verification(capped("optimize", model, "--json", status=3))["reason"]


def test_bytes_of_a_verification(capped):
    shape = f"shape = Constant<value_ints={[(1 << 29) + 1, 4]}>()"
    model = model_of(f"{FOLDABLE}  {shape}  e = Expand(v, shape)  y = Relu(e)", "float[1,4] x")
    assert "bytes" in verification(capped("optimize", model, "--json", status=3))["reason"]


def test_samples_of_a_roi_align(capped):
    def aligned(ratio, side):
        region = f"rois = Constant<value=float[1,4] {{0, 0, {side}, 1}}>()  image = Constant<value_ints=[0]>()"
        body = f"{region}  y = RoiAlign<sampling_ratio={ratio}>(x, rois, image)"
        return model_of(body, "float[1,1,2,2] x", "float[1,1,1,1] y")

    capped("run", aligned(32, 1))
    assert "more than 32 samples" in capped("run", aligned(33, 1), status=2)
    capped("run", aligned(0, 4096))
    assert "more than 4096 samples" in capped("run", aligned(0, 4097), status=2)


def test_partial_result_of_an_einsum(capped):
    model = model_of('y = Einsum<equation="a,b,a,b->">(a, b, a, b)', "float[65536] a, float[65537] b", "float y")
    assert "partial result" in capped("run", model, status=2)


def test_parts_of_a_split_to_sequence(capped):
    model = model_of("s = SplitToSequence(x)  y = SequenceLength(s)", "float[1048577] x", "int64 y")
    assert "more than 1048576 parts" in capped("run", model, status=2)


def test_value_ids_of_a_pir_program(capped):
    def with_id(number):
        tensor = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [1], "NCHW", [], 0]}
        name = {"N": "name", "AT": {"#": "0.a_str", "D": "x"}}
        operators = [
            {"#": "1.data", "A": [name], "I": [], "O": [{"%": number, "TT": tensor}]},
            {"#": "1.fetch", "A": [name], "I": [{"%": number}], "O": [{"%": 1, "TT": tensor}]},
        ]
        program = {"regions": [{"#": "region_0", "blocks": [{"#": "block_0", "args": [], "ops": operators}]}]}
        return json.dumps({"base_code": {"magic": "pir", "version": 1}, "program": program}).encode()

    capped("inspect", with_id(2**31 - 1), name="in.json")
    assert "no valid id" in capped("inspect", with_id(2**31), name="in.json", status=2)
