"""Fine-tuning with no padding and few launches: packed rows, compiled blocks and a CUDA graph per shape.

The model is changed only while the graphs are made. Evaluations, and all else, see the plain one.
"""

import pickle
import traceback
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import sdpa_kernel
from torch.utils._pytree import tree_leaves

from yardstick.errors import describe_failure
from yardstick.plan import Recipe, Run
from yardstick.randomness import compile_options, random_state
from yardstick.train.eager import count_hooks
from yardstick.train.engine import ANY_LENGTH
from yardstick.train.precision import is_mixed, training_precision
from yardstick.transforms.checkpointing import Recomputed, blocks_of, stacked
from yardstick.transforms.effect import buffers_kept
from yardstick.transforms.own import snapshot
from yardstick.workloads.finetuning.engine import AnswerEngine
from yardstick.workloads.finetuning.examples import IGNORED
from yardstick.workloads.finetuning.packing import (
    Shape,
    Unsuited,
    check_packing,
    choose_shapes,
    packed_attention,
    packed_logits,
    size_of,
)

SAMPLED_BATCHES = 256  # for the shapes; a batch that is larger than them all takes two passes
PIECE = 1024  # targets whose logits an evaluation widens at once


def summed_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy with no gather, whose gradient would be a slow scatter under determinism."""
    logits, is_label = logits.float(), torch.arange(logits.shape[1], device=logits.device) == labels[:, None]
    return (logits.logsumexp(1) - logits.where(is_label, 0).sum(1)).where(labels != IGNORED, 0).sum()


def compile_for_any_length(
    function: Callable[..., Any], axis: int, deterministic: bool
) -> Callable[..., Any]:
    """Only the tokens' axis is left open."""
    options = compile_options(deterministic) | {"emulate_precision_casts": True}
    compiled = torch.compile(function, fullgraph=True, options=options)

    def call(*args: Any, **kwargs: Any) -> Any:
        for value in tree_leaves((args, kwargs)):
            if isinstance(value, Tensor) and value.dim() > axis:
                torch._dynamo.maybe_mark_dynamic(value, axis)
        return compiled(*args, **kwargs)

    return call


class PackedEngine(AnswerEngine):
    """Its passes add to gradients that stay in place. Until `capture` they run eagerly, on any device."""

    model: Any

    def __init__(self, model: Any, recipe: Recipe, shapes: list[Shape], example: Tensor) -> None:
        """`example` is a batch that fits every shape."""
        super().__init__(model, recipe)
        self.inputs = {shape: shape.pack(example).to(self.device) for shape in shapes}
        self.example, self.loss = example, torch.zeros((), device=self.device)
        self.targets = torch.full_like(self.loss, self.count(example))
        self.summed_loss: Callable[[Tensor, Tensor], Tensor] = summed_loss
        self.graphs: dict[Shape, torch.cuda.CUDAGraph] = {}

    def gradients(self, batches: Tensor) -> Tensor:
        torch._foreach_zero_([self.loss, *self.held_gradients()])
        self.targets.fill_(sum(map(self.count, batches)))
        for batch in batches:
            self._add(batch)
        self.clip()
        return self.loss.clone()

    def release_gradients(self) -> None:
        """The graphs write to them."""

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        """In pieces, as an evaluation comes on top of the graphs' memory. `nll_loss` keeps the bits."""
        pieces = zip(logits.split(PIECE), labels.split(PIECE), strict=True)
        losses = torch.cat([F.cross_entropy(part.float(), own, reduction="none") for part, own in pieces])
        return F.nll_loss(-losses[:, None], torch.zeros_like(labels), reduction="sum")

    def _add(self, batch: Tensor) -> None:
        size = size_of(batch)
        if (shape := next((each for each in self.inputs if each.holds(size)), None)) is None:
            for half in batch.tensor_split(2):
                self._add(half)
            return
        packed = shape.pack(batch)
        self.inputs[shape].copy_(packed.pin_memory() if self.graphs else packed, non_blocking=True)
        self._pass(shape)

    def _pass(self, shape: Shape) -> None:
        if shape in self.graphs:
            return self.graphs[shape].replay()
        with packed_attention(self.model):
            with training_precision(self.model):
                loss = self.summed_loss(*packed_logits(self.model, shape, self.inputs[shape])) / self.targets
            loss.backward()
        self.loss += loss.detach()

    def capture(self, compiles: bool) -> None:
        """One compilation serves all shapes. The graphs must give the gradients of an eager pass."""
        self.name, shapes = "packed" if compiles else "captured", sorted(self.inputs, reverse=True)
        # This also makes each `.grad`. Compiled code would give two biases with equal gradients one tensor.
        expected, limits = self._eager_gradients()
        blocks: list[Any] = blocks_of(self.model) if compiles else []
        # Checkpointing stays outside the compiled code, where torch 2.11 fails to partition it.
        blocks = [each.forward if isinstance(each.forward, Recomputed) else each for each in blocks]
        compiled = [compile_for_any_length(each.forward, 1, self.recipe.deterministic) for each in blocks]
        self.summed_loss = compile_for_any_length(summed_loss, 0, self.recipe.deterministic)
        torch.cuda.synchronize()
        with stacked(
            *(patch.object(block, "forward", each) for block, each in zip(blocks, compiled, strict=True)),
            # Sums are laid out for the first shape, so kernels cached for other shapes would round otherwise.
            torch.compiler.config.patch(cache_key_tag=repr(shapes)),  # type: ignore[attr-defined]
            torch.cuda.stream(torch.cuda.Stream()),
        ):
            for shape in shapes:
                self._pass(shape)
            self._rehearse(shapes[-1])
            self._record(shapes)
        if ((self._sample_gradients(partial(self._pass, shapes[-1])) - expected).norm(dim=1) > limits).any():
            raise RuntimeError("its gradients changed by more than rounding")

    def _sample_gradients(self, run_pass: Callable[[], None]) -> Tensor:
        """A row of evenly spaced values for each tensor."""
        self.model.zero_grad(set_to_none=False)
        run_pass()
        places = torch.arange(4096, device=self.device)
        return torch.stack([g.flatten()[places * g.numel() // 4096].float() for g in self.held_gradients()])

    def _eager_pass(self) -> None:
        """On the example alone: with a shape's filler, it could take twice the memory of the graphs."""
        with sdpa_kernel(ANY_LENGTH):
            self._training_loss(self.example).backward()

    def _eager_gradients(self) -> tuple[Tensor, Tensor]:
        """And how far each may move: four times as far as a rounding error in the embeddings moves it."""
        expected, embeddings = self._sample_gradients(self._eager_pass), self.model.get_input_embeddings()
        with embeddings.register_forward_hook(lambda _, __, out: out * (1 + torch.randn_like(out) / 256)):
            moved = (self._sample_gradients(self._eager_pass) - expected).norm(dim=1)
        return expected, 4 * moved + expected.norm(dim=1) / 100

    def _rehearse(self, shape: Shape) -> None:
        """A replay runs no Python, so a pass may not wait for the GPU, keep count or draw on the CPU."""

        def python_state() -> object:
            state = random_state(torch.device("cpu"))
            return snapshot(self.model), pickle.dumps(state | {"cpu": state["cpu"].numpy()})

        before = python_state()
        with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
        try:
            self._pass(shape)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        if python_state() != before:
            raise Unsuited("a pass changes its state on the CPU, which a CUDA graph would not")

    def _record(self, shapes: list[Shape]) -> None:
        """The largest first, as the others reuse its memory."""
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        pool = torch.cuda.graph_pool_handle()
        for shape in shapes:
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin(pool)
            try:
                self._pass(shape)
            finally:
                graph.capture_end()
            self.graphs[shape] = graph
        torch.cuda.synchronize()
        self.graph_bytes = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()


def choose_engine(
    model: Any, run: Run, eager_because: str | None, sample: Iterable[Tensor], longest: Tensor
) -> tuple[AnswerEngine, list[str]]:
    """`sample` has batches like the run's, the same for every seed. `longest` is a batch of that row."""
    recipe, notes = run.recipe, list[str]()
    if not is_mixed(model):
        eager_because = "packed attention needs bf16"
    if run.transform and any(map(count_hooks, (*model.modules(), *model.parameters()))):
        eager_because = "the transform hooks into the model, which a CUDA graph would skip"
    if eager_because:
        return AnswerEngine(model, recipe), [f"Fell back to eager mode: {eager_because}."]
    shapes = choose_shapes(sample, recipe.batch, longest.shape[-1])
    example = longest[:, :1, : shapes[0].targets].repeat(1, 2, 1)
    for compiles in (True, False):
        model.zero_grad()
        try:
            check_packing(model, longest)
            engine = PackedEngine(model, recipe, shapes, example)
            with buffers_kept(model):
                engine.capture(compiles)
            return engine, notes
        except Unsuited as error:
            reason = str(error)
            break
        except Exception as error:
            traceback.print_exc()
            if isinstance(error, torch.OutOfMemoryError):
                raise
            reason = f"it could not be packed and captured ({describe_failure(error)[1].splitlines()[0]})"
            notes = [f"Its layers could not be compiled ({describe_failure(error)[1].splitlines()[0]})."]
    return AnswerEngine(model, recipe), [f"Fell back to eager mode: {reason}."]
