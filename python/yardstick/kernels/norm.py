"""LayerNorm, or with no bias RMSNorm, fused with the residual addition before it."""

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

FORWARD = {"ROWS": 2, "num_warps": 4}
BACKWARD = {"ROWS": 4, "STAGES": 3, "num_warps": 4}


@triton.jit
def _forward(
    stream: tl.tensor,
    branch: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    summed: tl.tensor,
    out: tl.tensor,
    moments: tl.tensor,
    epsilon: tl.tensor,
    C: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = tl.arange(0, PADDED)[None, :]
    at, inside = rows.to(tl.int64) * C + columns, columns < C
    x = tl.load(stream + at, inside, other=0).to(tl.float32) + tl.load(branch + at, inside, other=0).to(
        tl.float32
    )
    x = x.to(summed.dtype.element_ty)
    tl.store(summed + at, x, inside)
    mean = (
        tl.zeros([ROWS, 1], tl.float32) if bias is None else tl.sum(x.to(tl.float32), 1, keep_dims=True) / C
    )
    centred = tl.where(inside, x.to(tl.float32) - mean, 0.0)
    inverse = tl.rsqrt(tl.sum(centred * centred, 1, keep_dims=True) / C + epsilon)
    y = centred * inverse * tl.load(weight + columns, inside).to(tl.float32)
    if bias is not None:
        y += tl.load(bias + columns, inside).to(tl.float32)
    tl.store(out + at, y, inside)
    tl.store(moments + 2 * rows, mean)
    tl.store(moments + 2 * rows + 1, inverse)


@triton.jit
def _backward(
    d_out: tl.tensor,
    d_later: tl.tensor,
    summed: tl.tensor,
    moments: tl.tensor,
    weight: tl.tensor,
    d_stream: tl.tensor,
    d_branch: tl.tensor,
    weight_sums: tl.tensor,
    bias_sums: tl.tensor,
    branch_sums: tl.tensor,
    sums_stride: tl.tensor,
    share: tl.tensor,
    C: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    columns = tl.arange(0, PADDED)[None, :]
    inside = columns < C
    gain = tl.load(weight + columns, inside, other=0).to(tl.float32)
    d_weight = tl.zeros([ROWS, PADDED], tl.float32)
    d_bias = tl.zeros([ROWS, PADDED], tl.float32)
    d_branch_bias = tl.zeros([ROWS, PADDED], tl.float32)
    for start in tl.range(0, share, ROWS, num_stages=STAGES):
        rows = (tl.program_id(0) * share + start + tl.arange(0, ROWS))[:, None]
        at = rows.to(tl.int64) * C + columns
        inverse = tl.load(moments + 2 * rows + 1)
        unit = (tl.load(summed + at, inside, other=0).to(tl.float32) - tl.load(moments + 2 * rows)) * inverse
        d_y = tl.load(d_out + at, inside, other=0).to(tl.float32)
        d_unit = d_y * gain
        along = tl.sum(d_unit * unit, 1, keep_dims=True) / C
        d_x = d_unit - unit * along
        if bias_sums is not None:
            d_x -= tl.sum(d_unit, 1, keep_dims=True) / C
        d_x *= inverse
        if d_later is not None:
            d_x += tl.load(d_later + at, inside, other=0).to(tl.float32)
        tl.store(d_stream + at, d_x, inside)
        if d_branch is not None:
            tl.store(d_branch + at, d_x, inside)
        d_weight += d_y * unit
        d_bias += d_y
        d_branch_bias += d_x
    part = tl.program_id(0) * sums_stride + columns
    tl.store(weight_sums + part, tl.sum(d_weight, 0, keep_dims=True), inside)
    if bias_sums is not None:
        tl.store(bias_sums + part, tl.sum(d_bias, 0, keep_dims=True), inside)
    if branch_sums is not None:
        tl.store(branch_sums + part, tl.sum(d_branch_bias, 0, keep_dims=True), inside)


class AddNorm:
    """`summed = stream + branch` in the stream's dtype, and `out = norm(summed)` in the products' dtype."""

    def __init__(self, stream: Tensor, branch: Tensor, norm: nn.LayerNorm | nn.RMSNorm, out: Tensor) -> None:
        rows, width = stream.shape
        self.norm, self.widths = norm, (width, triton.next_power_of_2(width))
        self.summed, self.out = torch.empty_like(stream), out
        self.moments = stream.new_empty(rows, 2, dtype=torch.float32)
        self.bias = norm.bias if isinstance(norm, nn.LayerNorm) else None
        tensors = (stream, branch, norm.weight, self.bias, self.summed, self.out, self.moments)
        _forward[(rows // FORWARD["ROWS"],)](*tensors, norm.eps, *self.widths, **FORWARD)

    def backward(
        self,
        d_out: Tensor,
        d_later: Tensor | None,
        d_branch: Tensor,
        sums: dict[Tensor, Tensor],
        branch_bias: Tensor | None,
    ) -> Tensor:
        """The sum's gradient, with `d_later` added. `d_branch` gets it in the products' dtype.

        Fills the partial `sums` of the norm's parameters, and of the bias that went into the branch.
        """
        wider = self.summed.dtype != d_branch.dtype
        d_stream = torch.empty_like(self.summed) if wider else d_branch
        weight_sums = sums[self.norm.weight]
        inputs = (d_out, d_later, self.summed, self.moments, self.norm.weight)
        bias_sums = (None if bias is None else sums[bias] for bias in (self.bias, branch_bias))
        outputs = (d_stream, d_branch if wider else None, weight_sums, *bias_sums)
        division = (weight_sums.stride(0), len(d_out) // len(weight_sums))
        _backward[(len(weight_sums),)](*inputs, *outputs, *division, *self.widths, **BACKWARD)
        return d_stream
