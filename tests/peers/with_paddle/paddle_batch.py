"""Exports a model at a fixed batch, has refold make that dynamic, and holds the result against the export.

python paddle_batch.py REFOLD FOLDER
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import paddle_exports
from paddle import inference, nn
from paddle.static import InputSpec

paddle = paddle_exports.paddle


class Classifier(nn.Layer):
    """With a class token, heads that are merged with the batch, and a pooled result."""

    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2D(3, 8, 2, stride=2)
        self.token = self.create_parameter([1, 1, 8])
        self.head = nn.Linear(8, 5)

    def forward(self, x):
        batch = x.shape[0]
        x = self.patches(x).reshape([batch, 8, 4]).transpose([0, 2, 1])
        x = paddle.concat([self.token.expand([batch, 1, 8]), x], 1)
        q = x.reshape([batch, 5, 2, 4]).transpose([0, 2, 1, 3]).reshape([batch * 2, 5, 4])
        x = paddle.matmul(nn.functional.softmax(paddle.matmul(q, q, transpose_y=True)), q)
        return self.head(x.reshape([batch, 2, 5, 4]).transpose([0, 2, 1, 3]).reshape([batch, 5, 8]).mean(1))


def predict(program, x):
    config = inference.Config(str(program), str(program.with_suffix(".pdiparams")))
    config.disable_glog_info()
    predictor = inference.create_predictor(config)
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def main():
    refold, folder = sys.argv[1], Path(sys.argv[2])
    suffix = ".json" if paddle_exports.builds_pir() else ".pdmodel"
    x = np.random.default_rng(0).uniform(-1, 1, (3, 3, 4, 4)).astype(np.float32)
    for exported in (1, 2):
        paddle.seed(exported)
        layer = Classifier()
        layer.eval()
        source, result = folder / f"at{exported}{suffix}", folder / f"from{exported}{suffix}"
        paddle.jit.save(layer, str(source.with_suffix("")), [InputSpec([exported, 3, 4, 4], name="x")])
        subprocess.run([refold, "optimize", source, result, "--dynamic-batch", "--device", "cpu"], check=True)
        expected = np.concatenate([predict(source, x[i : i + 1].repeat(exported, 0))[:1] for i in range(len(x))])
        for size in (1, 3):
            np.testing.assert_allclose(predict(result, x[:size]), expected[:size], atol=1e-5)
        print(f"right at {exported}")


if __name__ == "__main__":
    main()
