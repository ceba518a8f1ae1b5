"""QLoRA's frozen weights: bitsandbytes' NF4 with double quantisation, as `BitsAndBytesConfig` gives them."""

from typing import Any

import bitsandbytes
import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D


class FourBitLinear(nn.Module):
    """It is quantised when it is moved to a device, even to the CPU.

    Unlike `Linear4bit` it follows autocast, loads its own state, and is not repacked by a CPU's evaluation.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        weight = layer.weight.data.T if isinstance(layer, Conv1D) else layer.weight.data
        self.weight, self.bias = bitsandbytes.nn.Params4bit(weight, quant_type="nf4"), layer.bias

    def forward(self, values: Tensor) -> Tensor:
        dtype = torch.bfloat16 if torch.is_autocast_enabled() else torch.float32
        bias = None if self.bias is None else self.bias.to(dtype)
        return bitsandbytes.matmul_4bit(values.to(dtype), self.weight, self.weight.quant_state, bias=bias)


def store_in_four_bits(model: Any) -> list[nn.Module]:
    """Every frozen linear layer but the head."""
    head = model.get_output_embeddings()
    kept = set(head.modules()) if head else set()
    for name, layer in list(model.named_modules()):
        if type(layer) in (nn.Linear, Conv1D) and not layer.weight.requires_grad and layer not in kept:
            model.set_submodule(name, FourBitLinear(layer))
    return [layer for layer in model.modules() if isinstance(layer, FourBitLinear)]
