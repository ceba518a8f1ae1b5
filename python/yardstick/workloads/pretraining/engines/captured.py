"""Engines whose forward and backward pass is one CUDA graph.

The optimizer stays outside it: most take their rate and step count from the host, which a graph would freeze.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from yardstick.plan import Recipe
from yardstick.workloads.pretraining.engines.gpt_pass import GptPass
from yardstick.workloads.pretraining.engines.plain import PlainEngine, next_token_loss
from yardstick.workloads.pretraining.engines.precision import training_precision
from yardstick.workloads.pretraining.kernels.clip import clip_flat
from yardstick.workloads.pretraining.kernels.mlp import TILE_ROWS
from yardstick.workloads.pretraining.models.gpt import Gpt


class Graph:
    """`work` maps a batch to its loss, and overwrites the gradients in place."""

    def __init__(self, work: Callable[[Tensor], Tensor], recipe: Recipe) -> None:
        self.tokens = torch.zeros(recipe.batch, recipe.context + 1, dtype=torch.int64, device="cuda")
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):  # compiling and allocating workspaces must be over before the capture
                work(self.tokens)
        self.graph = torch.cuda.CUDAGraph()
        torch.cuda.reset_peak_memory_stats()
        with torch.cuda.graph(self.graph, stream=stream):
            self.loss = work(self.tokens)
        self.working_bytes = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()

    def accumulate(self, batches: Tensor, gradients: list[Tensor]) -> Tensor:
        losses: list[Tensor] = []
        earlier: list[Tensor] = []
        for index, batch in enumerate(batches):
            self.tokens.copy_(batch)
            self.graph.replay()
            losses.append(self.loss.clone())
            if earlier:
                torch._foreach_add_(gradients, earlier)
            if index + 1 < len(batches):
                earlier = [gradient.clone() for gradient in gradients]
        return torch.stack(losses).mean() if len(losses) > 1 else losses[0]


class KernelEngine(PlainEngine):
    """For our GPT-2."""

    name = "kernels"

    def __init__(self, model: Gpt, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        self.gpt = GptPass(model, recipe.batch * recipe.context, recipe.deterministic)
        self.graph = Graph(lambda tokens: self.gpt.loss_and_gradients(tokens, 1 / recipe.accumulate), recipe)
        self.graph_bytes = self.graph.working_bytes

    def gradients(self, tokens: Tensor) -> Tensor:
        self.gpt.flat.refresh_operands()
        loss = self.graph.accumulate(tokens, [self.gpt.flat.gradients])
        if self.recipe.clip:
            clip_flat(self.gpt.flat.gradients, self.recipe.clip)
        return loss

    def held_out_losses(self, batches: tuple[Tensor, ...]) -> list[Tensor]:
        self.gpt.flat.refresh_operands()
        return [self.gpt.held_out_loss(batch) for batch in batches]


def kernel_engine(model: nn.Module, recipe: Recipe) -> KernelEngine | None:
    """None for a model or a context that the kernels do not cover."""
    return KernelEngine(model, recipe) if type(model) is Gpt and recipe.context % TILE_ROWS == 0 else None


class CompiledEngine(PlainEngine):
    """For any model that `torch.compile` takes whole."""

    name = "compiled"

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        options = {"deterministic": True} if recipe.deterministic else {}
        compiled = torch.compile(next_token_loss, fullgraph=True, dynamic=False, options=dict(options))

        def work(tokens: Tensor) -> Tensor:
            model.zero_grad()
            with training_precision(model):
                loss = compiled(model, tokens)
            (loss / recipe.accumulate).backward()
            return loss.detach()

        self.graph = Graph(work, recipe)
        self.graph_bytes = self.graph.working_bytes

    def gradients(self, tokens: Tensor) -> Tensor:
        loss = self.graph.accumulate(tokens, [p.grad for p in self.model.parameters() if p.grad is not None])
        self.clip()
        return loss
