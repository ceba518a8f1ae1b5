"""A model, its engine and its optimizer. A worker keeps one, so that an arm's seeds share a compile."""

import os

import torch
from torch import Tensor, nn

from yardstick.engines.choose import choose_engine, model_fingerprint
from yardstick.engines.plain import PlainEngine
from yardstick.errors import InputError
from yardstick.models.build import build_model, digest_weights, nudge_weights, store_weights_as_bf16
from yardstick.optim.build import BuiltOptimizer, build_optimizer
from yardstick.optim.library import step_side_by_side
from yardstick.plan import Run


def set_determinism(on: bool) -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(on)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


class Trainer:
    model: nn.Module
    engine: PlainEngine
    built: BuiltOptimizer

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.captured_for: object = None
        self.notes: list[str] = []

    def begin(self, run: Run, vocab: int) -> None:
        """Take the run's initial weights and a new optimizer, whatever ran before."""
        recipe = self.recipe = run.recipe
        if run.optimizer.gradient_release and (recipe.clip or recipe.accumulate > 1):
            raise InputError(
                f"Arm {run.arm!r} releases gradients, so set its `clip` to 0 and `accumulate` to 1."
            )
        if self.device.type == "cuda":
            set_determinism(recipe.deterministic)
        initial = build_model(run.model, vocab, recipe.context, run.init_seed)
        self.init_digest = digest_weights(initial)
        if run.repeat and recipe.deterministic:
            nudge_weights(initial, run.repeat)
        if self.captured_for == (run.model, run.optimizer, recipe):
            self._restart(run, initial.state_dict())
        else:
            self._set_up(run, initial)
        self.optimizer, self.releases = self.built.optimizer, run.optimizer.gradient_release
        self.base_rates = [float(group["lr"]) for group in self.optimizer.param_groups]
        self._switch_optimizer("train")
        torch.manual_seed(run.init_seed)  # for a user's dropout or stochastic rounding

    def _set_up(self, run: Run, initial: nn.Module) -> None:
        weights = initial.state_dict()
        self.captured_for, self.model = None, initial.to(self.device)
        if run.optimizer.weights != "fp32":
            store_weights_as_bf16(self.model)
        before = model_fingerprint(self.model)
        self.built = build_optimizer(self.model, run.optimizer, run.recipe)
        altered = model_fingerprint(self.model) != before
        self.engine, self.notes = choose_engine(self.model, run.recipe, altered)
        if self.device.type == "cuda" and run.recipe.compile and not altered:
            self._restart(
                run, weights
            )  # a capture, even a failed one, moves parameters and running statistics
        if self.engine.name != "plain":
            self.captured_for = (run.model, run.optimizer, run.recipe)

    def _restart(self, run: Run, weights: dict[str, Tensor]) -> None:
        self.built.optimizer.state.clear()
        self.model.load_state_dict({name: tensor.to(self.device) for name, tensor in weights.items()})
        self.built = build_optimizer(self.model, run.optimizer, run.recipe)

    def set_rate(self, factor: float) -> None:
        for group, rate in zip(self.optimizer.param_groups, self.base_rates, strict=True):
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate * factor)
            else:
                group["lr"] = rate * factor

    def step(self) -> None:
        if self.built.implementation == "flashoptim" and self.engine.name != "plain":
            step_side_by_side(self.optimizer)
        elif not self.releases:
            self.optimizer.step()

    def held_out_loss(self, rows: Tensor) -> float:
        """The mean over every row: one non-finite batch makes it non-finite."""
        batches = rows.split(self.recipe.batch)
        self._switch_optimizer("eval")
        losses = torch.stack(self.engine.held_out_losses(batches)).tolist()
        self._switch_optimizer("train")
        return sum(loss * len(batch) for loss, batch in zip(losses, batches, strict=True)) / len(rows)

    def _switch_optimizer(self, mode: str) -> None:
        """Schedule-free optimizers keep other weights for evaluation than for training."""
        if callable(switch := getattr(self.optimizer, mode, None)):
            switch()
