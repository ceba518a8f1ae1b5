"""FlashOptim's diagnostics. Each adds its field to the record where it applies, and changes nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from yardstick.flashoptim.state_check import StateEncodingCheck
from yardstick.flashoptim.trace import measure_state_error, trace_next_step
from yardstick.plan import Json
from yardstick.train.trainer import Trainer

EARLY_TRACES = (1, 2, 4, 6, 8, 12, 16, 20, 24, 32, 40)  # linear states can fail within twenty steps


class Diagnostics:
    """`step` counts the updates done before the one at hand."""

    def __init__(self, trainer: Trainer, found: Json, is_on: bool) -> None:
        self.optimizer: Any = trainer.optimizer
        self.run, self.ranks, self.found, spec = trainer.run, trainer.ranks, found, trainer.run.optimizer
        self.checks = is_on and spec.built_in
        is_portable = spec.kind == "flash" and trainer.built.implementation == "portable"
        self.traces = is_on and is_portable and not spec.gradient_release
        self.copies_states = is_on and spec.kind == "reference" and not trainer.workload.is_large

    @contextmanager
    def around_step(self, step: int) -> Iterator[None]:
        spec, recipe = self.run.optimizer, self.run.recipe
        check = self.checks and step == 0 and StateEncodingCheck(self.optimizer, spec.algorithm, recipe)
        yield
        if check:
            self.found["state_check"] = check.judge()

    def before_update(self, step: int) -> bool:
        """Whether it did anything, which the run's speed must then leave out."""
        if is_traced := self.traces and (step + 1 in EARLY_TRACES or (step + 1) % 50 == 0):
            trace = trace_next_step(self.optimizer, self.ranks)
            self.found.setdefault("state_trace", []).append({"step": step + 1, **trace})
        return is_traced

    def after_evaluation(self, step: int) -> None:
        if self.copies_states:
            errors = measure_state_error(self.optimizer, self.run.optimizer.algorithm, self.ranks)
            self.found.setdefault("state_error", []).extend({"step": step, **error} for error in errors)
