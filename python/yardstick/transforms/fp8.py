"""torchao's fp8 training, with one dynamic scale for each tensor. The weights stay as they are stored."""

from torch import Tensor, nn
from torchao.float8 import Float8LinearConfig, convert_to_float8_training
from torchao.float8.float8_linear import Float8Linear

from yardstick.transforms.checkpointing import blocks_of


class TrainedInFp8(Float8Linear):
    """It is scored as its saved weights would be used: as a plain layer."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) if self.training else nn.Linear.forward(self, input)


def _suits(layer: nn.Module, name: str) -> bool:
    return type(layer) is nn.Linear and "lora_" not in name and not any(n % 16 for n in layer.weight.shape)


def multiply_in_fp8(model: nn.Module) -> None:
    """In the blocks' linear layers, so not in the head."""
    config = Float8LinearConfig(pad_inner_dim=True)  # a batch may hold any number of tokens
    for block in blocks_of(model):
        if type(block) is not nn.Linear:  # which could not be replaced in place
            convert_to_float8_training(block, module_filter_fn=_suits, config=config)
    for layer in model.modules():
        if type(layer) is Float8Linear:
            layer.__class__ = TrainedInFp8
