"""A model's parameters and gradients as views of flat buffers, so that one launch casts or clips all."""

from itertools import groupby

import torch
from torch import Tensor, nn


class FlatBuffers:
    """`operand` holds each parameter in `dtype`, for matrix products.

    Kernels leave a vector's gradient as rows of fp32 partial `sums`, as many as its `shares`.
    """

    def __init__(self, model: nn.Module, dtype: torch.dtype, shares: dict[Tensor, int]) -> None:
        vectors = sorted(shares, key=lambda p: shares[p])
        parameters = [*vectors, *(p for p in model.parameters() if p not in shares)]
        self.weights = torch.cat([p.data.flatten() for p in parameters])
        self.gradients = torch.zeros_like(self.weights)
        self.operands = self.weights.to(dtype)
        self.operand: dict[Tensor, Tensor] = {}
        sizes = [p.numel() for p in parameters]
        pieces = (flat.split(sizes) for flat in (self.weights, self.gradients, self.operands))
        for p, weight, gradient, operand in zip(parameters, *pieces, strict=True):
            p.data, p.grad, self.operand[p] = weight.view_as(p), gradient.view_as(p), operand.view_as(p)

        self.sums: dict[Tensor, Tensor] = {}
        self.partials: list[Tensor] = []
        for rows, grouped in groupby(vectors, key=lambda p: shares[p]):
            widths = {p: len(p) for p in grouped}
            self.partials.append(torch.zeros(rows, sum(widths.values()), device=self.weights.device))
            self.sums.update(zip(widths, self.partials[-1].split(list(widths.values()), dim=1), strict=True))

    def refresh_operands(self) -> None:
        if self.operands is not self.weights:
            self.operands.copy_(self.weights)

    def finish_sums(self) -> None:
        totals = torch.cat([partial.sum(0) for partial in self.partials])
        self.gradients[: len(totals)] = totals
