"""8-bit optimizer states: groups of 32 values share one scale, their largest magnitude."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

GROUP = 32
SMALLEST_SCALE = 1e-12
LEVELS = {"momentum": 127, "variance": 255}
FLOAT_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def in_groups(values: Tensor) -> Tensor:
    """(groups, 32), the last one padded with zeros."""
    flat, missing = values.flatten(), -values.numel() % GROUP
    return (F.pad(flat, (0, missing)) if missing else flat).view(-1, GROUP)


def _shaped_like(groups: Tensor, other: Tensor) -> Tensor:
    return groups.flatten()[: other.numel()].view(other.shape)


@dataclass(frozen=True)
class Codec:
    """How one state is stored. Companding is softsign for momentum and a square root for variance."""

    state: str  # "momentum" or "variance"
    storage: str  # "companded", "linear", "bf16" or "fp32"
    scales: str = "fp16"

    def encode(self, values: Tensor) -> tuple[Tensor, Tensor | None]:
        """The stored tensor, and its scales if it has any."""
        if self.storage in FLOAT_DTYPES:
            return values.to(FLOAT_DTYPES[self.storage]), None
        groups = in_groups(values)
        if self.storage == "companded" and self.state == "variance":
            groups = groups.sqrt()
        scales = groups.abs().amax(1, keepdim=True).clamp(min=SMALLEST_SCALE)
        unit = groups / scales  # by the fp32 scale; only the stored one is rounded
        if self.storage == "companded" and self.state == "momentum":
            unit = 2 * unit / (1 + unit.abs())
        codes = _shaped_like((unit * LEVELS[self.state]).round(), values)
        dtype = torch.int8 if self.state == "momentum" else torch.uint8
        return codes.to(dtype), scales.flatten().to(FLOAT_DTYPES[self.scales])

    def decode(self, stored: Tensor, scales: Tensor | None) -> Tensor:
        if scales is None:
            return stored.float()
        unit = in_groups(stored).float() / LEVELS[self.state]
        if self.storage == "companded" and self.state == "momentum":
            unit = unit / (2 - unit.abs())
        groups = unit * scales.float()[:, None]
        if self.storage == "companded" and self.state == "variance":
            groups = groups.square()
        return _shaped_like(groups, stored)
