"""What is trained and how it is scored. The trainer and the loop know a workload by this alone."""

from typing import Protocol

from torch import Tensor, nn

from yardstick.plan import Json, Run
from yardstick.train.engine import Engine


class Batches(Protocol):
    def take(self, steps: int) -> Tensor:
        """The next steps' data: (steps, accumulate, batch, ...)."""


class Workload(Protocol):
    def build_model(self, run: Run) -> nn.Module:
        """With the seed's fp32 initial weights, on the CPU."""

    def build_engine(self, model: nn.Module, run: Run, eager_because: str | None) -> tuple[Engine, list[str]]:
        """What computes this workload's loss and gradients, and notes for the reader."""

    def batches(self, run: Run, start: int) -> Batches:
        """Training data from step `start` on. It depends on the data seed and the step alone."""

    def validation_rows(self, run: Run) -> Tensor:
        """The same examples for every run: (rows, ...)."""

    def describe(self, run: Run) -> Json:
        """This workload's own fields of the run's record."""
