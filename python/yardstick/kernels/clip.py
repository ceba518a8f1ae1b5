"""Gradient clipping over one flat buffer, which is left untouched when its norm is within the limit."""

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK = 8192


@triton.jit
def _clip(values: tl.tensor, norm: tl.tensor, limit: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr) -> None:
    factor = limit / (tl.load(norm) + 1e-6)
    if factor < 1:
        at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
        tl.store(values + at, tl.load(values + at, at < size).to(tl.float32) * factor, at < size)


def clip_flat(gradients: Tensor, limit: float) -> None:
    norm = torch.linalg.vector_norm(gradients, dtype=torch.float32)
    size = len(gradients)
    _clip[(triton.cdiv(size, BLOCK),)](gradients, norm, float(limit), size, BLOCK, num_warps=8)
