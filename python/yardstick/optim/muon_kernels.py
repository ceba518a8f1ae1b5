"""Muon's step in Triton kernels. `muon.py` holds the same arithmetic in PyTorch."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from yardstick.optim.muon import ITERATIONS, SMALLEST_NORM, A, B, C
from yardstick.workloads.pretraining.kernels.tiles import (
    PRODUCT,
    TILE_ROWS,
    halves,
    load_tile,
    store_tile,
    tile_product,
    tiles,
)

SIDE = 64  # of the elementwise kernels' tiles
_A, _B, _C = map(tl.constexpr, (A, B, C))


@triton.jit
def _places(R: tl.constexpr, C: tl.constexpr, SIDE: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Of a tile in a matrix, and in its update, which is transposed if the matrix is tall."""
    rows = (tl.program_id(1) * SIDE + tl.arange(0, SIDE))[:, None]
    columns = (tl.program_id(0) * SIDE + tl.arange(0, SIDE))[None, :]
    return rows * C + columns, columns * R + rows if R > C else rows * C + columns


@triton.jit
def _nesterov(
    gradients: tl.tensor,
    averages: tl.tensor,
    update: tl.tensor,
    momentum: tl.tensor,
    rest: tl.tensor,
    R: tl.constexpr,
    C: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    at, wide = _places(R, C, SIDE)
    gradient = tl.load(gradients + at)
    average = momentum * tl.load(averages + at) + rest * gradient
    tl.store(averages + at, average)
    tl.store(update + wide, momentum * average + rest * gradient)


@triton.jit
def _descend(
    weights: tl.tensor,
    update: tl.tensor,
    decay: tl.tensor,
    step_size: tl.tensor,
    R: tl.constexpr,
    C: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    at, wide = _places(R, C, SIDE)
    tl.store(weights + at, tl.load(weights + at) * decay - step_size * tl.load(update + wide).to(tl.float32))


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


def takes(parameter: Tensor) -> bool:
    assert parameter.grad is not None
    dense = parameter.is_contiguous() and parameter.grad.is_contiguous()
    return dense and parameter.dtype == torch.float32 and not any(n % TILE_ROWS for n in parameter.shape)


def step(
    parameters: list[Tensor], averages: list[Tensor], momentum: float, decay: float, step_size: float
) -> None:
    """For matrices of one shape."""
    shape = parameters[0].shape
    grid = (shape[1] // SIDE, shape[0] // SIDE)
    x = parameters[0].new_empty(len(parameters), *sorted(shape), dtype=torch.bfloat16)
    for index, (parameter, average) in enumerate(zip(parameters, averages, strict=True)):
        _nesterov[grid](parameter.grad, average, x[index], float(momentum), 1.0 - momentum, *shape, SIDE)
    # The first iteration's products divide by the norm.
    scales = 1 / torch.linalg.vector_norm(x, dim=(1, 2), dtype=torch.float32).clamp(min=SMALLEST_NORM)
    squares, ones = scales * scales, torch.ones_like(scales)
    for _ in range(ITERATIONS):
        x = _square(_square(x, squares, False), scales, True) @ x
        scales = squares = ones
    for parameter, update in zip(parameters, x, strict=True):
        _descend[grid](parameter, update, float(decay), float(step_size), *shape, SIDE)
