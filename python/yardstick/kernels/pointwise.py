"""GELU, bias gradients and clipping. A bias gradient is left as partial sums over shares of the rows."""

import torch
import triton
import triton.language as tl
from torch import Tensor

FLAT = {"BLOCK": 2048, "num_warps": 4}
TILED = {"ROWS": 8, "COLUMNS": 256, "num_warps": 4}


@triton.jit
def _gate(x: tl.tensor) -> tl.tensor:
    """(1 + tanh(u)) / 2 for GPT-2's u = sqrt(2 / pi) * (x + 0.044715 x^3), written as sigmoid(2u)."""
    return tl.sigmoid(1.5957691216057308 * x * (1 + 0.044715 * x * x))


@triton.jit
def _gelu(source: tl.tensor, out: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(source + at, at < size).to(tl.float32)
    tl.store(out + at, x * _gate(x), at < size)


@triton.jit
def _sum_rows(
    gradient: tl.tensor,
    gelu_input: tl.tensor,
    sums: tl.tensor,
    sums_stride: tl.tensor,
    share: tl.tensor,
    C: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    columns = (tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    inside = columns < C
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for start in range(0, share, ROWS):
        at = (tl.program_id(1) * share + start + tl.arange(0, ROWS)).to(tl.int64)[:, None] * C + columns
        d = tl.load(gradient + at, inside).to(tl.float32)
        if gelu_input is not None:
            x = tl.load(gelu_input + at, inside).to(tl.float32)
            gate = _gate(x)
            d *= gate * (1 + x * (1 - gate) * 1.5957691216057308 * (1 + 3 * 0.044715 * x * x))
            tl.store(gradient + at, d, inside)
        total += d
    tl.store(sums + tl.program_id(1) * sums_stride + columns, tl.sum(total, 0, keep_dims=True), inside)


@triton.jit
def _clip(values: tl.tensor, norm: tl.tensor, limit: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr) -> None:
    factor = limit / (tl.load(norm) + 1e-6)
    if factor < 1:
        at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
        tl.store(values + at, tl.load(values + at, at < size).to(tl.float32) * factor, at < size)


def gelu(x: Tensor) -> Tensor:
    out = torch.empty_like(x)
    _gelu[(triton.cdiv(x.numel(), FLAT["BLOCK"]),)](x, out, x.numel(), **FLAT)
    return out


def sum_rows(gradient: Tensor, sums: Tensor, gelu_input: Tensor | None = None) -> None:
    """With `gelu_input`, first takes `gradient` back through GELU, in place."""
    rows, width = gradient.shape
    grid = (triton.cdiv(width, TILED["COLUMNS"]), len(sums))
    _sum_rows[grid](gradient, gelu_input, sums, sums.stride(0), rows // len(sums), width, **TILED)


def clip_flat(gradients: Tensor, limit: float) -> None:
    norm = torch.linalg.vector_norm(gradients, dtype=torch.float32)
    _clip[(triton.cdiv(len(gradients), 8192),)](
        gradients, norm, float(limit), len(gradients), 8192, num_warps=8
    )
