"""The learning rate over steps."""

import math

from yardstick.plan import Recipe


def lr_factor(recipe: Recipe, step: int) -> float:
    """The share of the peak learning rate for the update that follows `step` finished ones."""
    if step < recipe.warmup:
        return (step + 1) / recipe.warmup
    start = max(recipe.warmup, round(recipe.steps * (1 - recipe.decay_share)))
    if recipe.schedule == "constant" or step < start:
        return 1.0
    done = (step - start) / (recipe.steps - start)
    return 1 - done if recipe.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
