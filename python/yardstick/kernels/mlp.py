"""The two matrix products that border GELU or SwiGLU, with it and the bias's gradient in their epilogues.

The forward pass keeps the activation's slopes in place of its input, so the backward pass only multiplies.
"""

import triton
import triton.language as tl
from torch import Tensor

from yardstick.kernels.epilogues import gelu, swiglu
from yardstick.kernels.tiles import (
    PRODUCT,
    SIDE,
    TILE_ROWS,
    halves,
    hopper_product,
    load_tile,
    store_tile,
    tile_product,
    tiles,
)


@triton.jit
def _forward(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    slopes: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
) -> None:
    row, first = tl.program_id(0) // (N // SIDE) * SIDE, tl.program_id(0) % (N // SIDE) * SIDE
    parts = halves(tile_product(x, weight, row, first, N, K, True))
    for half in tl.static_range(2):
        part, column = parts[half], first + half * (SIDE // 2)
        if bias is None:
            gate, value = tl.split(tl.reshape(part, [SIDE, SIDE // 4, 2]))
            activated, by_gate, by_value = swiglu(gate, value)
            store_tile(out, row, column // 2, activated, N // 2)
            slope = tl.interleave(by_gate, by_value)
        else:
            activated, slope = gelu(part + tl.load(bias + column + tl.arange(0, SIDE // 2)).to(tl.float32))
            store_tile(out, row, column, activated, N)
        if slopes is not None:
            store_tile(slopes, row, column, slope, N)


@triton.jit
def _backward(
    d_out: tl.tensor,
    weight: tl.tensor,
    slopes: tl.tensor,
    sums: tl.tensor,
    stride: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
) -> None:
    INPUTS: tl.constexpr = 2 if sums is None else 1  # of each activation
    row, first = tl.program_id(0) // (N // SIDE) * SIDE, tl.program_id(0) % (N // SIDE) * SIDE
    parts = halves(tile_product(d_out, weight, row, first, N, K, False))
    for half in tl.static_range(2):
        part, column = parts[half], (first + half * (SIDE // 2)) * INPUTS
        spread = tl.interleave(part, part) if sums is None else part
        gradient = spread * load_tile(slopes, row, column, SIDE, SIDE // 2 * INPUTS, N * INPUTS).to(
            tl.float32
        )
        store_tile(slopes, row, column, gradient, N * INPUTS)
        if sums is not None:
            tl.store(sums + row // SIDE * stride + column + tl.arange(0, SIDE // 2), tl.sum(gradient, 0))


class Activation:
    """`out` is GELU of `x @ weight.T + bias`. With no bias it is SwiGLU: gates and values alternate."""

    def __init__(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor, slopes: Tensor | None
    ) -> None:
        """Fills `out`, and in training `slopes`."""
        hidden, width = weight.shape
        self.slopes = slopes
        if hopper := hopper_product(x):
            hopper.multiply(x, weight, "swiglu" if bias is None else "gelu", out, slopes, bias)
        else:
            tensors = (tiles(x), tiles(weight), bias, out, slopes)
            _forward[(len(x) * hidden // TILE_ROWS**2,)](*tensors, hidden, width, **PRODUCT)

    def backward(self, d_out: Tensor, weight: Tensor, sums: Tensor | None) -> None:
        """Given the gradient of `out @ weight.T`, turns the slopes into that of the first product.

        `sums` is for the bias, and gets the result's column sums: a row for each tile of rows.
        """
        assert self.slopes is not None
        width, hidden = weight.shape
        if sums is not None and (hopper := hopper_product(d_out)):
            hopper.multiply(d_out, weight, "slopes", slopes=self.slopes, sums=sums)
        else:
            tensors = (tiles(d_out), tiles(weight, TILE_ROWS // 2, TILE_ROWS), self.slopes, sums)
            stride = 0 if sums is None else sums.stride(0)
            _backward[(len(d_out) * hidden // TILE_ROWS**2,)](*tensors, stride, hidden, width, **PRODUCT)
