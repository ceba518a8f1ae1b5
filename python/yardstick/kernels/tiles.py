"""Tiles of row-major matrices: moved by the copy engine (TMA) from Hopper on, by plain loads before."""

from contextlib import suppress
from importlib import import_module
from types import ModuleType

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

TILE_ROWS = 128  # and columns, of a product's tile
SIDE = tl.constexpr(TILE_ROWS)
DEPTH = tl.constexpr(64)  # of a tile of operands

# Two programs of this size fit on a multiprocessor, so one's epilogue overlaps the other's products.
PRODUCT = {"num_warps": 8, "num_stages": 3}


def generation(tensor: Tensor) -> int:
    """The major compute capability: 8 is Ampere or Ada, 9 is Hopper. AMD's GPUs count as 0."""
    return torch.cuda.get_device_capability(tensor.device)[0] if tensor.is_cuda and torch.version.cuda else 0


def hopper_product(operand: Tensor) -> ModuleType | None:
    """`pingpong`, where it can run. Older versions of torch come without its CUDA bindings."""
    if generation(operand) == 9 and operand.dtype == torch.bfloat16:
        with suppress(ModuleNotFoundError):
            return import_module("yardstick.kernels.pingpong")
    return None


def tiles(matrix: Tensor, rows: int = TILE_ROWS, columns: int = DEPTH.value) -> Tensor | TensorDescriptor:
    """Triton's own stand-in for the copy engine loads one value at a time."""
    return TensorDescriptor.from_tensor(matrix, [rows, columns]) if generation(matrix) >= 9 else matrix


@triton.jit
def load_tile(
    matrix: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STRIDE: tl.constexpr,
    HEIGHT: tl.constexpr = None,
) -> tl.tensor:
    """Rows past `HEIGHT` hold anything."""
    if isinstance(matrix, tl.tensor):
        rows = row + tl.arange(0, ROWS)
        if HEIGHT is not None:
            rows = tl.minimum(rows, HEIGHT - 1)
        tile = tl.load(matrix + rows[:, None].to(tl.int64) * STRIDE + column + tl.arange(0, COLUMNS)[None, :])
    else:
        tile = matrix.load([row, column])
    return tile


@triton.jit
def store_tile(
    matrix: tl.tensor, row: tl.tensor, column: tl.tensor, tile: tl.tensor, STRIDE: tl.constexpr
) -> None:
    if isinstance(matrix, tl.tensor):
        rows = (row + tl.arange(0, tile.shape[0]))[:, None].to(tl.int64)
        tl.store(matrix + rows * STRIDE + column + tl.arange(0, tile.shape[1])[None, :], tile)
    else:
        matrix.store([row, column], tile.to(matrix.dtype))


@triton.jit
def tile_product(
    left: tl.tensor,
    right: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
    TRANSPOSED: tl.constexpr,
) -> tl.tensor:
    """A tile of `left @ right.T`, or of `left @ right`, which has N columns."""
    total = tl.zeros([SIDE, SIDE], tl.float32)
    for k in range(0, K, DEPTH):
        if TRANSPOSED:
            other = load_tile(right, column, k, SIDE, DEPTH, K, N).T
        else:
            other = load_tile(right, k, column, DEPTH, SIDE, N)
        total = tl.dot(load_tile(left, row, k, SIDE, DEPTH, K), other, total)
    return total


@triton.jit
def halves(tile: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Finishing half a tile at a time keeps it within the registers that two programs can have."""
    return tl.split(tl.permute(tl.reshape(tile, [tile.shape[0], 2, tile.shape[1] // 2]), [0, 2, 1]))
