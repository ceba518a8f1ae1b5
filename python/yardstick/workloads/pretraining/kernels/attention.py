"""Causal attention on packed (batch * context, 3 * width) projections.

The backward pass makes one sweep for the queries and one for the keys and values. That repeats two of the
seven products, and in return needs no atomic additions and no layout copies.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

# A program owns TILE_ROWS rows, and sweeps over the other side STEP rows at a time.
TILE_ROWS = 64
FORWARD = {"STEP": 64, "num_warps": 4, "num_stages": 3}
QUERIES = {"STEP": 64, "num_warps": 4, "num_stages": 3}
KEYS = {"STEP": 32, "num_warps": 4, "num_stages": 3}
HEADS_AT_ONCE = 48  # few enough that their keys and values stay in the L2 cache

LOG2_E = tl.constexpr(math.log2(math.e))


@triton.jit
def _which() -> tl.tensor:
    """This program's place among all the heads of all the sequences."""
    return tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)


@triton.jit
def _head(
    base: tl.tensor, STRIDE: tl.constexpr, T: tl.constexpr, H: tl.constexpr, D: tl.constexpr
) -> tl.tensor:
    """Pointers (1, D) to this program's head at the first position of its sequence."""
    sequence, head = _which() // H, _which() % H
    return base + sequence.to(tl.int64) * (T * STRIDE) + head * D + tl.arange(0, D)[None, :]


@triton.jit
def _store_gradient(
    gradient: tl.tensor,
    d_qkv: tl.tensor,
    sums: tl.tensor,
    sums_stride: tl.tensor,
    first: tl.tensor,
    part: tl.constexpr,
    T: tl.constexpr,
    H: tl.constexpr,
) -> None:
    """Stores a tile of the queries' (part 0), keys' or values' gradient, and its column sums for the bias."""
    OWN: tl.constexpr = gradient.shape[0]
    D: tl.constexpr = gradient.shape[1]
    rows = first + tl.arange(0, OWN)
    tl.store(_head(d_qkv, 3 * H * D, T, H, D) + part * H * D + rows[:, None] * (3 * H * D), gradient)
    tile, head = (_which() // H * T + first) // OWN, _which() % H
    tl.store(sums + tile * sums_stride + (part * H + head) * D + tl.arange(0, D), tl.sum(gradient, 0))


@triton.jit
def _forward(
    qkv: tl.tensor,
    out: tl.tensor,
    log_sums: tl.tensor,
    T: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
    OWN: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    C: tl.constexpr = H * D
    scale: tl.constexpr = D**-0.5 * LOG2_E
    first = (T // OWN - 1 - tl.program_id(1)) * OWN  # the longest sweeps start first
    rows = first + tl.arange(0, OWN)
    head = _head(qkv, 3 * C, T, H, D)
    q = tl.load(head + rows[:, None] * (3 * C))
    top = tl.full([OWN], -float("inf"), tl.float32)
    total = tl.zeros([OWN], tl.float32)
    mixed = tl.zeros([OWN, D], tl.float32)
    for diagonal in tl.static_range(2):
        for start in range(first * diagonal, first + OWN * diagonal, STEP):
            columns = start + tl.arange(0, STEP)
            scores = tl.dot(q, tl.trans(tl.load(head + C + columns[:, None] * (3 * C))))
            if diagonal:
                scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
            new_top = tl.maximum(top, tl.max(scores, 1) * scale)
            p = tl.exp2(scores * scale - new_top[:, None])
            shrink = tl.exp2(top - new_top)
            total = total * shrink + tl.sum(p, 1)
            v = tl.load(head + 2 * C + columns[:, None] * (3 * C))
            mixed = tl.dot(p.to(v.dtype), v, mixed * shrink[:, None])
            top = new_top
    tl.store(_head(out, C, T, H, D) + rows[:, None] * C, mixed / total[:, None])
    tl.store(log_sums + _which() * T + rows, top + tl.log2(total))


@triton.jit
def _backward_queries(
    qkv: tl.tensor,
    out: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    dots: tl.tensor,
    d_qkv: tl.tensor,
    sums: tl.tensor,
    sums_stride: tl.tensor,
    T: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
    OWN: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    C: tl.constexpr = H * D
    scale: tl.constexpr = D**-0.5 * LOG2_E
    first = (T // OWN - 1 - tl.program_id(1)) * OWN
    rows = first + tl.arange(0, OWN)
    head = _head(qkv, 3 * C, T, H, D)
    q = tl.load(head + rows[:, None] * (3 * C))
    d_o = tl.load(_head(d_out, C, T, H, D) + rows[:, None] * C)
    dot = tl.sum(tl.load(_head(out, C, T, H, D) + rows[:, None] * C).to(tl.float32) * d_o.to(tl.float32), 1)
    tl.store(dots + _which() * T + rows, dot)
    log_sum = tl.load(log_sums + _which() * T + rows)
    d_q = tl.zeros([OWN, D], tl.float32)
    for diagonal in tl.static_range(2):
        for start in range(first * diagonal, first + OWN * diagonal, STEP):
            columns = start + tl.arange(0, STEP)
            k = tl.load(head + C + columns[:, None] * (3 * C))
            v = tl.load(head + 2 * C + columns[:, None] * (3 * C))
            p = tl.exp2(tl.dot(q, tl.trans(k)) * scale - log_sum[:, None])
            if diagonal:
                p = tl.where(rows[:, None] >= columns[None, :], p, 0.0)
            d_scores = p * (tl.dot(d_o, tl.trans(v)) - dot[:, None])
            d_q = tl.dot(d_scores.to(k.dtype), k, d_q)
    _store_gradient(d_q * D**-0.5, d_qkv, sums, sums_stride, first, 0, T, H)


@triton.jit
def _backward_keys(
    qkv: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    dots: tl.tensor,
    d_qkv: tl.tensor,
    sums: tl.tensor,
    sums_stride: tl.tensor,
    T: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
    OWN: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    C: tl.constexpr = H * D
    scale: tl.constexpr = D**-0.5 * LOG2_E
    first = tl.program_id(1) * OWN
    columns = first + tl.arange(0, OWN)
    head, d_head = _head(qkv, 3 * C, T, H, D), _head(d_out, C, T, H, D)
    k = tl.load(head + C + columns[:, None] * (3 * C))
    v = tl.load(head + 2 * C + columns[:, None] * (3 * C))
    d_k = tl.zeros([OWN, D], tl.float32)
    d_v = tl.zeros([OWN, D], tl.float32)
    for below in tl.static_range(2):
        for start in range(first + OWN * below, T if below else first + OWN, STEP):
            rows = start + tl.arange(0, STEP)
            q = tl.load(head + rows[:, None] * (3 * C))
            d_o = tl.load(d_head + rows[:, None] * C)
            log_sum = tl.load(log_sums + _which() * T + rows)
            dot = tl.load(dots + _which() * T + rows)
            p = tl.exp2(tl.dot(k, tl.trans(q)) * scale - log_sum[None, :])  # keys down, queries across
            if not below:
                p = tl.where(rows[None, :] >= columns[:, None], p, 0.0)
            d_v = tl.dot(p.to(q.dtype), d_o, d_v)
            d_scores = p * (tl.dot(v, tl.trans(d_o)) - dot[None, :])
            d_k = tl.dot(d_scores.to(q.dtype), q, d_k)
    _store_gradient(d_k * D**-0.5, d_qkv, sums, sums_stride, first, 1, T, H)
    _store_gradient(d_v, d_qkv, sums, sums_stride, first, 2, T, H)


class Attention:
    """One layer's forward pass, holding what its backward pass needs."""

    def __init__(self, qkv: Tensor, context: int, heads: int) -> None:
        rows, width = len(qkv), qkv.shape[1] // 3
        self.qkv, self.shape = qkv, (context, heads, width // heads)
        self.out = qkv.new_empty(rows, width)
        self.log_sums = qkv.new_empty(rows // context * heads, context, dtype=torch.float32)
        self._launch(_forward, FORWARD, qkv, self.out, self.log_sums)

    def backward(self, d_out: Tensor, sums: Tensor) -> Tensor:
        """`sums` gets the result's column sums, a row for each tile of rows."""
        d_qkv = torch.empty_like(self.qkv)
        shared = (d_out, self.log_sums, torch.empty_like(self.log_sums), d_qkv, sums, sums.stride(0))
        self._launch(_backward_queries, QUERIES, self.qkv, self.out, *shared)
        self._launch(_backward_keys, KEYS, self.qkv, *shared)
        return d_qkv

    def _launch(self, kernel: triton.JITFunction, tiling: dict[str, int], *arguments: Tensor | int) -> None:
        together = math.gcd(len(self.log_sums), HEADS_AT_ONCE)
        grid = (together, self.shape[0] // TILE_ROWS, len(self.log_sums) // together)
        kernel[grid](*arguments, *self.shape, TILE_ROWS, **tiling)
