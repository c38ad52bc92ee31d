"""Looks into ONNX models, and adds to them."""

from collections.abc import Iterator, Mapping

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import numpy_helper


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph itself, and then all bodies within it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def declared_dims(info: onnx.ValueInfoProto) -> list[str | int]:
    """Each is a name, a size, or 0 where the file has neither."""
    return [dim.dim_param or dim.dim_value for dim in info.type.tensor_type.shape.dim]


def shape_at(info: onnx.ValueInfoProto, sizes: Mapping[str, int]) -> list[int]:
    """The declared shape, with those sizes for the named dims."""
    return [sizes[dim] if isinstance(dim, str) else dim for dim in declared_dims(info)]


def add_initializers(model: onnx.ModelProto, **arrays: ArrayLike) -> None:
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items())
