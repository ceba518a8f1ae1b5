"""A model, its engine and its optimizer. A worker keeps one, so that an arm's seeds share a compile."""

import os

import torch
from torch import Tensor, nn

from yardstick.errors import InputError
from yardstick.flashoptim.library import step_side_by_side
from yardstick.info import describe_environment
from yardstick.optim.build import build_optimizer, switch_mode
from yardstick.optim.snapshot import with_nested
from yardstick.plan import Json, Run
from yardstick.randomness import seed_everything
from yardstick.workloads.pretraining.engines.choose import choose_engine, model_fingerprint, tensor_addresses
from yardstick.workloads.pretraining.engines.plain import PlainEngine
from yardstick.workloads.pretraining.models.build import (
    build_model,
    digest_weights,
    nudge_weights,
    store_weights_as_bf16,
)

REBINDS = "the optimizer replaces weights or gradients, which a CUDA graph would not see"


def set_determinism(on: bool) -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(on)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


class Trainer:
    model: nn.Module
    engine: PlainEngine

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.captured_for: object = None
        self.notes: list[str] = []

    def begin(self, run: Run, vocab: int) -> None:
        """Take the run's initial weights and a new optimizer, whatever ran before."""
        recipe, spec = self.recipe, self.spec = run.recipe, run.optimizer
        if spec.gradient_release and (recipe.clip or recipe.accumulate > 1):
            raise InputError(
                f"Arm {run.arm!r} releases gradients: set its `clip` to 0 and `accumulate` to 1."
            )
        if self.device.type == "cuda":
            set_determinism(recipe.deterministic)
        initial = build_model(run.model, vocab, recipe.context, run.init_seed)
        self.init_digest = digest_weights(initial)
        if run.repeat and recipe.deterministic:
            nudge_weights(initial, run.repeat)
        if self.captured_for == (run.model, spec, recipe):
            self._restart(initial.state_dict())
        else:
            self._set_up(initial)
            self.captured_for = None if self.engine.name == "plain" else (run.model, spec, recipe)
        seed_everything(run.init_seed)  # for a user's dropout or stochastic rounding

    def _set_up(self, initial: nn.Module) -> None:
        weights = {name: tensor.clone() for name, tensor in initial.state_dict().items()}
        self.captured_for, self.model = None, initial.to(self.device)
        if self.spec.weights != "fp32":
            store_weights_as_bf16(self.model)
        before = model_fingerprint(self.model)
        self._new_optimizer()
        altered = model_fingerprint(self.model) != before
        self.engine, self.notes = choose_engine(self.model, self.recipe, altered)
        self.addresses = tensor_addresses(self.model)
        if self.engine.name != "plain" and not self.spec.built_in and self._trial_step_rebinds():
            self.engine, self.notes = PlainEngine(self.model, self.recipe), [f"Ran the plain way: {REBINDS}."]
        elif altered or self.device.type != "cuda":
            return
        self._restart(weights)  # a capture, even a failed one, moves parameters and running statistics

    def _trial_step_rebinds(self) -> bool:
        shape = (1, self.recipe.batch, self.recipe.context + 1)
        self.engine.gradients(torch.zeros(shape, dtype=torch.int64, device=self.device))
        self.step()
        return tensor_addresses(self.model) != self.addresses

    def check_graph(self) -> None:
        """For an optimizer that replaces tensors only now and then, which the trial step misses."""
        if self.engine.name != "plain" and tensor_addresses(self.model) != self.addresses:
            raise InputError(f'In mid-run {REBINDS}. Update them in place, or set "compile": false.')

    def _restart(self, weights: dict[str, Tensor]) -> None:
        if self.spec.built_in:
            self.optimizer.state.clear()  # now, not when the collector comes to it
        self.model.load_state_dict({name: tensor.to(self.device) for name, tensor in weights.items()})
        self._new_optimizer()

    def _new_optimizer(self) -> None:
        self.built = build_optimizer(self.model, self.spec, self.recipe)
        self.optimizer = self.built.optimizer
        groups = (group for each in with_nested(self.optimizer) for group in each.param_groups)
        self.base_rates = [(group, float(group["lr"])) for group in groups if group.get("lr") is not None]
        self.peak_rate = self.base_rates[0][1] if self.base_rates else self.recipe.lr
        switch_mode(self.optimizer, "train")

    def environment(self) -> Json:
        found = describe_environment(self.device, self.built.modules)
        if self.engine.numerics > 1:
            found["packages"][f"yardstick {self.engine.name}"] = str(self.engine.numerics)
        return found

    def set_rate(self, factor: float) -> None:
        for group, rate in self.base_rates:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate * factor)
            else:
                group["lr"] = rate * factor

    def step(self) -> None:
        if self.built.implementation == "flashoptim" and self.engine.name != "plain":
            step_side_by_side(self.optimizer)
        elif not self.spec.gradient_release:
            self.optimizer.step()

    def held_out_loss(self, rows: Tensor) -> float:
        """The mean over every row: one non-finite batch makes it non-finite."""
        batches = rows.split(self.recipe.batch)
        switch_mode(self.optimizer, "eval")
        self.check_graph()
        losses = torch.stack(self.engine.held_out_losses(batches)).tolist()
        switch_mode(self.optimizer, "train")
        return sum(loss * len(batch) for loss, batch in zip(losses, batches, strict=True)) / len(rows)
