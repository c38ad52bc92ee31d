"""Exports the Paddle models that the tests use, with seeded weights.

    python paddle_exports.py FOLDER [NAME...]

Paddle 3 writes PIR JSON. It writes ProgramDesc under FLAGS_enable_pir_api=0, as Paddle 2 always does.
"""

import os
import sys
import zlib  # noqa: F401  Paddle 2 crashes unless the system's zlib is loaded before its own.
from pathlib import Path

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.base.layer_helper import LayerHelper
from paddle.static import InputSpec


def builds_pir():
    return paddle.__version__ >= "3" and os.environ.get("FLAGS_enable_pir_api") != "0"


def append_op(kind, inputs, attributes=None, outputs=("Out",), dtype=None):
    """Adds one ProgramDesc operator, and returns its outputs."""
    helper = LayerHelper(kind)
    first = next(iter(inputs.values()))
    made = {slot: helper.create_variable_for_type_inference(dtype or first.dtype) for slot in outputs}
    helper.append_op(type=kind, inputs=inputs, outputs=made, attrs=attributes or {})
    return list(made.values())


def restore_program_desc_functions():
    """In Paddle 3.3 these functions build only PIR, whatever the flag says."""

    def matmul(x, y, transpose_x=False, transpose_y=False):
        return append_op("matmul_v2", {"X": x, "Y": y}, {"trans_x": transpose_x, "trans_y": transpose_y})[0]

    paddle.matmul = sys.modules["paddle.tensor"].matmul = matmul
    for name in ("tanh", "sin", "cos"):
        setattr(paddle, name, lambda x, name=name: append_op(name, {"X": x})[0])
    F.sigmoid = lambda x: append_op("sigmoid", {"X": x})[0]
    F.gelu = lambda x: append_op("gelu", {"X": x})[0]
    paddle.logical_not = lambda x: append_op("logical_not", {"X": x})[0]
    del paddle.Tensor.device  # exporting reads each property, and this one throws for a recurrent layer's unset state


if paddle.__version__ >= "3" and not builds_pir():
    restore_program_desc_functions()


class Encoder(nn.Layer):
    """ERNIE's embeddings, attention mask, encoder and pooler."""

    def __init__(self, width=32):
        super().__init__()
        self.words = nn.Embedding(100, width, padding_idx=0)
        self.positions = nn.Embedding(64, width)
        self.segments = nn.Embedding(2, width)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(0.1)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 4, 2 * width, activation="gelu"), 2)
        self.pooler = nn.Linear(width, width)

    def forward(self, ids, segments):
        mask = paddle.unsqueeze((ids == 0).astype("float32") * -1e4, axis=[1, 2])
        ones = paddle.ones_like(ids, dtype="int64")
        positions = paddle.cumsum(ones, axis=1) - ones
        hidden = self.words(ids) + self.positions(positions) + self.segments(segments)
        hidden = self.encoder(self.dropout(self.norm(hidden)), mask)
        return hidden, paddle.tanh(self.pooler(hidden[:, 0]))


class Attention(nn.Layer):
    """Heads split and merged by targets that are computed from the input's shape."""

    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(16, 48)

    def forward(self, x):
        batch, length = paddle.shape(x)[0], paddle.shape(x)[1]
        qkv = self.qkv(x).reshape([batch, length, 3, 4, 4]).transpose([2, 0, 3, 1, 4])
        weights = F.softmax(paddle.matmul(qkv[0], qkv[1], transpose_y=True) * 0.5)
        return paddle.matmul(weights, qkv[2]).transpose([0, 2, 1, 3]).reshape([batch, length, 16])


class ViewChains(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2D(3, 6, 3, padding=1)
        self.norm = nn.BatchNorm2D(6)
        self.linear = nn.Linear(6, 4)

    def forward(self, x):
        x = F.relu(self.norm(self.conv(x.unsqueeze([2, 0]).squeeze([0, 3]))))
        pooled = F.adaptive_avg_pool2d(x, 2).flatten(2).unsqueeze(1).reshape([paddle.shape(x)[0], 6, 4])
        rows = pooled.transpose([0, 2, 1]).unsqueeze(2).transpose([0, 2, 1, 3]).squeeze(1)
        scores = F.dropout(self.linear(rows), 0.5, training=False).mean(axis=1).unsqueeze(1)
        return F.softmax(scores.reshape([-1, 2, 2]).unsqueeze(-1).flatten(1))


class ControlFlow(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(6, 6)

    def forward(self, x):
        if x.mean() > 0:
            x = paddle.tanh(x.unsqueeze(1).reshape([-1, 2, 3]).flatten(1))
        else:
            x = x * 2
        step = paddle.zeros([1], "int64")
        while step < 3:
            x = self.linear(x.unsqueeze([0, 1]).squeeze([0, 1]))
            step = step + 1
        return x


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 5, num_layers=2, direction="bidirect")
        self.gru = nn.GRU(10, 4)
        self.plain = nn.SimpleRNN(4, 3)

    def forward(self, x):
        x, (_, cell) = self.lstm(x)
        x, hidden = self.gru(x)
        return self.plain(x)[0], hidden, cell


class Collector(nn.Layer):
    """A mask that is filled in part by part, as Swin's is, and a list that a loop appends to."""

    def forward(self, x):
        mask = paddle.zeros([1, 4, 6])
        mask[:, :2, 1:3] = 1
        mask[:, 2:] = 2
        mask = mask.mean(axis=1)
        rows = []
        for i in range(paddle.shape(x)[1]):
            rows.append(paddle.tanh(x[:, i].unsqueeze(1).squeeze(1) + mask))
        return paddle.stack(rows, axis=1)


def save_layer(layer, prefix, *inputs):
    for name, value in layer.state_dict().items():
        if value.ndim == 1:
            value.set_value(paddle.uniform(value.shape, min=0.5 if "variance" in name else -0.5, max=1.0))
    layer.eval()
    specs = [InputSpec(shape, dtype, name) for name, shape, dtype in inputs]
    paddle.jit.save(paddle.jit.to_static(layer, input_spec=specs, full_graph=True), prefix)


def save_static(prefix, build):
    """Saves the program whose inputs and outputs build() returns."""
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        inputs, outputs = build()
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(startup)
        paddle.static.save_inference_model(prefix, inputs, outputs, executor, program=main, clip_extra=False)
    paddle.disable_static()


def build_gradients():
    x = paddle.static.data("x", [-1, 3, 4], "float32")
    x.stop_gradient = False
    weight = paddle.static.create_parameter([12], "float32")
    y = paddle.tanh(x).unsqueeze([1, 3]).squeeze([1]).reshape([-1, 2, 6]).flatten(1)
    y = paddle.tanh(y * weight)
    return [x], [y, paddle.static.gradients([y], [x])[0]]


def shufflenet():
    return paddle.vision.models.shufflenet_v2_x0_25(num_classes=10)


IMAGE = ("x", [None, 3, None, None], "float32")
EXPORTS = {
    "encoder": lambda prefix: save_layer(
        Encoder(), prefix, ("ids", [None, None], "int64"), ("segments", [None, None], "int64")
    ),
    "attention": lambda prefix: save_layer(Attention(), prefix, ("x", [None, None, 16], "float32")),
    "shufflenet": lambda prefix: save_layer(shufflenet(), prefix, ("x", [None, 3, 64, 64], "float32")),
    "view_chains": lambda prefix: save_layer(ViewChains(), prefix, IMAGE),
    "control_flow": lambda prefix: save_layer(ControlFlow(), prefix, ("x", [None, 6], "float32")),
    "recurrent": lambda prefix: save_layer(Recurrent(), prefix, ("x", [None, None, 6], "float32")),
    "gradients": lambda prefix: save_static(prefix, build_gradients),
}
if builds_pir():
    EXPORTS["collector"] = lambda prefix: save_layer(Collector(), prefix, ("x", [None, None, 6], "float32"))

if __name__ == "__main__":
    for export_name in sys.argv[2:] or EXPORTS:
        paddle.seed(5)
        EXPORTS[export_name](str(Path(sys.argv[1]) / export_name / "model"))
