"""An arm's transforms, in their order."""

from torch import nn

from yardstick.plan import Probe, Run
from yardstick.transforms.checkpointing import recompute_blocks
from yardstick.transforms.effect import Effect
from yardstick.transforms.own import apply_own


def apply_transforms(model: nn.Module, arm: Run | Probe) -> tuple[nn.Module, list[Effect]]:
    """Before the model goes to its device. Adapters are there already, as they are initial weights."""
    effects, lora, precision = [], getattr(arm.model, "lora", None), arm.recipe.precision
    if lora:
        effects.append(Effect("lora", [each for each in model.modules() if hasattr(each, "lora_A")]))
    if arm.transform:
        model, changed = apply_own(model, arm.transform)
        effects.append(Effect(arm.transform.label, changed))
    if precision:
        package = "torchao" if precision == "fp8" else None
        effects.append(Effect("precision", products=precision, package=package))
    if precision == "fp32":
        vars(model)["multiplies_in_fp32"] = True
    if lora and lora.bits:
        from yardstick.transforms.four_bits import store_in_four_bits

        effects.append(Effect("lora.bits", store_in_four_bits(model), package="bitsandbytes"))
    if precision == "fp8":
        from yardstick.transforms.fp8 import multiply_in_fp8

        multiply_in_fp8(model)
    if arm.recipe.activation_checkpointing:
        effects.append(Effect("activationCheckpointing", recompute_blocks(model)))
    return model, effects
