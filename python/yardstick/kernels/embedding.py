"""The embedding's gradient, added up in a fixed order."""

import torch
import triton
import triton.language as tl
from torch import Tensor

TILING = {"ROWS": 32, "COLUMNS": 256, "num_warps": 2}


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


def add_embedding_gradient(d_table: Tensor, inputs: Tensor, d_rows: Tensor) -> None:
    tokens, order = inputs.int().sort(stable=True)
    ends = torch.searchsorted(tokens, tokens, right=True, out_int32=True)
    width = d_rows.shape[1]
    _add_by_token[(len(tokens), triton.cdiv(width, TILING["COLUMNS"]))](
        d_rows, tokens, order, ends, d_table, width, **TILING
    )
