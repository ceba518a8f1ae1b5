"""Batches as a function of the seed and the step, so that arms match and a resumed run finds its place."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import torch

from yardstick.plan import Recipe
from yardstick.workloads.pretraining.shards import Tokens

HELD_OUT_SEED = 9999

Window = tuple[int, int]  # a shard's index, and an offset into it


@dataclass(frozen=True)
class Corpus:
    train: list[Tokens]
    val: Tokens
    vocab: int


class Batches:
    """Training batches from step `start` on. A row is `context` inputs and one more token for the targets."""

    def __init__(self, shards: list[Tokens], recipe: Recipe, seed: int, start: int = 0) -> None:
        self.shards, self.recipe = shards, recipe
        draw = _random_windows if recipe.sampling == "random" else _shuffled_windows
        self.windows = islice(draw(shards, recipe, seed), start * recipe.accumulate * recipe.batch, None)

    def rows(self, number: int) -> torch.Tensor:
        length = self.recipe.context + 1
        rows = [self.shards[shard][at : at + length] for shard, at in islice(self.windows, number)]
        return torch.from_numpy(np.stack(rows).astype(np.int64))

    def take(self, steps: int) -> torch.Tensor:
        """(steps, accumulate, batch, context + 1)"""
        shape = (steps, self.recipe.accumulate, self.recipe.batch)
        return self.rows(steps * shape[1] * shape[2]).unflatten(0, shape)


def held_out_rows(val: Tokens, recipe: Recipe) -> torch.Tensor:
    """The same rows for every run. Disjoint windows are not repeated to fill `eval_batches`."""
    wanted = recipe.eval_batches * recipe.batch
    if recipe.sampling == "shuffle":
        wanted = min(wanted, (len(val) - 1) // recipe.context)
    return Batches([val], recipe, HELD_OUT_SEED).rows(wanted)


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
