"""Causal attention on packed (batch * context, 3 * width) projections.

The backward pass makes one sweep for the queries and one for the keys and values. That repeats two of the
seven products, and in return needs no atomic additions and no layout copies.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

CONTEXT_MULTIPLE = 128

# OWN rows belong to a program; it sweeps over the other side STEP rows at a time.
FORWARD = {"OWN": 128, "STEP": 64, "num_warps": 8, "num_stages": 3}
QUERIES = {"OWN": 128, "STEP": 64, "num_warps": 8, "num_stages": 3}
KEYS = {"OWN": 64, "STEP": 64, "num_warps": 4, "num_stages": 3}

LOG2_E = tl.constexpr(math.log2(math.e))


@triton.jit
def _head(
    base: tl.tensor, STRIDE: tl.constexpr, T: tl.constexpr, H: tl.constexpr, D: tl.constexpr
) -> tl.tensor:
    """Pointers (1, D) to this program's head at the first position of its sequence."""
    sequence, head = tl.program_id(0) // H, tl.program_id(0) % H
    return base + sequence.to(tl.int64) * (T * STRIDE) + head * D + tl.arange(0, D)[None, :]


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
    tl.store(log_sums + tl.program_id(0) * T + rows, top + tl.log2(total))


@triton.jit
def _backward_queries(
    qkv: tl.tensor,
    out: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    dots: tl.tensor,
    d_qkv: tl.tensor,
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
    tl.store(dots + tl.program_id(0) * T + rows, dot)
    log_sum = tl.load(log_sums + tl.program_id(0) * T + rows)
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
    tl.store(_head(d_qkv, 3 * C, T, H, D) + rows[:, None] * (3 * C), d_q * D**-0.5)


@triton.jit
def _backward_keys(
    qkv: tl.tensor,
    d_out: tl.tensor,
    log_sums: tl.tensor,
    dots: tl.tensor,
    d_qkv: tl.tensor,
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
            log_sum = tl.load(log_sums + tl.program_id(0) * T + rows)
            dot = tl.load(dots + tl.program_id(0) * T + rows)
            p = tl.exp2(tl.dot(k, tl.trans(q)) * scale - log_sum[None, :])  # keys down, queries across
            if not below:
                p = tl.where(rows[None, :] >= columns[:, None], p, 0.0)
            d_v = tl.dot(p.to(q.dtype), d_o, d_v)
            d_scores = p * (tl.dot(v, tl.trans(d_o)) - dot[None, :])
            d_k = tl.dot(d_scores.to(q.dtype), q, d_k)
    target = _head(d_qkv, 3 * C, T, H, D) + columns[:, None] * (3 * C)
    tl.store(target + C, d_k * D**-0.5)
    tl.store(target + 2 * C, d_v)


class Attention:
    """One layer's forward pass, holding what its backward pass needs."""

    def __init__(self, qkv: Tensor, context: int, heads: int) -> None:
        rows, width = len(qkv), qkv.shape[1] // 3
        self.qkv, self.shape = qkv, (context, heads, width // heads)
        self.out = qkv.new_empty(rows, width)
        self.log_sums = qkv.new_empty(rows // context * heads, context, dtype=torch.float32)
        self._launch(_forward, FORWARD, qkv, self.out, self.log_sums)

    def backward(self, d_out: Tensor) -> Tensor:
        dots, d_qkv = torch.empty_like(self.log_sums), torch.empty_like(self.qkv)
        self._launch(_backward_queries, QUERIES, self.qkv, self.out, d_out, self.log_sums, dots, d_qkv)
        self._launch(_backward_keys, KEYS, self.qkv, d_out, self.log_sums, dots, d_qkv)
        return d_qkv

    def _launch(self, kernel: triton.JITFunction, tiling: dict[str, int], *tensors: Tensor) -> None:
        kernel[(len(self.log_sums), self.shape[0] // tiling["OWN"])](*tensors, *self.shape, **tiling)
