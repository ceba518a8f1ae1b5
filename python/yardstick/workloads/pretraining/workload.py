"""Next-token prediction on token shards."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor, nn

from yardstick.plan import Json, Plan, Pretrained, Run
from yardstick.train.engine import Engine
from yardstick.train.workload import Workload
from yardstick.workloads.pretraining.batches import Batches, validation_rows
from yardstick.workloads.pretraining.engines.choose import choose_engine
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
        return cls(
            [open_shard(each.path) for each in corpus.train], open_shard(corpus.val.path), corpus.vocab
        )

    def build_model(self, run: Run) -> nn.Module:
        assert not isinstance(run.model, Pretrained)
        return build_model(run.model, self.vocab, run.recipe.context, run.init_seed)

    def build_engine(self, model: nn.Module, run: Run, eager_because: str | None) -> tuple[Engine, list[str]]:
        return choose_engine(model, run, eager_because)

    def batches(self, run: Run, start: int) -> Batches:
        return Batches(self.train, run.recipe, run.data_seed, start)

    def validation_rows(self, run: Run) -> Tensor:
        return validation_rows(self.val, run.recipe, run.validation)
