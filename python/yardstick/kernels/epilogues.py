"""Elementwise arithmetic on a product's fp32 tile."""

import math

import triton
import triton.language as tl

LOG2_E = tl.constexpr(math.log2(math.e))
TWICE_SLOPE = tl.constexpr(2 * math.sqrt(2 / math.pi))
CUBIC = tl.constexpr(0.044715)


@triton.jit
def _sigmoid(negated_base2: tl.tensor) -> tl.tensor:
    root = tl.rsqrt(1 + tl.exp2(negated_base2))  # cheaper than a division
    return root * root


@triton.jit
def gelu(x: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """And its slope. GPT-2's (1 + tanh(u)) / 2 is sigmoid(2u)."""
    share = _sigmoid(x * (x * x * (-LOG2_E * TWICE_SLOPE * CUBIC) - LOG2_E * TWICE_SLOPE))
    out = x * share
    return out, share + (out - out * share) * (x * x * (3 * CUBIC * TWICE_SLOPE) + TWICE_SLOPE)


@triton.jit
def swiglu(gate: tl.tensor, value: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """And its slopes by the gate and by the value."""
    share = _sigmoid(gate * -LOG2_E)
    silu = gate * share
    return silu * value, (share + silu * (1 - share)) * value, silu


@triton.jit
def odds(logits: tl.tensor, target_logits: tl.tensor) -> tl.tensor:
    return tl.exp2(logits * LOG2_E - (target_logits * LOG2_E)[:, None])
