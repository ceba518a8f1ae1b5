"""The loss on the answers. A batch is (rows, 2, length): tokens and labels, padded on the right."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import sdpa_kernel

from yardstick.train.engine import ANY_LENGTH, Engine, Forward
from yardstick.workloads.finetuning.examples import IGNORED


def row_lengths(batch: Tensor) -> Tensor:
    """Each row ends with a target."""
    return ((batch[..., 1, :] != IGNORED) * torch.arange(1, batch.shape[-1] + 1)).amax(-1)


def logits_at(model: Any, forward: Forward, tokens: Tensor, places: Tensor, **inputs: Any) -> Tensor:
    """For these places among all the tokens. The head runs on them alone."""

    def chosen(values: Tensor) -> Tensor:
        is_whole = values.shape[:2] == tokens.shape
        return values.flatten(0, 1).index_select(0, places)[None] if is_whole else values

    head = model.get_output_embeddings()
    hook = head and head.register_forward_pre_hook(lambda _, x: (chosen(x[0]), *x[1:]))
    with hook or nullcontext():
        logits = forward(input_ids=tokens, use_cache=False, **inputs).logits
    if logits.shape[:2] != (1, len(places)):  # a model that does not call its head as a module
        logits = chosen(logits)
    return logits.flatten(0, 1)


class AnswerEngine(Engine):
    """Looks at each batch on the CPU, so that the shapes of a pass are known without waiting for the GPU."""

    modules = ("transformers", "peft")
    takes_cpu_batches, widens_at_once = True, False

    def count(self, batch: Tensor) -> int:
        return int((batch[:, 1] != IGNORED).sum())

    def unfilled(self, batches: Tensor) -> int:
        return int((self.recipe.context - row_lengths(batches)).sum())

    def loss_sum(self, forward: Forward, batch: Tensor) -> Tensor:
        """A causal model needs no mask for padding on the right."""
        length = int(row_lengths(batch).max())
        labels = batch[:, 1, 1:length].flatten()
        places = (labels != IGNORED).nonzero().flatten()
        on_cpu = batch[:, 0, : length - 1].contiguous(), labels[places], places
        tokens, labels, places = (tensor.to(self.device, non_blocking=True) for tensor in on_cpu)
        return self.cross_entropy(logits_at(self.model, forward, tokens, places), labels)

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits.float(), labels, reduction="sum")

    def gradients(self, batches: Tensor) -> Tensor:
        with sdpa_kernel(ANY_LENGTH):
            return super().gradients(batches)

    @torch.no_grad()
    def clip(self) -> None:
        """In a few kernels for all tensors, and with no fp32 copy of any."""
        if self.recipe.clip and (gradients := self.held_gradients()):
            factor = self.clip_factor(torch._foreach_norm(gradients, 2, dtype=torch.float32))
            torch._foreach_mul_(gradients, factor)

    def release_gradients(self) -> None:
        """So that an evaluation holds no more than a step."""
        self.model.zero_grad()

    def evaluate(self, rows: Tensor) -> float:
        self.release_gradients()
        with sdpa_kernel(ANY_LENGTH):
            return super().evaluate(rows.cpu())
