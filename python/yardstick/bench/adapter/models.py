"""Our GPT-2 under the names that the baseline script imports from its `models.py`."""

from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from yardstick.optim.build import parameter_groups
from yardstick.workloads.pretraining.models import gpt
from yardstick.workloads.pretraining.models.build import initial_distribution


@dataclass
class Size:
    config: gpt.GptConfig
    ctx: int = 1024


SIZES = {name: Size(config) for name, config in gpt.SIZES.items()}
param_groups = partial(parameter_groups, weight_decay=0.1)


class GPT(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.body = gpt.Gpt(replace(size.config, positions=size.ctx))
        for name, parameter in self.body.named_parameters():
            nn.init.normal_(parameter, *initial_distribution(name, size.config.layers))

    def forward(self, inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.body(inputs)
        return logits, F.cross_entropy(logits.flatten(0, 1), targets.flatten())
