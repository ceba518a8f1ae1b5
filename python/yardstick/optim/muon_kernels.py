"""Muon's step in Triton kernels. `muon.py` holds the same arithmetic in PyTorch."""

from functools import lru_cache
from typing import cast

import torch
import triton
import triton.language as tl
from torch import Tensor

from yardstick.kernels.tiles import PRODUCT, TILE_ROWS, halves, load_tile, store_tile, tile_product, tiles
from yardstick.optim.muon import ITERATIONS, SMALLEST_NORM, A, B, C

SIDE = 64  # of the elementwise kernels' tiles
_A, _B, _C = map(tl.constexpr, (A, B, C))


@triton.jit
def _places(R: tl.constexpr, C: tl.constexpr, SIDE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Of a tile in its matrix, and among the updates, which are transposed if the matrices are tall."""
    rows = (tl.program_id(1) * SIDE + tl.arange(0, SIDE))[:, None]
    columns = (tl.program_id(0) * SIDE + tl.arange(0, SIDE))[None, :]
    wide = columns * R + rows if R > C else rows * C + columns
    return rows * C + columns, tl.program_id(2).to(tl.int64) * (R * C) + wide


@triton.jit
def _matrix(addresses: tl.tensor) -> tl.tensor:
    return tl.multiple_of(tl.load(addresses + tl.program_id(2)).to(tl.pointer_type(tl.float32)), 16)


@triton.jit
def _nesterov(
    gradients: tl.tensor,
    averages: tl.tensor,
    updates: tl.tensor,
    squares: tl.tensor,
    momentum: tl.tensor,
    rest: tl.tensor,
    R: tl.constexpr,
    C: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    at, wide = _places(R, C, SIDE)
    gradient = tl.load(_matrix(gradients) + at)
    average = momentum * tl.load(_matrix(averages) + at) + rest * gradient
    tl.store(_matrix(averages) + at, average)
    update = momentum * average + rest * gradient
    tl.store(updates + wide, update)
    tile = (tl.program_id(2) * (R // SIDE) + tl.program_id(1)) * (C // SIDE) + tl.program_id(0)
    tl.store(squares + tile, tl.sum(update * update))


@triton.jit
def _descend(
    weights: tl.tensor,
    updates: tl.tensor,
    decay: tl.tensor,
    step_size: tl.tensor,
    R: tl.constexpr,
    C: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    at, wide = _places(R, C, SIDE)
    weight = _matrix(weights) + at
    tl.store(weight, tl.load(weight) * decay - step_size * tl.load(updates + wide).to(tl.float32))


@triton.jit
def _symmetric(
    x: tl.tensor,
    out: tl.tensor,
    mirror: tl.tensor,
    scales: tl.tensor,
    M: tl.constexpr,
    K: tl.constexpr,
    POLYNOMIAL: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    """Only the tiles on and above the diagonal are multiplied."""
    first, down, across = tl.program_id(2) * M, tl.program_id(0) * SIDE, tl.program_id(1) * SIDE
    if down <= across:
        scale = tl.load(scales + tl.program_id(2))
        parts = halves(tile_product(x, x, first + down, first + across, None, K, True))
        for half in tl.static_range(2):
            part, column = parts[half], across + half * (SIDE // 2)
            if POLYNOMIAL:
                diagonal = down + tl.arange(0, SIDE)[:, None] == column + tl.arange(0, SIDE // 2)[None, :]
                own = load_tile(x, first + down, column, SIDE, SIDE // 2, K).to(tl.float32)
                part = _C * part + _B * own + tl.where(diagonal, _A, 0.0)
            rounded = (part * scale).to(tl.bfloat16)
            store_tile(out, first + down, column, rounded, M)
            if down < across:
                store_tile(mirror, first + column, down, rounded.T, M)


def _square(x: Tensor, scales: Tensor, polynomial: bool) -> Tensor:
    """For each matrix, its scale times `x @ x.T` or, for a symmetric x, times `A + B x + C x @ x`."""
    count, rows, depth = x.shape
    out, half = x.new_empty(count * rows, rows), TILE_ROWS // 2
    _symmetric[(rows // TILE_ROWS, rows // TILE_ROWS, count)](
        *(tiles(x.flatten(0, 1), TILE_ROWS, half), tiles(out, TILE_ROWS, half), tiles(out, half, TILE_ROWS)),
        *(scales, rows, depth, polynomial, TILE_ROWS),
        **PRODUCT,
    )
    return out.view(count, rows, rows)


@triton.jit
def _add_scaled(
    weights: tl.tensor,
    update: tl.tensor,
    scale: tl.tensor,
    R: tl.constexpr,
    C: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    at, wide = _places(R, C, SIDE)
    step = tl.load(update + wide).to(tl.float32)
    tl.store(weights + at, tl.fma(step, tl.load(scale).to(tl.float32), tl.load(weights + at)))


def add_update(parameter: Tensor, update: Tensor, scale: Tensor) -> Tensor:
    """The bits of `parameter.add_(update, alpha=scale)`. torch is slow at a transposed bf16 operand."""
    rows, columns = parameter.shape
    if takes(parameter) and (update.T if rows > columns else update).is_contiguous():
        _add_scaled[(columns // SIDE, rows // SIDE)](parameter, update, scale, rows, columns, SIDE)
        return parameter
    return parameter.addcmul_(update, scale.to(parameter.dtype))


def takes(parameter: Tensor) -> bool:
    assert parameter.grad is not None
    dense = all(t.is_contiguous() and t.data_ptr() % 16 == 0 for t in (parameter, parameter.grad))
    return dense and parameter.dtype == torch.float32 and not any(n % TILE_ROWS for n in parameter.shape)


@lru_cache(64)
def _table(addresses: tuple[int, ...], device: torch.device) -> Tensor:
    """Kept, because a copy to the GPU waits for all that is queued there."""
    return torch.tensor(addresses, device=device)


def step(
    parameters: list[Tensor], averages: list[Tensor], momentum: float, decay: float, step_size: float
) -> None:
    """For matrices of one shape."""
    first, count = parameters[0], len(parameters)
    tensors = (*parameters, *(cast(Tensor, p.grad) for p in parameters), *averages)
    weights, *inputs = _table(tuple(map(Tensor.data_ptr, tensors)), first.device).split(count)
    grid = (first.shape[1] // SIDE, first.shape[0] // SIDE, count)
    x = first.new_empty(count, *sorted(first.shape), dtype=torch.bfloat16)
    sums = first.new_empty(count, grid[0] * grid[1])
    _nesterov[grid](*inputs, x, sums, float(momentum), 1.0 - momentum, *first.shape, SIDE)
    squares = 1 / sums.sum(1).clamp(min=SMALLEST_NORM**2)  # the first iteration's products divide by the norm
    scales, ones = squares.sqrt(), torch.ones_like(squares)
    for _ in range(ITERATIONS):
        x = _square(_square(x, squares, False), scales, True) @ x
        scales = squares = ones
    _descend[grid](weights, x, float(decay), float(step_size), *first.shape, SIDE)
