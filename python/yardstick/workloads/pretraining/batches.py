"""Batches as a function of the seed and the step, so that arms match and a resumed run finds its place."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np
import torch

from yardstick.plan import Recipe, Windows
from yardstick.train.workload import VALIDATION_SEED, Batches
from yardstick.workloads.pretraining.shards import Tokens

Window = tuple[int, int]  # a shard's index, and an offset into it


def draw_batches(shards: list[Tokens], recipe: Recipe, seed: int, start: int = 0) -> Batches:
    """A row is `context` inputs and one more token for the targets."""

    def load(windows: list[Window]) -> torch.Tensor:
        rows = [shards[shard][at : at + recipe.context + 1] for shard, at in windows]
        return torch.from_numpy(np.stack(rows).astype(np.int64))

    draw = _random_windows if recipe.sampling == "random" else _shuffled_windows
    return Batches(draw(shards, recipe, seed), load, recipe, start)


def validation_rows(val: Tokens, recipe: Recipe, windows: Windows | None = None) -> torch.Tensor:
    """The same targets for every run, in rows of its own context. Disjoint windows are never repeated."""
    windows = windows or Windows(recipe.eval_batches * recipe.batch, recipe.context, recipe.sampling)
    wanted = windows.skip + windows.rows
    if windows.sampling == "shuffle":
        wanted = min(wanted, (len(val) - 1) // windows.context)
    drawing = replace(recipe, context=windows.context, sampling=windows.sampling)
    rows = draw_batches([val], drawing, VALIDATION_SEED).rows(wanted)[windows.skip :]
    return rows.unfold(1, recipe.context + 1, recipe.context).flatten(0, 1).contiguous()


def _locate(indices: np.ndarray, sizes: list[int], stride: int) -> Iterator[Window]:
    firsts = np.cumsum([0, *sizes])
    shards = np.searchsorted(firsts, indices, side="right") - 1
    return zip(shards.tolist(), ((indices - firsts[shards]) * stride).tolist(), strict=True)


def _shuffled_windows(shards: list[Tokens], recipe: Recipe, seed: int) -> Iterator[Window]:
    sizes = [(len(shard) - 1) // recipe.context for shard in shards]
    for epoch in count():
        # RandomState, unlike Generator, promises the same stream in every NumPy version.
        order = np.random.RandomState([seed, epoch]).permutation(sum(sizes))
        for start in range(0, len(order), 4096):
            yield from _locate(order[start : start + 4096], sizes, recipe.context)


def _random_windows(shards: list[Tokens], recipe: Recipe, seed: int) -> Iterator[Window]:
    sizes = [len(shard) - recipe.context - 1 for shard in shards]
    generator = torch.Generator().manual_seed(seed)
    while True:
        yield from _locate(torch.randint(sum(sizes), (recipe.batch,), generator=generator).numpy(), sizes, 1)
