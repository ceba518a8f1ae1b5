"""Weight splitting: an fp32 weight as its bf16 rounding and an integer share of half a bf16 step."""

import torch
from torch import Tensor

CORRECTION_DTYPES = {"split24": torch.int8, "split32": torch.int16}


def _half_step(rounded: Tensor) -> tuple[Tensor, Tensor]:
    """Half of bf16's spacing as two factors: for tiny weights its inverse would not fit one fp32."""
    exponent = ((rounded.view(torch.int16) >> 7) & 0xFF).clamp(min=1).int() - 127 - 8
    first = exponent >> 1
    return ((first + 127) << 23).view(torch.float32), ((exponent - first + 127) << 23).view(torch.float32)


def split_weights(master: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    rounded = master.bfloat16()
    first, second = _half_step(rounded)
    share = ((master - rounded.float()) / first / second).clamp(-1, 1)
    return rounded, (share * torch.iinfo(dtype).max).round().to(dtype)


def join_weights(rounded: Tensor, correction: Tensor) -> Tensor:
    first, second = _half_step(rounded)
    share = correction.float() / torch.iinfo(correction.dtype).max
    # Adding between the two factors keeps a tiny weight's correction from being rounded as a subnormal.
    return (rounded.float() / second + share * first) * second
