"""modded-nanogpt shards: 256 int32 (magic, version, token count), then uint16 tokens."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from yardstick.errors import InputError
from yardstick.sources import check_file

MAGIC = 20240520
VERSION = 1
HEADER_BYTES = 1024
GPT2_VOCAB = 50304  # 50,257 padded to a multiple of 128

Tokens = NDArray[np.uint16]

CURE = "Fetch it again, or make one with `yardstick corpus`."


def open_shard(path: Path) -> Tokens:
    try:
        size = path.stat().st_size
        header = np.fromfile(path, dtype="<i4", count=3)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Put the shard there, or correct its path.") from error
    if size < HEADER_BYTES or header[0] != MAGIC:
        raise InputError(f"{path} is not a token shard: it lacks the magic number {MAGIC}. {CURE}")
    if header[1] != VERSION:
        raise InputError(f"{path} has shard version {header[1]}; only version {VERSION} is read. {CURE}")
    count, present = int(header[2]), (size - HEADER_BYTES) // 2
    if not 0 < count <= present:
        raise InputError(f"{path} is cut or empty: its header says {count} tokens, it has {present}. {CURE}")
    return np.asarray(np.memmap(path, dtype="<u2", mode="r", offset=HEADER_BYTES, shape=(count,)))


def check_shard(path: Path, vocab: int, context: int, sha256: str | None = None) -> None:
    """Refuse a shard that a run could not finish on, or that is not the one planned."""
    tokens = open_shard(path)
    if len(tokens) < context + 2:
        raise InputError(
            f"{path} has {len(tokens)} tokens, shorter than a context of {context} and its targets. "
            "Use more text or a shorter context."
        )
    if (largest := int(tokens.max())) >= vocab:
        raise InputError(
            f"{path} has token {largest}, outside the model's vocabulary of {vocab}. "
            "Tokenise the text with `yardstick corpus`."
        )
    if sha256 is not None:
        check_file(path, sha256)
