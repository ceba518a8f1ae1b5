"""The memory of an optimizer: its state, and what a step needs beside that."""

from functools import cache

import torch
from torch import Tensor, nn

from yardstick.fit.tracer import Tracer, timeline
from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.optim.build import build_optimizer, parameter_groups
from yardstick.optim.nested import switch_mode
from yardstick.plan import OptimizerSpec, Recipe

RECIPE = Recipe(steps=1, batch=1, context=1, lr=1e-4, warmup=0)

# AdamW in kernels that only run on a GPU: bits a value, and values that share one fp32 scale.
BLOCKWISE = {
    "bitsandbytes.optim.AdamW8bit": (8, 256),
    "torchao.optim.AdamW8bit": (8, 256),
    "torchao_4bit": (4, 128),
}
FEWEST_QUANTISED = 4096  # both packages keep a smaller tensor's states in fp32


def _blockwise_bytes(parameter: Tensor, name: str) -> int:
    (bits, block), count = BLOCKWISE[name], parameter.numel()
    if count < FEWEST_QUANTISED or ("torchao" in name and count % block):
        return 2 * 4 * count
    return 2 * (count * bits // 8 + 4 * -(-count // block))


def optimizer_bytes(model: nn.Module, spec: OptimizerSpec) -> tuple[int, int]:
    """Of the state, and of a step's temporaries at their peak."""
    trained = [p for p in model.parameters() if p.requires_grad]
    if (name := spec.path or spec.name) in BLOCKWISE:
        return sum(_blockwise_bytes(parameter, name) for parameter in trained), 0
    if spec.kind == "flash" or spec.algorithm == "lion":
        return _flash_bytes(model, spec), 0
    for parameter in trained:
        parameter.grad = torch.empty_like(parameter)
    with Tracer() as tracer:
        optimizer = build_optimizer(model, spec, RECIPE).optimizer
        switch_mode(optimizer, "train")
        for _ in range(2):  # SOAP's first step only sets its preconditioner up
            optimizer.step()
    state = tracer.held()
    model.zero_grad()
    return state, max(0, int(timeline(tracer.sizes, tracer.lifetimes()).max(initial=0)) - state)


def _flash_bytes(model: nn.Module, spec: OptimizerSpec) -> int:
    """The library's states are as large as the portable optimizer's, and both kernels work in place."""
    optimizer = PortableOptimizer(parameter_groups(model, 0), spec, RECIPE.lr, RECIPE.betas)
    group = optimizer.param_groups[0]

    @cache
    def of_tensor(size: int, dtype: torch.dtype) -> int:
        parameter = torch.empty(size, dtype=dtype, device="meta")
        with Tracer() as tracer:
            optimizer._state_of(parameter, group)
        return tracer.held()

    return sum(of_tensor(p.numel(), p.dtype) for p in model.parameters() if p.requires_grad)
