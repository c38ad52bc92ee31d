"""Small models from the signature and body of a graph in ONNX's text syntax."""

import onnx
from onnx import parser

NEVER_RUNS = "(float[6] x) => (float[5] y) <int64[1] s = {5}> { y = Reshape(x, s) }"


def parse(graph, opset=17, domains=()):
    """Version 1 of each of `domains` is imported too. Functions may follow the graph."""
    imports = "".join(f', "{domain}": 1' for domain in domains)
    return parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}{imports}]> main {graph}')


def write_model(graph, path="model.onnx", opset=17):
    onnx.save(parse(graph, opset), path)
    return path
