"""FlashOptim's diagnostics of a run. Each adds its field to the record only where it applies."""

from dataclasses import dataclass
from typing import Any

from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.flashoptim.state_check import StateEncodingCheck
from yardstick.flashoptim.trace import is_trace_step, measure_state_error, trace_next_step
from yardstick.parallel.ranks import Ranks
from yardstick.plan import Json, Run
from yardstick.train.callback import Callback
from yardstick.train.trainer import Trainer


@dataclass
class Diagnostic(Callback):
    run: Run
    optimizer: Any
    ranks: Ranks
    found: Json


class StateCheck(Diagnostic):
    def watches(self, step: int) -> bool:
        return step == 0

    def before_backward(self, step: int) -> None:
        self.check = StateEncodingCheck(self.optimizer, self.run.optimizer.algorithm, self.run.recipe)

    def after_update(self, step: int) -> None:
        self.found["state_check"] = self.check.judge()
        del self.check  # and with it, its copies of a matrix


class StateTrace(Diagnostic):
    def watches(self, step: int) -> bool:
        return is_trace_step(step + 1)

    def before_update(self, step: int) -> None:
        trace = trace_next_step(self.optimizer, self.ranks)
        self.found.setdefault("state_trace", []).append({"step": step + 1, **trace})


class StateError(Diagnostic):
    def after_evaluation(self, step: int) -> None:
        errors = measure_state_error(self.optimizer, self.run.optimizer.algorithm, self.ranks)
        self.found.setdefault("state_error", []).extend({"step": step, **error} for error in errors)


def diagnostics(trainer: Trainer, found: Json) -> list[Callback]:
    run, optimizer, spec = trainer.run, trainer.optimizer, trainer.run.optimizer
    applies = {
        StateCheck: spec.built_in,
        StateTrace: spec.kind == "flash"
        and isinstance(optimizer, PortableOptimizer)
        and not spec.gradient_release,
        StateError: spec.kind == "reference" and not trainer.workload.is_large,  # it copies the states
    }
    return [kind(run, optimizer, trainer.ranks, found) for kind, wanted in applies.items() if wanted]
