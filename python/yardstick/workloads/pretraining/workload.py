"""Next-token prediction on token shards."""

import traceback
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from yardstick.info import has_bf16
from yardstick.plan import Json, Plan, Pretrained, Run
from yardstick.train.engine import Engine
from yardstick.train.workload import Batches, Workload
from yardstick.workloads.pretraining.batches import draw_batches, validation_rows
from yardstick.workloads.pretraining.engines.plain import PlainEngine
from yardstick.workloads.pretraining.models.build import build_model
from yardstick.workloads.pretraining.shards import Tokens, open_shard


@dataclass(frozen=True)
class Pretraining(Workload):
    train: list[Tokens]
    val: Tokens
    vocab: int

    @classmethod
    def open(cls, plan: Plan, task: Json) -> Self:
        corpus = plan.required_corpus(task)
        *train, val = (open_shard(shard.path) for shard in (*corpus.train, corpus.val))
        return cls(train, val, corpus.vocab)

    def build_model(self, run: Run) -> nn.Module:
        assert not isinstance(run.model, Pretrained)
        return build_model(run.model, self.vocab, run.recipe.context, run.init_seed)

    def build_engine(self, model: nn.Module, run: Run, eager_because: str | None) -> tuple[Engine, list[str]]:
        """The fastest that is right for the model and its optimizer."""
        recipe, plain = run.recipe, PlainEngine(model, run.recipe)
        if not has_bf16(plain.device):
            where = "On a CPU" if plain.device.type == "cpu" else "This GPU has no bf16, so"
            return plain, [f"{where} weights are stored as each arm says, and multiplied in fp32."]
        if not recipe.compile:
            return plain, []
        if eager_because:
            return plain, [f"Fell back to eager mode: {eager_because}."]
        notes: list[str] = []
        is_changed = run.transform or recipe.activation_checkpointing or recipe.precision in ("fp32", "fp8")
        for name in ("CompiledEngine",) if is_changed else ("kernel_engine", "CompiledEngine"):
            try:
                from yardstick.workloads.pretraining.engines import captured  # Triton may be absent

                if engine := getattr(captured, name)(model, recipe):
                    return engine, notes
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                traceback.print_exc()
                reason = traceback.format_exception_only(error)[0].splitlines()[0]
                notes = [f"Fell back to the slower compiled engine: the Triton kernels failed ({reason})."]
        return plain, [f"Fell back to eager mode: the model could not be compiled and captured ({reason})."]

    def batches(self, run: Run, start: int) -> Batches:
        return draw_batches(self.train, run.recipe, run.data_seed, start)

    def validation_rows(self, run: Run) -> Tensor:
        return validation_rows(self.val, run.recipe, run.validation)
