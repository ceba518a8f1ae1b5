"""What a run has measured so far."""

from dataclasses import dataclass, field
from typing import Self

from yardstick.plan import Json, Recipe

Row = tuple[int, float, float, float]  # step, elapsed_s, loss, lr


@dataclass
class History:
    rows: list[Row] = field(default_factory=list)
    evals: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    storage: Json | None = None
    peak_bytes: int | None = None  # of the fullest GPU
    peak_bytes_by_gpu: list[int] | None = None
    timed_steps: int = 0
    timed_s: float = 0.0
    unfilled: int = 0  # tokens by which rows fell short of the context
    timed_unfilled: int = 0
    diagnostics: Json = field(default_factory=dict)  # fields of the record that only some runs have

    @classmethod
    def of(cls, saved: Json) -> Self:
        """The first release's checkpoints hold the diagnostics beside the other fields."""
        history = cls(**{name: value for name, value in saved.items() if name in vars(cls())})
        history.diagnostics |= {name: saved[name] for name in saved.keys() - vars(history) if saved[name]}
        return history

    def tokens_per_s(self, recipe: Recipe) -> float | None:
        tokens = self.timed_steps * recipe.step_tokens - self.timed_unfilled
        return tokens / self.timed_s if self.timed_s else None
