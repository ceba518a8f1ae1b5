"""What is trained and how it is scored. The worker and the loop know a workload by this alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Protocol, Self

from torch import Tensor, nn

from yardstick.plan import Json, Plan, Run
from yardstick.train.engine import Engine

VALIDATION_SEED = 9999


class Batches(Protocol):
    def take(self, steps: int) -> Tensor:
        """The next steps' data: (steps, accumulate, batch, ...)."""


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
