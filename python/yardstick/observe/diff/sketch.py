"""Linear summaries of tensors, and noise, that are the same on every device and version of torch.

A sketch is 32 sums of a tensor under fixed random signs, and then its norm. The root mean square of the
difference between two sketches' sums estimates the distance between the tensors.
"""

from __future__ import annotations

import base64
import functools
import hashlib
import statistics
import struct
import zlib
from typing import Any

import torch
from torch import Tensor

SUMS = 32
WIDTH = 1021  # a prime, so that no column of a matrix falls on one column here
PIECE = 2048 * WIDTH
SHIFTS = 1 << 16


def random_levels(name: bytes, count: int, levels: list[float]) -> Tensor:
    drawn = torch.frombuffer(bytearray(hashlib.shake_128(name).digest(count)), dtype=torch.uint8)
    return torch.tensor(levels, dtype=torch.float32, device="cpu")[drawn.long()]


@functools.lru_cache(maxsize=None)  # noqa: UP033
def tables(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """A sign and a normal value for each element of a piece, and the signs that mix its columns into sums."""
    normal = [statistics.NormalDist().inv_cdf((level + 0.5) / 256) for level in range(256)]
    return (
        random_levels(b"signs", PIECE + SHIFTS, [-1, 1] * 128).to(device),
        random_levels(b"noise", PIECE + SHIFTS, normal).to(device),
        random_levels(b"mixer", WIDTH * SUMS, [-1, 1] * 128).view(WIDTH, SUMS).double().to(device),
    )


def window(table: Tensor, count: int, *key: object) -> Tensor:
    start = zlib.crc32(repr(key).encode()) % SHIFTS
    return table[start : start + count]


def whole(tensor: Tensor) -> Tensor:
    """A plain dense tensor, on a device that has fp64. Every rank of a sharded one must call this."""
    tensor = getattr(tensor, "full_tensor", tensor.detach)().detach().to_dense()
    return tensor.cpu() if tensor.device.type == "mps" else tensor


def sketch(tensor: Tensor) -> Tensor:
    """In fp64, so that an update can be read off as the difference between two sketches of the weights."""
    tensor = whole(tensor).resolve_conj()
    flat = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).reshape(-1)
    signs, _, mixer = tables(flat.device)
    columns, square = mixer.new_zeros(WIDTH), mixer.new_zeros(1)
    for place, piece in enumerate(flat.split(PIECE)):
        padded = mixer.new_zeros(len(piece) + -len(piece) % WIDTH)
        padded[: len(piece)] = piece
        square += padded @ padded
        columns += padded.mul_(window(signs, len(padded), place)).view(-1, WIDTH).sum(0)
    return torch.cat([columns @ mixer, square.sqrt()])


def noise(like: Tensor, *key: object, is_sign: bool = False) -> Tensor:
    """Values of size one in the shape of a tensor, and sharded as it is."""
    count, table = like.numel(), tables(like.device if like.device.type != "mps" else torch.device("cpu"))
    starts = range(0, max(count, 1), PIECE)
    pieces = [window(table[0 if is_sign else 1], min(PIECE, count - at), at, *key) for at in starts]
    values = torch.cat(pieces).view(like.shape).to(like.device)
    if not hasattr(like, "full_tensor"):
        return values
    from torch.distributed.tensor import DTensor

    sharded: Any = like
    return DTensor.from_local(values, sharded.device_mesh).redistribute(placements=sharded.placements)


def encode(rows: list[Tensor]) -> str:
    values = torch.cat(rows).float().tolist() if rows else []
    return base64.b64encode(struct.pack(f"<{len(values)}f", *values)).decode()


def decode(text: str) -> list[list[float]]:
    return [list(row) for row in struct.iter_unpack(f"<{SUMS + 1}f", base64.b64decode(text))]
