"""Low-rank adapters, by peft."""

from typing import Any

from torch import nn

from yardstick.errors import InputError
from yardstick.plan import Lora


def _routed_experts(model: nn.Module) -> list[str]:
    """transformers stacks their matrices in 3-D parameters, which belong to no linear layer."""
    stacks = (name for name, p in model.named_parameters() if p.dim() == 3 and ".experts." in name)
    return sorted({name[name.index(".experts.") + 1 :] for name in stacks})


def add_lora(model: Any, lora: Lora, name: str) -> Any:
    """The adapters are fp32, and all else is frozen."""
    import peft

    layers = [path for path, module in model.named_modules() if hasattr(module, "weight")]
    experts = _routed_experts(model)
    for target in lora.targets or ():
        if target not in experts and not any(f".{path}".endswith(f".{target}") for path in layers):
            known = ", ".join(sorted({path.rpartition(".")[2] for path in layers}) + experts)
            raise InputError(f'lora.targets: {name} has no layer "{target}". Choose from {known}.')
    stacks = [each for each in experts if each in (lora.targets or experts)]
    if stacks and lora.dropout:
        raise InputError(f'Adapters on the experts of {name} take no dropout. Remove it, or give "targets".')
    linear = [each for each in lora.targets if each not in stacks] if lora.targets else "all-linear"
    targets = {"target_modules": linear, "target_parameters": stacks or None}
    config = peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, lora_dropout=lora.dropout, **targets)
    try:
        return peft.get_peft_model(model, config).get_base_model()
    except ValueError as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f'LoRA does not fit {name} ({cause}). Change "lora".') from error
