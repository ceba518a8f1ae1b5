"""What is done to any model's initial weights."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn

PIECE = 1 << 22  # values that one thread draws or hashes at a time


def pieces(model: nn.Module) -> list[tuple[str, Tensor]]:
    return [(name, piece) for name, p in model.named_parameters() for piece in p.data.flatten().split(PIECE)]


def count_parameters(model: nn.Module) -> int:
    """A 4-bit weight holds two to a byte."""
    return sum(getattr(p, "quant_state", p).shape.numel() for p in model.parameters())


def digest_weights(model: nn.Module) -> str:
    with ThreadPoolExecutor() as threads:
        values = (piece for _, piece in pieces(model))
        parts = threads.map(lambda piece: hashlib.sha256(piece.float().cpu().numpy().data).digest(), values)
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def nudge_weights(model: nn.Module, repeat: int) -> None:
    """Move each fp32 weight up or down by one unit in the last place."""
    generator = torch.Generator().manual_seed(repeat)
    for parameter in model.parameters():
        up = torch.rand(parameter.shape, generator=generator) < 0.5
        nudged = torch.nextafter(parameter.data, torch.where(up, torch.inf, -torch.inf))
        parameter.data.copy_(torch.where(parameter.data == 0, 0.0, nudged))  # no subnormals: they are slow


def store_weights_as_bf16(model: nn.Module, keep: nn.Module | None = None) -> None:
    """Batch norm stays in fp32, as flashoptim's `cast_model` leaves it. The fp32 remainder is dropped."""
    for module in model.modules():
        if module is not keep and not isinstance(module, nn.modules.batchnorm._BatchNorm):
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.bfloat16()
