"""Exports a small text-line classifier with seeded weights, using paddlepaddle 3.3.

python models/export_paddle.py                          writes models/paddle_pir
FLAGS_enable_pir_api=0 python models/export_paddle.py   writes models/paddle_program
"""

import os
from pathlib import Path
from typing import Any

import paddle
from paddle import nn
from paddle.base.proto import framework_pb2


class Classifier(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2D(3, 8, 3, 2, 1), nn.BatchNorm2D(8), nn.Hardswish(), nn.Conv2D(8, 12, 1))
        self.norm = nn.LayerNorm(12)
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(12, 4)

    def forward(self, image: Any) -> Any:
        x = nn.functional.adaptive_avg_pool2d(self.features(image), [1, 6])
        batch = paddle.shape(x)[0]
        columns = x.squeeze(2).unsqueeze(1).reshape([batch, 12, 6]).transpose([0, 2, 1])
        pooled = self.dropout(self.norm(columns)).mean(axis=1).unsqueeze([1, 2])
        return nn.functional.softmax(self.head(pooled.reshape([batch, 12])))


def drop_tracebacks(path: Path) -> None:
    """They hold the paths of the machine that exported."""
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())  # type: ignore[attr-defined, unused-ignore]
    for op in program.blocks[0].ops:
        for attribute in op.attrs:
            if attribute.name == "op_callstack":
                del attribute.strings[:]
    path.write_bytes(program.SerializeToString())


def main() -> None:
    is_pir = os.environ.get("FLAGS_enable_pir_api") != "0"
    prefix = Path(__file__).parent / ("paddle_pir" if is_pir else "paddle_program") / "model"
    paddle.seed(1)
    layer = Classifier()
    layer(paddle.randn([4, 3, 16, 48]))  # gives the batch norm statistics of its own
    layer.eval()
    image = paddle.static.InputSpec([None, 3, 16, 48], "float32", "image")
    paddle.jit.save(paddle.jit.to_static(layer, input_spec=[image], full_graph=True), str(prefix))
    if not is_pir:
        drop_tracebacks(prefix.with_suffix(".pdmodel"))


if __name__ == "__main__":
    main()
