"""Muon, with the arithmetic of `torch.optim.Muon` and one Newton-Schulz iteration for each shape."""

from collections import defaultdict
from collections.abc import Iterable
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from yardstick.info import has_bf16
from yardstick.plan import Json

ITERATIONS = 5
A, B, C = 3.4445, -4.7750, 2.0315  # of the quintic, from https://kellerjordan.github.io/posts/muon/
SMALLEST_NORM = 1e-7


def hidden_matrices(model: nn.Module) -> list[Tensor]:
    """The submodules' trained matrices, without embeddings and the last layer as wide as the vocabulary.

    A mixture of experts stacks its matrices in 3-D parameters, and its biases in 2-D ones.
    """
    embeddings = [module for module in model.modules() if isinstance(module, nn.Embedding)]
    vocab = max((embedding.num_embeddings for embedding in embeddings), default=None)
    heads = [m for m in model.modules() if isinstance(m, nn.Linear) and m.out_features == vocab]
    others = [model, *embeddings, *heads[-1:], *(m for m in model.modules() if isinstance(m, nn.Conv1d))]
    outer = {p for module in others for p in module.parameters(recurse=False)}
    outer |= {p for name, p in model.named_parameters() if name.endswith("bias")}
    return [p for p in model.parameters() if p.dim() in (2, 3) and p.requires_grad and p not in outer]


def orthogonalize(updates: Tensor) -> Tensor:
    """For bf16 (matrices, rows, columns). Without bf16 hardware, each product is made in fp32 and rounded."""
    dtype = torch.bfloat16 if has_bf16(updates.device) else torch.float32

    def product(base: Tensor, left: Tensor, right: Tensor, beta: float, alpha: float = 1.0) -> Tensor:
        return torch.baddbmm(*(x.to(dtype) for x in (base, left, right)), beta=beta, alpha=alpha).bfloat16()

    tall = updates.shape[1] > updates.shape[2]
    x = updates.mT if tall else updates
    x = x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp(min=SMALLEST_NORM)
    for _ in range(ITERATIONS):
        gram = product(x.new_zeros(()), x, x.mT, beta=0.0)
        x = product(x, product(gram, gram, gram, B, C), x, A)
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    """With Nesterov momentum. Updates are scaled to AdamW's size, so that its learning rate carries over."""

    def __init__(
        self, params: Iterable[Tensor], lr: float, weight_decay: float, momentum: float = 0.95
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})
        self.fused = has_bf16(self.param_groups[0]["params"][0].device) and find_spec("triton") is not None

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    if not self.state[parameter]:
                        self.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
                    # A stack of experts is a batch already.
                    by_shape[parameter.shape if parameter.dim() == 2 else id(parameter)].append(parameter)
            for parameters in by_shape.values():
                self._step_shape(parameters, group)

    def _step_shape(self, parameters: list[Tensor], group: Json) -> None:
        shape, momentum = parameters[0].shape, group["momentum"]
        decay, step_size = 1 - group["lr"] * group["weight_decay"], group["lr"] * 0.2 * max(shape[-2:]) ** 0.5
        averages = [self.state[parameter]["momentum_buffer"] for parameter in parameters]
        if self.fused and len(shape) == 2:
            from yardstick.optim import muon_kernels

            if all(map(muon_kernels.takes, parameters)):
                return muon_kernels.step(parameters, averages, momentum, decay, step_size)
        updates = parameters[0].new_empty(len(parameters), *shape, dtype=torch.bfloat16)
        for parameter, average, update in zip(parameters, averages, updates, strict=True):
            assert parameter.grad is not None
            average.lerp_(parameter.grad, 1 - momentum)
            update.copy_(parameter.grad.lerp(average, momentum))
        updates = orthogonalize(updates.flatten(0, -3)).reshape(updates.shape)
        for parameter, update in zip(parameters, updates, strict=True):
            parameter.mul_(decay).add_(update, alpha=-step_size)
