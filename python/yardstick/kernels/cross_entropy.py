"""The output projection with cross-entropy in its epilogue, so that no kernel passes over the logits.

The product stores odds, exp(logit - the target's logit), and sums each row's. The logits' gradient is the
odds over their sum, less one at the target. That division moves to the narrow side of the backward products.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from yardstick.kernels import epilogues
from yardstick.kernels.tiles import PRODUCT, SIDE, TILE_ROWS, hopper_product, store_tile, tile_product, tiles

BAND = 32  # tiles of rows, which stay in the L2 cache while they sweep the vocabulary
ROWS = 16  # for each program of the two kernels around the product

LARGEST_SUM = tl.constexpr(2.0**60)  # a loss of 41.6; beyond it the backward products could overflow


@triton.jit
def _target_logits(
    x: tl.tensor, table: tl.tensor, targets: tl.tensor, chosen: tl.tensor, C: tl.constexpr, ROWS: tl.constexpr
) -> None:
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    target = tl.load(targets + rows)
    total = tl.zeros([ROWS, 64], tl.float32)
    for start in tl.static_range(0, C, 64):
        at = start + tl.arange(0, 64)[None, :]
        left, right = tl.load(x + rows[:, None] * C + at), tl.load(table + target[:, None] * C + at)
        total += left.to(tl.float32) * right.to(tl.float32)
    tl.store(chosen + rows, tl.sum(total, 1))


@triton.jit
def _odds(
    x: tl.tensor,
    table: tl.tensor,
    chosen: tl.tensor,
    odds: tl.tensor,
    sums: tl.tensor,
    count: tl.tensor,
    V: tl.constexpr,
    C: tl.constexpr,
    STRIDE: tl.constexpr,
) -> None:
    row, column = (tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)) * SIDE, tl.program_id(1) * SIDE
    rows = row + tl.arange(0, SIDE)
    tile = epilogues.odds(tile_product(x, table, row, column, V, C, True), tl.load(chosen + rows))
    if V // SIDE * SIDE < V:
        tile = tl.where(column + tl.arange(0, SIDE)[None, :] < V, tile, 0.0)
    if odds is not None:
        store_tile(odds, row, column, tile, STRIDE)
    tl.store(sums + tl.program_id(1) * count + rows, tl.sum(tile, 1))


@triton.jit
def _logits(
    x: tl.tensor, table: tl.tensor, rows: tl.tensor, tokens: tl.tensor, V: tl.constexpr, C: tl.constexpr
) -> tl.tensor:
    total = tl.zeros([rows.shape[0], tokens.shape[0]], tl.float32)
    for start in range(0, C, 64):
        at = start + tl.arange(0, 64)[None, :]
        right = tl.load(table + tokens[:, None] * C + at, tokens[:, None] < V, other=0)
        total = tl.dot(tl.load(x + rows[:, None] * C + at), tl.trans(right), total)
    return tl.where(tokens[None, :] < V, total, -float("inf"))


@triton.jit
def _finish(
    x: tl.tensor,
    table: tl.tensor,
    targets: tl.tensor,
    chosen: tl.tensor,
    totals: tl.tensor,
    odds: tl.tensor,
    stride: tl.tensor,
    losses: tl.tensor,
    V: tl.constexpr,
    C: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Rows with too large a sum, as a diverging run has, are done again relative to their largest logit."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    target_logit, total = tl.load(chosen + rows), tl.load(totals + rows)
    shift = target_logit
    if tl.max((total > LARGEST_SUM).to(tl.int32)) > 0:
        for start in range(0, V, 128):
            shift = tl.maximum(shift, tl.max(_logits(x, table, rows, start + tl.arange(0, 128), V, C), 1))
        total = tl.zeros([ROWS], tl.float32)
        for start in range(0, V, 128):
            tokens = start + tl.arange(0, 128)
            part = tl.exp(_logits(x, table, rows, tokens, V, C) - shift[:, None])
            total += tl.sum(part, 1)
            if odds is not None:
                tl.store(odds + rows[:, None] * stride + tokens[None, :], part, tokens[None, :] < V)
        tl.debug_barrier()  # other threads overwrite the targets' odds, and the totals
        tl.store(totals + rows, total)
    tl.store(losses + rows, shift - target_logit + tl.log(total))
    if odds is not None:
        tl.store(odds + rows * stride + tl.load(targets + rows), tl.exp(target_logit - shift) - total)


@triton.jit
def _divide_rows(
    a: tl.tensor, b: tl.tensor, totals: tl.tensor, weight: tl.tensor, C: tl.constexpr, BLOCK: tl.constexpr
) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    scale = weight / tl.load(totals + at // C)
    tl.store(a + at, tl.load(a + at).to(tl.float32) * scale)
    tl.store(b + at, tl.load(b + at).to(tl.float32) * scale)


class CrossEntropy:
    """`losses` has one for each row of `x @ table.T`, in fp32."""

    def __init__(self, x: Tensor, table: Tensor, targets: Tensor, training: bool) -> None:
        count, (vocab, width) = len(x), table.shape
        hopper = hopper_product(x)
        across = triton.cdiv(vocab, hopper.WIDTHS["odds"] if hopper else TILE_ROWS)
        stride = triton.cdiv(vocab, TILE_ROWS) * TILE_ROWS
        self.x, self.odds = x, x.new_empty(count, stride)[:, :vocab] if training else None
        chosen, self.losses = x.new_empty(2, count, dtype=torch.float32)
        sums = x.new_empty(across, count, dtype=torch.float32)
        _target_logits[(count // ROWS,)](x, table, targets, chosen, width, ROWS)
        band = math.gcd(count // TILE_ROWS, BAND)
        if hopper:
            hopper.multiply(x, table, "odds", self.odds, vector=chosen, sums=sums, band=band)
        else:
            grid = (band, across, count // TILE_ROWS // band)
            _odds[grid](
                tiles(x), tiles(table), chosen, self.odds, sums, count, vocab, width, stride, **PRODUCT
            )
        self.totals = sums.sum(0)
        tensors = (x, table, targets, chosen, self.totals, self.odds)
        _finish[(count // ROWS,)](*tensors, stride, self.losses, vocab, width, ROWS, num_stages=1)

    def backward(self, table: Tensor, weight: float) -> tuple[Tensor, Tensor, Tensor]:
        """For `weight` times the mean loss: x's gradient, and (a, b) such that the table's is `b.T @ a`.

        Overwrites x.
        """
        assert self.odds is not None
        d_x, (count, width) = self.odds @ table, self.x.shape
        _divide_rows[(count * width // 4096,)](d_x, self.x, self.totals, weight / count, width, 4096)
        return d_x, self.x, self.odds
