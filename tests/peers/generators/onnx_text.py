"""Small models from the signature and body of a graph in ONNX's text syntax."""

import onnx
from onnx import parser

NEVER_RUNS = "(float[6] x) => (float[5] y) <int64[1] s = {5}> { y = Reshape(x, s) }"


def parse(graph, opset=17):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> main {graph}')


def write_model(graph, path="model.onnx", opset=17):
    onnx.save(parse(graph, opset), path)
    return path
