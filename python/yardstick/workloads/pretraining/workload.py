"""Next-token prediction on token shards."""

from dataclasses import dataclass

from torch import Tensor, nn

from yardstick.plan import Json, Pretrained, Run
from yardstick.train.engine import Engine
from yardstick.workloads.pretraining.batches import Batches, validation_rows
from yardstick.workloads.pretraining.engines.choose import choose_engine
from yardstick.workloads.pretraining.models.build import build_model
from yardstick.workloads.pretraining.shards import Tokens


@dataclass(frozen=True)
class Pretraining:
    train: list[Tokens]
    val: Tokens
    vocab: int

    def build_model(self, run: Run) -> nn.Module:
        assert not isinstance(run.model, Pretrained)
        return build_model(run.model, self.vocab, run.recipe.context, run.init_seed)

    def build_engine(self, model: nn.Module, run: Run, eager_because: str | None) -> tuple[Engine, list[str]]:
        return choose_engine(model, run.recipe, eager_because)

    def batches(self, run: Run, start: int) -> Batches:
        return Batches(self.train, run.recipe, run.data_seed, start)

    def validation_rows(self, run: Run) -> Tensor:
        return validation_rows(self.val, run.recipe, run.validation)

    def describe(self, run: Run) -> Json:
        return {}
