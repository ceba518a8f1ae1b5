"""Engines whose forward and backward pass is one CUDA graph.

The optimizer stays outside it: a graph would freeze the learning rate and step count that most pass by value.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from yardstick.kernels.clip import clip_flat
from yardstick.kernels.precompile import precompile
from yardstick.kernels.tiles import TILE_ROWS
from yardstick.plan import Recipe
from yardstick.randomness import compile_options
from yardstick.train.eager import count_hooks
from yardstick.train.precision import training_precision
from yardstick.workloads.pretraining.engines.decoder_pass import DecoderPass
from yardstick.workloads.pretraining.engines.plain import PlainEngine, next_token_loss
from yardstick.workloads.pretraining.models.gpt import Gpt
from yardstick.workloads.pretraining.models.llama import Llama

EVALUATION_BATCHES = 3  # joined in one pass, which takes less memory than one batch's logits would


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
    """For our GPT-2 and Llama."""

    name = "kernels"
    numerics = 3

    def __init__(self, model: Gpt | Llama, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        self.decoder = DecoderPass(model, recipe.batch * recipe.context, recipe.deterministic)
        work = partial(self.decoder.loss_and_gradients, weight=1 / recipe.accumulate)
        tokens = torch.zeros(recipe.batch, recipe.context + 1, dtype=torch.int64, device="cuda")
        precompile(lambda: (work(tokens), self.validation_losses((tokens,) * EVALUATION_BATCHES)))
        self.graph = Graph(work, recipe)
        self.graph_bytes = self.graph.working_bytes

    def gradients(self, tokens: Tensor) -> Tensor:
        self.decoder.flat.refresh_operands()
        loss = self.graph.accumulate(tokens, [self.decoder.flat.gradients])
        if self.recipe.clip:
            clip_flat(self.decoder.flat.gradients, self.recipe.clip)
        return loss

    def validation_losses(self, batches: tuple[Tensor, ...]) -> list[Tensor]:
        self.decoder.flat.refresh_operands()
        joined = torch.cat(batches).split(EVALUATION_BATCHES * self.recipe.batch)
        losses = torch.cat([self.decoder.validation_losses(rows) for rows in joined])
        return [part.mean() for part in losses.split([len(batch) for batch in batches])]


def kernel_engine(model: nn.Module, recipe: Recipe) -> KernelEngine | None:
    """None for a model or a context that the kernels do not cover. They never call the model's layers."""
    if not (type(model) is Gpt or type(model) is Llama) or recipe.context % TILE_ROWS:
        return None
    with torch.device("meta"):
        stock = type(model)(model.config)  # type: ignore[arg-type]
    return KernelEngine(model, recipe) if _layers(model) == _layers(stock) else None


def _layers(model: nn.Module) -> list[object]:
    modules = [(type(m), m.extra_repr(), count_hooks(m), "forward" in vars(m)) for m in model.modules()]
    return [*modules, *(p.requires_grad for p in model.parameters())]


def _separate_gradients(model: nn.Module) -> None:
    """Compiled code gives parameters with equal gradients one tensor, which would be clipped twice."""
    seen = set()
    for p in model.parameters():
        if p.grad is not None:
            p.grad = p.grad.clone() if p.grad.data_ptr() in seen else p.grad
            seen.add(p.grad.data_ptr())


class CompiledEngine(PlainEngine):
    """For any model that `torch.compile` takes whole."""

    name = "compiled"
    numerics = 2

    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        super().__init__(model, recipe)
        options = compile_options(recipe.deterministic)
        compiled = torch.compile(next_token_loss, fullgraph=True, dynamic=False, options=options)

        def work(tokens: Tensor) -> Tensor:
            model.zero_grad()
            with training_precision(model):
                loss = compiled(model, tokens)
            (loss / recipe.accumulate).backward()
            _separate_gradients(model)
            return loss.detach()

        self.graph = Graph(work, recipe)
        self.graph_bytes = self.graph.working_bytes

    def gradients(self, tokens: Tensor) -> Tensor:
        loss = self.graph.accumulate(tokens, [p.grad for p in self.model.parameters() if p.grad is not None])
        self.clip()
        return loss
