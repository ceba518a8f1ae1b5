"""The portable optimizer's step in one pass over many tensors, through a table of their addresses.

`portable.py` has its arithmetic in PyTorch.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from yardstick.flashoptim.quantise import GROUP, Codec
from yardstick.flashoptim.rules import EPSILON, Hyper
from yardstick.plan import Json

GROUPS_PER_BLOCK = 32
WARPS = 4

STATE_KEYS = ("correction", "momentum", "momentum_scales", "variance", "variance_scales")


@triton.jit
def _pointer(row: tl.tensor, column: tl.constexpr, DTYPE: tl.constexpr) -> tl.tensor:
    return tl.multiple_of(tl.load(row + column).to(tl.pointer_type(DTYPE)), 16)


@triton.jit
def _round(x: tl.tensor, DTYPE: tl.constexpr) -> tl.tensor:
    # Adding 1.5 * 2^23 leaves the nearest integer in the low bits, without the slow conversion unit.
    return (x + 12582912.0).to(tl.int32, bitcast=True).to(DTYPE)


@triton.jit
def _times_half_step(x: tl.tensor, rounded: tl.tensor, SIGN: tl.constexpr) -> tl.tensor:
    """Multiplies by half of bf16's spacing at `rounded`, or with SIGN = -1 divides by it."""
    exponent = SIGN * (tl.maximum((rounded.to(tl.int32, bitcast=True) >> 23) & 0xFF, 1) - 135)
    half = exponent >> 1
    first = ((half + 127) << 23).to(tl.float32, bitcast=True)
    return x * first * ((exponent - half + 127) << 23).to(tl.float32, bitcast=True)


@triton.jit
def _decode(
    row: tl.tensor,
    column: tl.constexpr,
    groups: tl.tensor,
    inside: tl.tensor,
    DTYPE: tl.constexpr,
    SCALES: tl.constexpr,
    COMPAND: tl.constexpr,
) -> tl.tensor:
    at = groups[:, None] * 32 + tl.arange(0, 32)[None, :]
    x = tl.load(_pointer(row, column, DTYPE) + at, inside[:, None], other=0).to(tl.float32)
    if SCALES is not None:
        scales = tl.load(_pointer(row, column + 1, SCALES) + groups, inside, other=0)[:, None]
        if tl.int8 == DTYPE:
            x = x / (254.0 - tl.abs(x)) if COMPAND else x * (1 / 127)
            x *= scales.to(tl.float32)
        else:
            x *= scales.to(tl.float32) * (1 / 255)
            if COMPAND:
                x *= x
    return x


@triton.jit
def _encode(
    x: tl.tensor,
    row: tl.tensor,
    column: tl.constexpr,
    groups: tl.tensor,
    inside: tl.tensor,
    DTYPE: tl.constexpr,
    SCALES: tl.constexpr,
    COMPAND: tl.constexpr,
) -> None:
    if SCALES is not None:
        if COMPAND and tl.uint8 == DTYPE:
            x = tl.sqrt(x)
        scales = tl.maximum(tl.max(tl.abs(x), 1, keep_dims=True), 1e-12)
        tl.store(_pointer(row, column + 1, SCALES) + groups[:, None], scales.to(SCALES), inside[:, None])
        if tl.int8 == DTYPE:
            x = 254.0 * x / (scales + tl.abs(x)) if COMPAND else x * (127.0 / scales)
        else:
            x *= 255.0 / scales
        x = _round(x, DTYPE)
    at = groups[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(_pointer(row, column, DTYPE) + at, x.to(DTYPE), inside[:, None])


@triton.jit
def step_kernel(
    table: tl.tensor,
    owners: tl.tensor,
    lr: tl.tensor,  # for AdamW, with the momentum's bias correction
    decay: tl.tensor,  # the weights' factor; for SGD, their share of the gradient
    beta1: tl.tensor,
    rest1: tl.tensor,  # 1 - beta1, rounded once
    beta2: tl.tensor,
    rest2: tl.tensor,
    spread_correction: tl.tensor,
    epsilon: tl.tensor,
    ALGORITHM: tl.constexpr,
    WEIGHTS: tl.constexpr,
    CORRECTION: tl.constexpr,
    MOMENTUM: tl.constexpr,
    MOMENTUM_SCALES: tl.constexpr,
    VARIANCE: tl.constexpr,
    VARIANCE_SCALES: tl.constexpr,
    COMPAND_MOMENTUM: tl.constexpr,
    COMPAND_VARIANCE: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    row = table + tl.load(owners + tl.program_id(0)) * 9
    groups = (tl.program_id(0) - tl.load(row + 8).to(tl.int32)) * GROUPS + tl.arange(0, GROUPS)
    inside = groups < tl.load(row + 7).to(tl.int32)
    at = groups[:, None] * 32 + tl.arange(0, 32)[None, :]

    weights = tl.load(_pointer(row, 0, WEIGHTS) + at, inside[:, None], other=0).to(tl.float32)
    gradient = tl.load(_pointer(row, 1, WEIGHTS) + at, inside[:, None], other=0).to(tl.float32)
    if CORRECTION is not None:
        levels: tl.constexpr = 127.0 if tl.int8 == CORRECTION else 32767.0
        correction = tl.load(_pointer(row, 2, CORRECTION) + at, inside[:, None], other=0).to(tl.float32)
        weights += _times_half_step(correction * (1 / levels), weights, 1)
    momentum = _decode(row, 3, groups, inside, MOMENTUM, MOMENTUM_SCALES, COMPAND_MOMENTUM)

    if ALGORITHM == "adamw":
        variance = _decode(row, 5, groups, inside, VARIANCE, VARIANCE_SCALES, COMPAND_VARIANCE)
        momentum = beta1 * momentum + rest1 * gradient
        variance = beta2 * variance + rest2 * gradient * gradient
        weights = weights * decay - lr * momentum / (tl.sqrt(variance) * spread_correction + epsilon)
        _encode(variance, row, 5, groups, inside, VARIANCE, VARIANCE_SCALES, COMPAND_VARIANCE)
    elif ALGORITHM == "lion":
        blend = beta1 * momentum + rest1 * gradient
        weights = weights * decay - tl.where(blend > 0, lr, tl.where(blend < 0, -lr, 0.0))
        momentum = beta2 * momentum + rest2 * gradient
    else:
        momentum = beta1 * momentum + gradient + decay * weights
        weights -= lr * momentum

    _encode(momentum, row, 3, groups, inside, MOMENTUM, MOMENTUM_SCALES, COMPAND_MOMENTUM)
    rounded = weights.to(WEIGHTS)
    tl.store(_pointer(row, 0, WEIGHTS) + at, rounded, inside[:, None])
    if CORRECTION is not None:
        share = _times_half_step(weights - rounded.to(tl.float32), rounded.to(tl.float32), -1)
        correction = _round(tl.minimum(tl.maximum(share, -1.0), 1.0) * levels, CORRECTION)
        tl.store(_pointer(row, 2, CORRECTION) + at, correction, inside[:, None])


def _triton_dtype(tensor: Tensor | None) -> tl.dtype | None:
    return None if tensor is None else getattr(tl, str(tensor.dtype).removeprefix("torch."))


class FusedStep:
    def __init__(self, algorithm: str) -> None:
        self.algorithm = algorithm
        self.tables: dict[Tensor, tuple[list[int], list[Tensor]]] = {}  # with the addresses that they hold

    @staticmethod
    def takes(parameter: Tensor) -> bool:
        """The kernel reads whole groups, 16 bytes at a time."""
        gradient = parameter.grad
        assert gradient is not None
        is_dense = all(t.is_contiguous() and t.data_ptr() % 16 == 0 for t in (parameter, gradient))
        return is_dense and parameter.numel() % GROUP == 0

    def step(self, tensors: list[tuple[Tensor, Json]], codecs: list[Codec], h: Hyper) -> None:
        rows, owners = self._tables(tensors)
        parameter, state = tensors[0]
        adam = self.algorithm == "adamw"
        step_kernel[(len(owners),)](
            rows,
            owners,
            float(h.lr / (1 - h.beta1**h.step) if adam else h.lr),
            float(h.weight_decay if self.algorithm == "sgd" else 1 - h.lr * h.weight_decay),
            float(h.beta1),
            float(1 - h.beta1),
            float(h.beta2),
            float(1 - h.beta2),
            (1 - h.beta2**h.step) ** -0.5,
            EPSILON,
            ALGORITHM=self.algorithm,
            WEIGHTS=_triton_dtype(parameter),
            **{key.upper(): _triton_dtype(state.get(key)) for key in STATE_KEYS},
            COMPAND_MOMENTUM=codecs[0].storage == "companded",
            COMPAND_VARIANCE=codecs[-1].storage == "companded",
            GROUPS=GROUPS_PER_BLOCK,
            num_warps=WARPS,
        )

    def _tables(self, tensors: list[tuple[Tensor, Json]]) -> list[Tensor]:
        """A row a tensor (seven addresses, its number of groups, its first block), and each block's row."""
        addresses = [
            0 if tensor is None else tensor.data_ptr()
            for parameter, state in tensors
            for tensor in (parameter, parameter.grad, *map(state.get, STATE_KEYS))
        ]
        first = tensors[0][0]
        if first not in self.tables or self.tables[first][0] != addresses:  # a tensor has moved
            groups = np.array([parameter.numel() // GROUP for parameter, _ in tensors])
            blocks = -(-groups // GROUPS_PER_BLOCK)
            rows = np.column_stack([np.reshape(addresses, (-1, 7)), groups, blocks.cumsum() - blocks])
            owners = np.repeat(np.arange(len(tensors), dtype=np.int32), blocks)
            self.tables[first] = addresses, [torch.from_numpy(a).to(first.device) for a in (rows, owners)]
        return self.tables[first][1]
