"""Export the ONNX models in this folder: real architectures at toy sizes, with seeded random weights.

Needs torch, torchvision, transformers and onnx. Usage: python models/export_onnx.py
"""

from pathlib import Path

import torch
import torchvision
import transformers

FOLDER = Path(__file__).parent
VOCABULARY, WIDTH, HEADS, LAYERS = 128, 32, 4, 2


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = transformers.BertConfig(
            vocab_size=VOCABULARY,
            hidden_size=WIDTH,
            num_hidden_layers=LAYERS,
            num_attention_heads=HEADS,
            intermediate_size=4 * WIDTH,
            max_position_embeddings=128,
            initializer_range=0.2,
            attn_implementation="eager",
        )
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


class DecoderBlock(torch.nn.Module):
    """A GPT-2 block that extends its cache of keys and values."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(WIDTH)
        self.qkv = torch.nn.Linear(WIDTH, 3 * WIDTH)
        self.project = torch.nn.Linear(WIDTH, WIDTH)
        self.mlp = torch.nn.Sequential(
            torch.nn.LayerNorm(WIDTH),
            torch.nn.Linear(WIDTH, 4 * WIDTH),
            torch.nn.GELU("tanh"),
            torch.nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(
        self, x: torch.Tensor, bias: torch.Tensor, past_key: torch.Tensor, past_value: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        batch, length, _ = x.shape
        parts = self.qkv(self.norm(x)).split(WIDTH, dim=2)
        query, key, value = (part.view(batch, length, HEADS, WIDTH // HEADS).transpose(1, 2) for part in parts)
        key, value = torch.cat([past_key, key], dim=2), torch.cat([past_value, value], dim=2)
        scores = query @ key.transpose(2, 3) / (WIDTH // HEADS) ** 0.5 + bias
        x = x + self.project((scores.softmax(-1) @ value).transpose(1, 2).reshape(batch, length, WIDTH))
        return x + self.mlp(x), key, value


class Decoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = torch.nn.Embedding(VOCABULARY, WIDTH)
        self.positions = torch.nn.Embedding(128, WIDTH)
        self.blocks = torch.nn.ModuleList(DecoderBlock() for _ in range(LAYERS))
        self.head = torch.nn.Sequential(torch.nn.LayerNorm(WIDTH), torch.nn.Linear(WIDTH, VOCABULARY))

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, *past: torch.Tensor) -> list[torch.Tensor]:
        total = past[0].shape[2] + input_ids.shape[1]
        positions = torch.arange(past[0].shape[2], total)
        causal = torch.arange(total)[None, :] <= positions[:, None]
        bias = torch.where(causal[None, None] & attention_mask[:, None, None, :].bool(), 0.0, -1e4)
        x = self.tokens(input_ids) + self.positions(positions)
        present = []
        for index, block in enumerate(self.blocks):
            x, key, value = block(x, bias, past[2 * index], past[2 * index + 1])
            present += [key, value]
        return [self.head(x), *present]


def make_cnn() -> torch.nn.Module:
    net = torchvision.models.ShuffleNetV2([2, 2, 2], [8, 20, 36, 60, 96], num_classes=10)
    with torch.no_grad():  # gives the batch norms statistics of their own
        for _ in range(20):
            net(torch.randn(8, 3, 64, 64))
    return net


def export(
    name: str,
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    dynamic: dict[str, dict[int, str]],
) -> None:
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        FOLDER / f"{name}.onnx",
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=dynamic,
        opset_version=17,
        training=torch.onnx.TrainingMode.PRESERVE,  # keeps the batch norms apart from the convolutions
        do_constant_folding=name != "cnn",
        dynamo=False,
    )


def main() -> None:
    torch.manual_seed(0)
    ids = torch.randint(VOCABULARY, (2, 5))
    tokens = {0: "batch", 1: "sequence"}

    inputs = {"input_ids": ids, "attention_mask": torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])}
    export("encoder", Encoder(), inputs, ["hidden"], dict.fromkeys([*inputs, "hidden"], tokens))

    cache = [f"{kind}_{layer}" for layer in range(LAYERS) for kind in ("key", "value")]
    past = {f"past_{name}": torch.randn(2, HEADS, 3, WIDTH // HEADS) for name in cache}
    present = [f"present_{name}" for name in cache]
    dynamic = {"input_ids": tokens, "attention_mask": {0: "batch", 1: "total"}, "logits": tokens}
    dynamic |= {name: {0: "batch", 2: "past"} for name in past} | {name: {0: "batch", 2: "total"} for name in present}
    inputs = {"input_ids": ids, "attention_mask": torch.ones(2, 8, dtype=torch.int64), **past}
    export("decoder", Decoder(), inputs, ["logits", *present], dynamic)

    dynamic = {"image": {0: "batch", 2: "height", 3: "width"}, "scores": {0: "batch"}}
    export("cnn", make_cnn(), {"image": torch.randn(2, 3, 64, 64)}, ["scores"], dynamic)


if __name__ == "__main__":
    main()
