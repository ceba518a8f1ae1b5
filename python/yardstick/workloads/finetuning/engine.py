"""The loss on the answers. A batch is (rows, 2, length): tokens and labels, padded on the right."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from yardstick.plan import Recipe
from yardstick.train.engine import Engine, Forward
from yardstick.train.precision import MultiplyInFp32, training_precision
from yardstick.workloads.finetuning.examples import IGNORED


def row_lengths(batch: Tensor) -> Tensor:
    """Each row ends with a target."""
    return ((batch[..., 1, :] != IGNORED) * torch.arange(1, batch.shape[-1] + 1)).amax(-1)


# All but cuDNN's attention, which torch prefers on an H100, and which plans anew for each length of batch.
ANY_LENGTH = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class AnswerEngine(Engine):
    """Looks at each batch on the CPU, so that the shapes of a pass are known without waiting for the GPU."""

    modules = ("transformers", "peft")
    widens_at_once = False

    def __init__(self, model: Any, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        self.device = next(model.parameters()).device
        self.head: nn.Module | None = model.get_output_embeddings()
        if recipe.activation_checkpointing:
            # Autograd restores autocast for the second pass, but not the CPU's way of multiplying bf16.
            again = {"context_fn": lambda: (nullcontext(), MultiplyInFp32())}
            is_widened = isinstance(training_precision(model), MultiplyInFp32)
            model.gradient_checkpointing_enable({"use_reentrant": False, **(again if is_widened else {})})

    def count(self, batch: Tensor) -> int:
        return int((batch[:, 1] != IGNORED).sum())

    def unfilled(self, batches: Tensor) -> int:
        return int((self.recipe.context - row_lengths(batches)).sum())

    def loss_sum(self, forward: Forward, batch: Tensor) -> Tensor:
        """A causal model needs no mask for padding on the right, and the head runs on the answers alone."""
        length = int(row_lengths(batch).max())
        labels = batch[:, 1, 1:length].flatten()
        places = (labels != IGNORED).nonzero().flatten()
        tokens, labels, places = (
            tensor.to(self.device, non_blocking=True)
            for tensor in (batch[:, 0, : length - 1].contiguous(), labels[places], places)
        )

        def on_answers(values: Tensor) -> Tensor:
            is_whole = values.shape[:2] == tokens.shape
            return values.flatten(0, 1).index_select(0, places)[None] if is_whole else values

        hook = self.head and self.head.register_forward_pre_hook(lambda _, x: (on_answers(x[0]), *x[1:]))
        with hook or nullcontext():
            logits = forward(input_ids=tokens, use_cache=False).logits
        if logits.shape[:2] != (1, len(labels)):  # a model that does not call its head as a module
            logits = on_answers(logits)
        return F.cross_entropy(logits.flatten(0, 1).float(), labels, reduction="sum")

    def gradients(self, batches: Tensor) -> Tensor:
        with sdpa_kernel(ANY_LENGTH):
            return super().gradients(batches.cpu())

    @torch.no_grad()
    def clip(self) -> None:
        """In a few kernels for all tensors, and with no fp32 copy of any."""
        if self.recipe.clip and (gradients := self.held_gradients()):
            factor = self.clip_factor(torch._foreach_norm(gradients, 2, dtype=torch.float32))
            torch._foreach_mul_(gradients, factor)

    def evaluate(self, rows: Tensor) -> float:
        self.model.zero_grad()  # so that an evaluation holds no more than a step
        with sdpa_kernel(ANY_LENGTH):
            return super().evaluate(rows.cpu())
