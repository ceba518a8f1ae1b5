"""Causal attention on packed (batch * context, 3 * width) projections.

The backward pass makes one sweep for the queries and one for the keys and values. That repeats two of the
seven products, and in return needs no atomic additions and no layout copies.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from yardstick.kernels.epilogues import LOG2_E
from yardstick.kernels.tiles import generation, load_tile, store_tile, tiles

TILE_ROWS = 64  # a program owns as many, and sweeps over the other side as many at a time
ROWS = tl.constexpr(TILE_ROWS)
SWEEP = {"num_warps": 4, "num_stages": 3}
KEYS = {"STEP": TILE_ROWS, "num_warps": 4, "num_stages": 2, "maxnreg": 168}  # three to a multiprocessor
KEYS_BEFORE_HOPPER = {"STEP": 32, "num_warps": 4, "num_stages": 3}  # whose operands take registers too
HEADS_AT_ONCE = 48  # few enough that their keys and values stay in the L2 cache


@triton.jit
def _place(T: tl.constexpr, H: tl.constexpr, D: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Where this program's head starts: among the values that each query has, and as a row and a column."""
    which = tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)
    return which * T, which // H * T, which % H * D


@triton.jit
def _store_gradient(
    gradient: tl.tensor,
    d_qkv: tl.tensor,
    sums: tl.tensor,
    stride: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    C: tl.constexpr,
) -> None:
    store_tile(d_qkv, row, column, gradient, 3 * C)
    if sums is not None:
        tl.store(sums + row // ROWS * stride + column + tl.arange(0, gradient.shape[1]), tl.sum(gradient, 0))


@triton.jit
def _forward(
    qkv: tl.tensor, out: tl.tensor, log_sums: tl.tensor, T: tl.constexpr, H: tl.constexpr, D: tl.constexpr
) -> None:
    C: tl.constexpr = H * D
    scale: tl.constexpr = D**-0.5 * LOG2_E
    vector, origin, head = _place(T, H, D)
    first = (T // ROWS - 1 - tl.program_id(1)) * ROWS  # the longest sweeps start first
    within = tl.arange(0, ROWS)
    q = load_tile(qkv, origin + first, head, ROWS, D, 3 * C)
    top = tl.full([ROWS], -float("inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    mixed = tl.zeros([ROWS, D], tl.float32)
    for start in range(0, first + ROWS, ROWS):
        scores = tl.dot(q, load_tile(qkv, origin + start, C + head, ROWS, D, 3 * C).T)
        if start == first:
            scores = tl.where(within[:, None] >= within[None, :], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1) * scale)
        p = tl.exp2(scores * scale - new_top[:, None])
        shrink = tl.exp2(top - new_top)
        total = total * shrink + tl.sum(p, 1)
        v = load_tile(qkv, origin + start, 2 * C + head, ROWS, D, 3 * C)
        mixed = tl.dot(p.to(v.dtype), v, mixed * shrink[:, None])
        top = new_top
    store_tile(out, origin + first, head, mixed * (1 / total)[:, None], C)
    tl.store(log_sums + vector + first + within, top + tl.log2(total))


@triton.jit
def _backward_queries(
    qkv: tl.tensor,
    out: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    dots: tl.tensor,
    d_qkv: tl.tensor,
    sums: tl.tensor,
    stride: tl.tensor,
    T: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
) -> None:
    C: tl.constexpr = H * D
    scale: tl.constexpr = D**-0.5 * LOG2_E
    vector, origin, head = _place(T, H, D)
    first = (T // ROWS - 1 - tl.program_id(1)) * ROWS
    within = tl.arange(0, ROWS)
    q = load_tile(qkv, origin + first, head, ROWS, D, 3 * C)
    d_o = load_tile(d_out, origin + first, head, ROWS, D, C)
    dot = tl.sum(load_tile(out, origin + first, head, ROWS, D, C).to(tl.float32) * d_o.to(tl.float32), 1)
    tl.store(dots + vector + first + within, dot)
    log_sum = tl.load(log_sums + vector + first + within)
    d_q = tl.zeros([ROWS, D], tl.float32)
    for start in range(0, first + ROWS, ROWS):
        k = load_tile(qkv, origin + start, C + head, ROWS, D, 3 * C)
        v = load_tile(qkv, origin + start, 2 * C + head, ROWS, D, 3 * C)
        scores, d_p = tl.dot(q, k.T), tl.dot(d_o, v.T)
        p = tl.exp2(scores * scale - log_sum[:, None])
        if start == first:
            p = tl.where(within[:, None] >= within[None, :], p, 0.0)
        d_q = tl.dot((p * (d_p - dot[:, None])).to(k.dtype), k, d_q)
    _store_gradient(d_q * D**-0.5, d_qkv, sums, stride, origin + first, head, C)


@triton.jit
def _backward_keys(
    qkv: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    dots: tl.tensor,
    d_qkv: tl.tensor,
    sums: tl.tensor,
    stride: tl.tensor,
    T: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    C: tl.constexpr = H * D
    scale: tl.constexpr = D**-0.5 * LOG2_E
    vector, origin, head = _place(T, H, D)
    first = tl.program_id(1) * ROWS
    k = load_tile(qkv, origin + first, C + head, ROWS, D, 3 * C)
    v = load_tile(qkv, origin + first, 2 * C + head, ROWS, D, 3 * C)
    d_k = tl.zeros([ROWS, D], tl.float32)
    d_v = tl.zeros([ROWS, D], tl.float32)
    for start in range(first, T, STEP):
        q = load_tile(qkv, origin + start, head, STEP, D, 3 * C)
        d_o = load_tile(d_out, origin + start, head, STEP, D, C)
        queries = tl.multiple_of(start, STEP) + tl.arange(0, STEP)
        log_sum, dot = tl.load(log_sums + vector + queries), tl.load(dots + vector + queries)
        p = tl.exp2(tl.dot(k, q.T) * scale - log_sum[None, :])  # keys down, queries across
        if start < first + ROWS:
            p = tl.where(queries[None, :] >= first + tl.arange(0, ROWS)[:, None], p, 0.0)
        d_v = tl.dot(p.to(q.dtype), d_o, d_v)
        d_k = tl.dot((p * (tl.dot(v, d_o.T) - dot[None, :])).to(q.dtype), q, d_k)
    _store_gradient(d_k * D**-0.5, d_qkv, sums, stride, origin + first, C + head, C)
    _store_gradient(d_v, d_qkv, sums, stride, origin + first, 2 * C + head, C)


class Attention:
    """One layer's forward pass, holding what its backward pass needs."""

    def __init__(self, qkv: Tensor, context: int, heads: int, out: Tensor) -> None:
        rows, width = out.shape
        self.qkv, self.out, self.shape = qkv, out, (context, heads, width // heads)
        self.log_sums = qkv.new_empty(rows // context * heads, context, dtype=torch.float32)
        together = math.gcd(len(self.log_sums), HEADS_AT_ONCE)
        self.grid = (together, context // TILE_ROWS, len(self.log_sums) // together)
        _forward[self.grid](*self._tiles(qkv, self.out), self.log_sums, *self.shape, **SWEEP)

    def backward(self, d_out: Tensor, d_qkv: Tensor, sums: Tensor | None) -> None:
        """Fills `d_qkv`. `sums` is for the bias, and gets its column sums: a row for each tile of rows."""
        dots = torch.empty_like(self.log_sums)
        stride = 0 if sums is None else sums.stride(0)
        shared = (self.log_sums, dots, *self._tiles(d_qkv), sums, stride, *self.shape)
        _backward_queries[self.grid](*self._tiles(self.qkv, self.out, d_out), *shared, **SWEEP)
        tiling = KEYS if generation(d_out) >= 9 else KEYS_BEFORE_HOPPER
        _backward_keys[self.grid](*self._tiles(self.qkv, d_out), *shared, **tiling)

    def _tiles(self, *matrices: Tensor) -> list[object]:
        return [tiles(matrix, TILE_ROWS, self.shape[2]) for matrix in matrices]
