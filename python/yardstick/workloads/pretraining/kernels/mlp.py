"""The two matrix products that border GELU, with GELU and the bias's gradient in their epilogues."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

# Two programs of this size fit on a multiprocessor, so one's epilogue overlaps the other's products.
TILE_ROWS = 128
TILING = {"COLUMNS": 128, "num_warps": 8, "num_stages": 3}
DEPTH_BYTES = 128

TWICE_SLOPE = tl.constexpr(1.5957691216057308)  # 2 * sqrt(2 / pi)
CUBIC = tl.constexpr(0.044715)


@triton.jit
def _gate(x: tl.tensor) -> tl.tensor:
    """GPT-2's (1 + tanh(u)) / 2, written as sigmoid(2u) and with the exponential in base 2."""
    slope: tl.constexpr = -1.4426950408889634 * TWICE_SLOPE
    return 1 / (1 + tl.exp2(x * (x * x * (slope * CUBIC) + slope)))


@triton.jit
def _finish(
    total: tl.tensor,
    hidden: tl.tensor,
    out: tl.tensor,
    vector: tl.tensor,
    stride: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    BACKWARD: tl.constexpr,
) -> None:
    columns = column + tl.arange(0, total.shape[1])
    if BACKWARD:
        x = hidden.load([row, column]).to(tl.float32)
        gate = _gate(x)
        total *= gate + gate * (1 - gate) * x * (x * x * (3 * CUBIC * TWICE_SLOPE) + TWICE_SLOPE)
        out.store([row, column], total.to(out.dtype))
        tl.store(vector + row // total.shape[0] * stride + columns, tl.sum(total, 0))
    else:
        rounded = (total + tl.load(vector + columns).to(tl.float32)[None, :]).to(out.dtype)
        hidden.store([row, column], rounded)
        x = rounded.to(tl.float32)
        out.store([row, column], (x * _gate(x)).to(out.dtype))


@triton.jit
def _product(
    left: tl.tensor,
    weight: tl.tensor,
    hidden: tl.tensor,
    out: tl.tensor,
    vector: tl.tensor,
    stride: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    BACKWARD: tl.constexpr,
) -> None:
    tile = tl.program_id(0)
    row, column = tile // (N // COLUMNS) * ROWS, tile % (N // COLUMNS) * COLUMNS
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for k in range(0, K, DEPTH):
        right = weight.load([k, column]) if BACKWARD else weight.load([column, k]).T
        total = tl.dot(left.load([row, k]), right, total)
    # Finishing half a tile at a time keeps it within the registers that two programs can have.
    first, second = tl.split(tl.permute(tl.reshape(total, [ROWS, 2, COLUMNS // 2]), [0, 2, 1]))
    _finish(first, hidden, out, vector, stride, row, column, BACKWARD)
    _finish(second, hidden, out, vector, stride, row, column + COLUMNS // 2, BACKWARD)


def _launch(left: Tensor, weight: Tensor, hidden: Tensor, vector: Tensor, backward: bool) -> Tensor:
    """`vector` is the bias going forward, and its partial sums going backward."""
    columns, depth = TILING["COLUMNS"], DEPTH_BYTES // left.element_size()
    out = torch.empty_like(hidden)
    _product[(hidden.numel() // (TILE_ROWS * columns),)](
        TensorDescriptor.from_tensor(left, [TILE_ROWS, depth]),
        TensorDescriptor.from_tensor(weight, [depth, columns] if backward else [columns, depth]),
        TensorDescriptor.from_tensor(hidden, [TILE_ROWS, columns // 2]),
        TensorDescriptor.from_tensor(out, [TILE_ROWS, columns // 2]),
        vector,
        vector.stride(0),
        N=hidden.shape[1],
        K=left.shape[1],
        ROWS=TILE_ROWS,
        DEPTH=depth,
        BACKWARD=backward,
        **TILING,
    )
    return out


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """`hidden = x @ weight.T + bias`, and `gelu(hidden)`."""
    hidden = x.new_empty(len(x), len(weight))
    return hidden, _launch(x, weight, hidden, bias, backward=False)


def hidden_gradient(d_out: Tensor, weight: Tensor, hidden: Tensor, sums: Tensor) -> Tensor:
    """For `out = gelu(hidden) @ weight.T`. `sums` gets the result's column sums, a row a tile."""
    return _launch(d_out, weight, hidden, sums, backward=True)
