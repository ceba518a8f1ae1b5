"""What is trained and how it is scored. The worker and the loop know a workload by this alone."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from yardstick.plan import Json, Plan, Recipe, Run
from yardstick.train.engine import Engine

VALIDATION_SEED = 9999


class Batches:
    """Rows from step `start` on. `draws` names one after another, and `load` reads those that it is given."""

    def __init__(self, draws: Iterable[Any], load: Callable[..., Tensor], recipe: Recipe, start: int) -> None:
        self.load, self.shape = load, (recipe.accumulate, recipe.batch)
        self.draws = islice(draws, start * math.prod(self.shape), None)

    def rows(self, number: int) -> Tensor:
        return self.load(list(islice(self.draws, number)))

    def take(self, steps: int) -> Tensor:
        """The next steps' data: (steps, accumulate, batch, ...)."""
        return self.rows(steps * math.prod(self.shape)).unflatten(0, (steps, *self.shape))


class Workload(ABC):
    is_large = False  # no second copy of its weights or optimizer states may be held
    scores_at_start = False  # its model has something to show before training
    versions: ClassVar[Json] = {}  # of its own parts, past their first: two versions' runs are not pooled

    @classmethod
    @abstractmethod
    def open(cls, plan: Plan, task: Json) -> Self: ...

    @abstractmethod
    def build_model(self, run: Run) -> nn.Module:
        """With the seed's fp32 initial weights, on the CPU."""

    @abstractmethod
    def build_engine(self, model: nn.Module, run: Run, eager_because: str | None) -> tuple[Engine, list[str]]:
        """What computes this workload's loss and gradients, and notes for the reader."""

    @abstractmethod
    def batches(self, run: Run, start: int) -> Batches:
        """Training data from step `start` on. It depends on the data seed and the step alone."""

    @abstractmethod
    def validation_rows(self, run: Run) -> Tensor:
        """The same examples for every run: (rows, ...)."""

    def evaluate(self, engine: Engine, run: Run, rows: Tensor) -> dict[str, float]:
        """Metrics by name, with `loss` among them."""
        return {"loss": engine.evaluate(rows)}

    def assess(self, engine: Engine, run: Run, is_end: bool, beat: Callable[[], None]) -> tuple[Json, Json]:
        """Work too slow for every evaluation, done at the first and the last, which calls `beat` as it goes.

        Returns more metrics, and fields of the record, whose `notes` are added to the others.
        """
        return {}, {}

    def describe(self, run: Run) -> Json:
        """This workload's own fields of the run's record."""
        return {}
