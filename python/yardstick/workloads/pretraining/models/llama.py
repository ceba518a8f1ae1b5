"""A Llama-style decoder: RMSNorm, RoPE, SwiGLU, QK-norm, tied embeddings and no biases, as in Qwen3."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yardstick.workloads.pretraining.models.gpt import GptConfig

EPSILON = 1e-6
ROPE_BASE = 10_000.0


@dataclass
class LlamaConfig(GptConfig):
    @property
    def hidden(self) -> int:
        """SwiGLU's width: Llama's 8/3 of the model's, rounded up to a multiple of 256."""
        return -(-8 * self.width // (3 * 256)) * 256


SIZES = {
    "llama-tiny": LlamaConfig(2, 2, 64, positions=64, vocab=2048),
    "llama-30m": LlamaConfig(6, 6, 384),
    "llama-124m": LlamaConfig(12, 12, 768),
    "llama-355m": LlamaConfig(24, 16, 1024),
}


def rope_angles(context: int, head_width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Their cosines and sines in fp32, each (context, head_width / 2)."""
    frequencies = ROPE_BASE ** -(torch.arange(0, head_width, 2, device=device) / head_width)
    angles = torch.arange(context, device=device)[:, None] * frequencies
    return angles.cos(), angles.sin()


def _norm_and_rotate(x: Tensor, gain: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """In fp32. Each value of a head's first half turns with its match in the second."""
    a, b = F.rms_norm(x.float(), gain.shape, gain.float(), EPSILON).chunk(2, dim=-1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=-1).to(x.dtype)


class LlamaBlock(nn.Module):
    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        width = config.width
        self.heads = config.heads
        self.attention_norm = nn.RMSNorm(width, EPSILON)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.query_norm = nn.RMSNorm(width // config.heads, EPSILON)
        self.key_norm = nn.RMSNorm(width // config.heads, EPSILON)
        self.attention_out = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.RMSNorm(width, EPSILON)
        self.mlp_in = nn.Linear(width, 2 * config.hidden, bias=False)  # gates and values alternate
        self.mlp_out = nn.Linear(config.hidden, width, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x))
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in qkv.chunk(3, dim=2))
        q = _norm_and_rotate(q, self.query_norm.weight, cos, sin)
        k = _norm_and_rotate(k, self.key_norm.weight, cos, sin)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        x = x + self.attention_out(attended)
        gate, value = self.mlp_in(self.mlp_norm(x)).unflatten(2, (-1, 2)).unbind(3)
        return x + self.mlp_out(F.silu(gate) * value)


class Llama(nn.Module):
    runs_in_bf16 = True

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = nn.Parameter(torch.empty(config.vocab, config.width))
        self.blocks = nn.ModuleList(LlamaBlock(config) for _ in range(config.layers))
        self.final_norm = nn.RMSNorm(config.width, EPSILON)

    def forward(self, inputs: Tensor) -> Tensor:
        """Token ids (batch, context) to logits (batch, context, vocab)."""
        cos, sin = rope_angles(inputs.shape[1], self.config.width // self.config.heads, inputs.device)
        x = F.embedding(inputs, self.tokens)
        for block in self.blocks:
            x = block(x, cos, sin)
        return F.linear(self.final_norm(x), self.tokens)
