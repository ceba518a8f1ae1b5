"""Both ends of the model: cross-entropy over the logits, and the embedding's gradient."""

import torch
import triton
import triton.language as tl
from torch import Tensor

ENTROPY = {"BLOCK": 16384, "num_warps": 8}


@triton.jit
def _cross_entropy(
    logits: tl.tensor,
    targets: tl.tensor,
    losses: tl.tensor,
    weight: tl.tensor,
    V: tl.constexpr,
    GRADIENT: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row = logits + tl.program_id(0).to(tl.int64) * V
    target = tl.load(targets + tl.program_id(0)).to(tl.int32)
    chosen = tl.load(row + target).to(tl.float32)
    top, total = -float("inf"), 0.0
    for start in tl.static_range(0, V, BLOCK):
        at = start + tl.arange(0, BLOCK)
        x = tl.load(row + at, at < V, other=-float("inf"), eviction_policy="evict_last").to(tl.float32)
        new_top = tl.maximum(top, tl.max(x))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top))
        top = new_top
    log_total = tl.log(total)
    tl.store(losses + tl.program_id(0), top - chosen + log_total)
    if GRADIENT:
        for start in tl.static_range(0, V, BLOCK):
            at = start + tl.arange(0, BLOCK)
            x = tl.load(row + at, at < V, eviction_policy="evict_first").to(tl.float32)
            p = tl.exp(x - top - log_total)
            tl.store(row + at, tl.where(at == target, p - 1, p) * weight, at < V)


@triton.jit
def _add_by_token(
    d_rows: tl.tensor,
    tokens: tl.tensor,
    order: tl.tensor,
    ends: tl.tensor,
    d_table: tl.tensor,
    C: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """`tokens` is sorted. The program at a token's first place adds up all its rows, in order."""
    place = tl.program_id(0)
    token = tl.load(tokens + place)
    if token != tl.load(tokens + place - 1, place > 0, other=-1):
        columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
        end = tl.load(ends + place)
        total = tl.zeros([ROWS, COLUMNS], tl.float32)
        for start in range(place, end, ROWS):
            places = (start + tl.arange(0, ROWS))[:, None]
            rows = tl.load(order + places, places < end, other=0)
            total += tl.load(d_rows + rows * C + columns, (places < end) & (columns < C), other=0).to(
                tl.float32
            )
        at = d_table + token.to(tl.int64) * C + columns
        tl.store(at, tl.load(at, columns < C).to(tl.float32) + tl.sum(total, 0, keep_dims=True), columns < C)


def cross_entropy(logits: Tensor, targets: Tensor, gradient_weight: float | None = None) -> Tensor:
    """The mean loss in fp32. With a weight, `logits` becomes the gradient of that multiple of it."""
    rows, vocab = logits.shape
    losses = logits.new_empty(rows, dtype=torch.float32)
    weight = (gradient_weight or 0.0) / rows
    _cross_entropy[(rows,)](logits, targets, losses, weight, vocab, gradient_weight is not None, **ENTROPY)
    return losses.mean()


def add_embedding_gradient(d_table: Tensor, inputs: Tensor, d_rows: Tensor) -> None:
    tokens, order = inputs.int().sort(stable=True)
    ends = torch.searchsorted(tokens, tokens, right=True, out_int32=True)
    width = d_rows.shape[1]
    _add_by_token[(len(tokens), triton.cdiv(width, 256))](
        d_rows, tokens, order, ends, d_table, width, 16, 256
    )
