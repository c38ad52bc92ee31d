"""ONNX's node tests, which its package generates.

Usage: node_tests.py FOLDER    writes them there, as the conformance program reads them
"""

import functools
import sys
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests


@dataclass(frozen=True)
class NodeTest:
    name: str
    model: onnx.ModelProto
    inputs: Sequence[Any]
    outputs: Sequence[Any]

    @property
    def feed(self) -> dict[str, Any]:
        return {info.name: as_array(value) for info, value in zip(self.model.graph.input, self.inputs, strict=True)}

    def write(self, parent: Path) -> Path:
        data = parent / self.name / "test_data_set_0"
        data.mkdir(parents=True)
        onnx.save(self.model, data.parent / "model.onnx")
        graph = self.model.graph
        for stem, values, declared in (("input", self.inputs, graph.input), ("output", self.outputs, graph.output)):
            for index, (value, info) in enumerate(zip(values, declared, strict=True)):
                (data / f"{stem}_{index}.pb").write_bytes(as_record(value, info.type).SerializeToString())
        return data.parent

    def with_constants(self, types: Collection[int] | None = None) -> "NodeTest":
        """The same test with its tensor inputs, or only those of these element types, as initializers."""
        model, fed = onnx.ModelProto(), []
        model.CopyFrom(self.model)
        model.ir_version = max(model.ir_version, 4)  # before that, an initializer had to be an input
        del model.graph.input[:]
        for value, info in zip(self.inputs, self.model.graph.input, strict=True):
            if info.type.HasField("tensor_type") and (types is None or info.type.tensor_type.elem_type in types):
                model.graph.initializer.append(as_record(value, info.type))
                model.graph.initializer[-1].name = info.name
            else:
                model.graph.input.append(info)
                fed.append(value)
        return NodeTest(self.name, model, fed, self.outputs)


def as_array(value: Any) -> Any:
    """A sequence, and an optional value that is absent, stay as they are."""
    if isinstance(value, list) or value is None:
        return value
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def as_record(value: Any, declared: onnx.TypeProto) -> Any:
    if declared.HasField("sequence_type"):
        return numpy_helper.from_list(value)
    if declared.HasField("optional_type"):
        return numpy_helper.from_optional(value)
    return value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value))


@functools.cache
def node_tests() -> list[NodeTest]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some overflow or divide by zero on purpose
        cases = load_model_tests(kind="node")
    return [NodeTest(case.name, case.model, *case.data_sets[0]) for case in sorted(cases, key=lambda case: case.name)]


if __name__ == "__main__":
    for test in node_tests():
        test.write(Path(sys.argv[1]))
