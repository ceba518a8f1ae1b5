"""Cross-entropy without fp32 copies of all the logits.

Eager PyTorch holds three such copies, 5 GB for GPT-2 at batch 8, which no compiled trainer does.
They would hide the optimizer's share of the peak.
"""

from typing import Any

import torch
from torch import Tensor

PIECES = 32


class LeanCrossEntropy(torch.autograd.Function):
    """Overwrites the logits (rows, classes) with their gradient."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        ctx.gradient = logits.detach()
        total = logits.new_zeros((), dtype=torch.float32)
        for piece, wanted in zip(logits.data.chunk(PIECES), targets[:, None].chunk(PIECES), strict=True):
            log_p = piece.float().log_softmax(1)
            chosen = log_p.gather(1, wanted)
            total -= chosen.sum()
            piece.copy_(log_p.exp_().scatter_(1, wanted, chosen.exp() - 1).div_(len(logits)))
        return total / len(logits)

    @staticmethod
    def backward(ctx: Any, weight: Tensor) -> tuple[Tensor, None]:
        gradient, ctx.gradient = ctx.gradient, None
        return gradient.mul_(weight), None
