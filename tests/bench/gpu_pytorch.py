"""PyTorch's side of gpu.py: the same work on CUDA, with random weights, in float32 without TF32."""

import statistics
import time
from collections.abc import Callable

import torch
from torch import nn

DEVICE = "cuda"
WARM_UP_RUNS = 3


def normalized_conv(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Module:
    """With the batch normalization folded into the bias, as in the exported model."""
    return nn.Conv2d(inputs, outputs, side, stride, side // 2)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            normalized_conv(inputs, width, 1),
            nn.ReLU(inplace=True),
            normalized_conv(width, width, 3, stride),
            nn.ReLU(inplace=True),
            normalized_conv(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else normalized_conv(inputs, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def resnet50() -> nn.Module:
    layers = [normalized_conv(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for width, blocks, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for block in range(blocks):
            layers.append(Bottleneck(channels, width, 1 if block else stride))
            channels = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def bert_base() -> nn.Module:
    """Without the mask and the embeddings of positions, which favours PyTorch a little."""
    layer = nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Embedding(30522, 768), nn.LayerNorm(768), nn.TransformerEncoder(layer, 12))


def median_ms(run: Callable[[], object], repeat: int) -> float:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    times = []
    with torch.inference_mode():
        for _ in range(WARM_UP_RUNS + repeat):
            start = time.perf_counter()
            run()
            torch.cuda.synchronize()
            times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[WARM_UP_RUNS:])


def time_product(side: int, repeat: int) -> float:
    factor = torch.rand(side, side, device=DEVICE)
    return median_ms(lambda: factor @ factor, repeat)


def time_model(name: str, shape: list[int], repeat: int) -> float:
    """As in refold, the input and the output are on the host."""
    model, given = (resnet50(), torch.rand(shape)) if name == "resnet50" else (bert_base(), torch.randint(1000, shape))
    model = model.eval().to(DEVICE)
    return median_ms(lambda: model(given.to(DEVICE)).cpu(), repeat)
