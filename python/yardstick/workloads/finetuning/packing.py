"""A batch's rows end to end, in one of a few fixed shapes, and attention that keeps them apart."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from yardstick.train.precision import MultiplyInFp32
from yardstick.workloads.finetuning.engine import logits_at, row_lengths
from yardstick.workloads.finetuning.examples import IGNORED

SHAPES = 8
MULTIPLE = 64  # of a shape's tokens and targets
ATTENTION = "yardstick_packed"
CHECKED = 32  # tokens at each end of the longest row
TOLERANCE = 1e-3  # of a token's logits in fp32, relative to their spread


class Unsuited(Exception):
    """The message says why this model cannot take the packed path."""


class Shape(NamedTuple):
    """Room for a batch. Filler follows its rows, in rows of its own that have no targets."""

    tokens: int
    targets: int
    rows: int
    longest: int

    def holds(self, size: tuple[int, int]) -> bool:
        return size[0] <= self.tokens and size[1] <= self.targets

    def split(self, packed: Tensor) -> tuple[Tensor, ...]:
        """Tokens, their positions, the places that have a label, those labels, and where each row starts."""
        return packed.split([self.tokens, self.tokens, self.targets, self.targets, self.rows + 1])

    def pack(self, batch: Tensor) -> Tensor:
        """A row's last token is a label only."""
        rows, lengths = batch.numpy(), row_lengths(batch).numpy() - 1
        used = np.arange(rows.shape[-1] - 1) < lengths[:, None]
        filler = (0, self.tokens - lengths.sum())
        tokens = np.pad(rows[:, 0, :-1][used], filler, "wrap")
        labels = np.pad(rows[:, 1, 1:][used], filler, constant_values=IGNORED)
        starts = np.cumsum([0, *lengths, *[self.longest] * (self.rows - len(rows))]).clip(max=self.tokens)
        positions = np.arange(self.tokens) - starts[:-1].repeat(np.diff(starts))
        places = np.argsort(labels == IGNORED, kind="stable")[: self.targets]
        return torch.from_numpy(np.concatenate([tokens, positions, places, labels[places], starts]))


def size_of(batch: Tensor) -> tuple[int, int]:
    """Its tokens and its targets."""
    return int(row_lengths(batch).sum()) - len(batch), int((batch[:, 1] != IGNORED).sum())


def choose_shapes(sample: Iterable[Tensor], rows: int, longest: int) -> list[Shape]:
    """In equal ratios up to the largest batch of the sample. The last also holds any one row."""
    tokens, targets = np.array([*map(size_of, sample), (longest, longest)]).T
    rooms = np.unique(_round_up(np.geomspace(tokens[:-1].min(), tokens.max(), SHAPES + 1)[1:].round()))
    most = [targets[:-1][tokens[:-1] <= room].max() for room in rooms[:-1]] + [targets.max()]
    rows -= -int(rooms[-1]) // longest
    return [Shape(int(a), int(b), rows, longest) for a, b in zip(rooms, _round_up(most), strict=True)]


def _round_up(sizes: Any) -> np.ndarray:
    return np.ceil(np.divide(sizes, MULTIPLE)) * MULTIPLE


def attend_within_rows(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    cu_seq_lens_q: Tensor,
    max_length_q: int,
    dropout: float = 0.0,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """For transformers' `AttentionInterface`: (1, heads, tokens, width) to (1, tokens, heads, width)."""
    if query.is_cuda and torch.is_autocast_enabled():
        q, k, v = (each[0].transpose(0, 1).bfloat16() for each in (query, key, value))
        rows = cu_seq_lens_q, cu_seq_lens_q, max_length_q, max_length_q
        window = {"window_size_left": sliding_window - 1, "window_size_right": 0} if sliding_window else {}
        flash = torch.ops.aten._flash_attention_forward
        return flash(q, k, v, *rows, dropout, True, False, scale=scaling, **window)[0][None], None
    parts = []  # FlashAttention has no fp32
    for start, end in pairwise(cu_seq_lens_q.unique().tolist()):
        q, k, v = (each[:, :, start:end] for each in (query, key, value))
        k, v = (each.repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
        mask = None
        if sliding_window and sliding_window < end - start:
            mask = q.new_ones(end - start, end - start, dtype=torch.bool).tril().triu(1 - sliding_window)
        parts.append(F.scaled_dot_product_attention(q, k, v, mask, dropout, mask is None, scale=scaling))
    return torch.cat(parts, 2).transpose(1, 2).contiguous(), None


transformers.AttentionInterface.register(ATTENTION, attend_within_rows)


@contextmanager
def packed_attention(model: Any) -> Iterator[None]:
    config = model.config.get_text_config()
    before, config._attn_implementation = config._attn_implementation, ATTENTION
    try:
        yield
    finally:
        config._attn_implementation = before


def packed_logits(model: Any, shape: Shape, packed: Tensor) -> tuple[Tensor, Tensor]:
    """And their labels."""
    tokens, positions, places, labels, starts = shape.split(packed)
    rows = {"position_ids": positions[None], "cu_seq_lens_q": starts.int(), "max_length_q": shape.longest}
    return logits_at(model, model, tokens[None], places, **rows), labels


@torch.no_grad()
def check_packing(model: Any, longest: Tensor) -> None:
    """Only attention may mix tokens, and a row must give the same logits behind another as it does alone."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}
    if kinds or model._is_stateful or any(isinstance(each, nn.Conv1d) for each in model.modules()):
        raise Unsuited(f"its {', '.join(sorted(kinds)) or 'recurrent'} layers would mix packed rows")
    if config._attn_implementation != "sdpa":
        raise Unsuited(f"its attention is {config._attn_implementation}, and only sdpa has a packed form")
    length, device = longest.shape[-1], next(model.parameters()).device
    rows = torch.stack([longest[0, 0].flip(0), longest[0, 0]])[:, None].repeat(1, 2, 1)
    rows[0, 1, :1] = rows[0, 1, CHECKED + 1 :] = rows[1, 1, :1] = rows[1, 1, CHECKED:-CHECKED] = IGNORED
    shape, places = Shape(*size_of(rows), 2, length), (rows[1, 1, 1:] != IGNORED).nonzero()[:, 0]
    model.eval()
    try:
        with MultiplyInFp32():
            alone = logits_at(model, model, rows[1:, 0, :-1].to(device), places.to(device))
            with packed_attention(model):
                behind = packed_logits(model, shape, shape.pack(rows).to(device))[0][-len(places) :]
    finally:
        model.train()
    if not ((behind - alone).std(1) <= TOLERANCE * alone.std(1)).all():
        raise Unsuited("a packed row does not give the logits that it gives alone")
