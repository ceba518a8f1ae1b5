"""Standard GPT-2: learned positions, pre-norm blocks with biases, tanh GELU, tied embeddings, no dropout."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yardstick.workloads.pretraining.shards import GPT2_VOCAB


@dataclass
class GptConfig:
    layers: int
    heads: int
    width: int
    positions: int = 1024
    vocab: int = GPT2_VOCAB


SIZES = {
    "gpt-tiny": GptConfig(2, 2, 64, positions=64, vocab=2048),
    "gpt-7m": GptConfig(4, 4, 128),
    "gpt-30m": GptConfig(6, 6, 384),
    "gpt-82m": GptConfig(6, 12, 768),
    "gpt-124m": GptConfig(12, 12, 768),
    "gpt-355m": GptConfig(24, 16, 1024),
}


def attend(qkv: Tensor, heads: int) -> Tensor:
    """Causal attention: (batch, context, 3 * width) to (batch, context, width)."""
    q, k, v = (part.unflatten(2, (heads, -1)).transpose(1, 2) for part in qkv.chunk(3, dim=2))
    return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        width = config.width
        self.heads = config.heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = nn.Linear(width, 4 * width)
        self.mlp_out = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention_out(attend(self.qkv(self.attention_norm(x)), self.heads))
        return x + self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(x)), approximate="tanh"))


class Gpt(nn.Module):
    runs_in_bf16 = True

    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = nn.Parameter(torch.empty(config.vocab, config.width))
        self.positions = nn.Parameter(torch.empty(config.positions, config.width))
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.final_norm = nn.LayerNorm(config.width)

    def forward(self, inputs: Tensor) -> Tensor:
        """Token ids (batch, context) to logits (batch, context, vocab)."""
        x = F.embedding(inputs, self.tokens) + self.positions[: inputs.shape[1]]
        for block in self.blocks:
            x = block(x)
        return F.linear(self.final_norm(x), self.tokens)
