"""Keeps the GPU busy through the step of an optimizer that launches small kernels for each tensor.

Each library still runs its own code. Only the classes named here are touched: their source shows that tensors
are stepped independently, and what a CUDA graph would freeze.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode

from yardstick.flashoptim.library import JoinedStep
from yardstick.optim.nested import with_nested
from yardstick.plan import Json

STREAMS = 2


@cache
def _streams() -> list[torch.cuda.Stream]:
    return [torch.cuda.Stream() for _ in range(STREAMS)]


def step_multistream(optimizer: Optimizer, groups: list[Json]) -> None:
    """Calls the class's own step once for each stream, on a share of the groups' tensors."""
    shares: list[list[Json]] = [[{**group, "params": []} for group in groups] for _ in range(STREAMS)]
    loads = [0] * STREAMS
    work = [(parameter, index) for index, group in enumerate(groups) for parameter in group["params"]]
    for parameter, index in sorted(work, key=lambda item: -item[0].numel()):
        lightest = loads.index(min(loads))
        shares[lightest][index]["params"].append(parameter)
        loads[lightest] += parameter.numel()
    main = torch.cuda.current_stream()
    for stream, share in zip(_streams(), shares, strict=True):
        stream.wait_stream(main)
        with torch.cuda.stream(stream), patch.object(optimizer, "param_groups", share):
            type(optimizer).step(optimizer)
    for stream in _streams():
        main.wait_stream(stream)


class TensorAlpha(TorchFunctionMode):
    """For torch's Muon, whose `add_` would read a tensor `alpha` back to the CPU."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.add_ and isinstance(alpha := (kwargs or {}).get("alpha"), Tensor):
            from yardstick.optim.muon_kernels import add_update

            return add_update(args[0], args[1], alpha)
        return func(*args, **(kwargs or {}))


class CapturedStep:
    """A step as a CUDA graph, with its learning rates on the GPU.

    A step that finds any other setting or any tensor changed runs eagerly, and the next captures again.
    """

    def __init__(self, optimizer: Optimizer, lr_dtype: torch.dtype, setting: Callable[[], Any]) -> None:
        self.optimizer, self.lr_dtype, self.setting = optimizer, lr_dtype, setting
        self.frozen: list[object] = []
        self.graph: torch.cuda.CUDAGraph | None = None
        self.graph_bytes = 0

    def __call__(self) -> None:
        groups, changed = self.optimizer.param_groups, self._frozen() != self.frozen
        if changed:
            self.graph, self.graph_bytes = None, 0
            self.groups = [{**g, "lr": torch.zeros((), dtype=self.lr_dtype, device="cuda")} for g in groups]
        for ours, theirs in zip(self.groups, groups, strict=True):
            ours["lr"].fill_(float(theirs["lr"]))
        if changed:
            self._step()
            self.frozen = self._frozen()
            return
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                torch.cuda.reset_peak_memory_stats()
                self._step()
            self.graph_bytes = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        self.graph.replay()

    def _step(self) -> None:
        with self.setting():
            step_multistream(self.optimizer, self.groups)

    def _frozen(self) -> list[object]:
        groups, states = self.optimizer.param_groups, self.optimizer.state
        return [
            *({key: repr(group[key]) for key in group.keys() - {"lr", "params"}} for group in groups),
            *(
                [_address(held) for held in (p.data, p.grad, *states.get(p, {}).values())]
                for group in groups
                for p in group["params"]
            ),
        ]


def _address(value: object) -> int:
    return value.data_ptr() if type(value) is Tensor else id(value)


@contextmanager
def _torchao_counts_on_gpu(optimizer: Any) -> Iterator[None]:
    """States are made here, as its step would make them, so that it compiles for the GPU's counters alone."""
    for group in optimizer.param_groups:
        for p in (p for p in group["params"] if p.grad is not None):
            if not (state := optimizer.state[p]):
                state["step"] = torch.tensor(0.0)
                for key in ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 2 + group["amsgrad"]]:
                    state[key] = optimizer._new_buffer(p, key == "exp_avg")
            state["step"] = state["step"].to(p.device)
    yield


def _step_bitsandbytes(optimizer: Optimizer) -> None:
    """It waits for the GPU after each tensor, which only paged states need."""
    with patch.object(sys.modules["bitsandbytes.optim.optimizer"], "sync_gpu", lambda _: None):
        type(optimizer).step(optimizer)


def _faster(optimizer: Any, wrapped: bool) -> Callable[[], None] | None:
    module = type(optimizer).__module__
    hooks = [getattr(optimizer, f"_optimizer_step_{when}_hooks", None) for when in ("pre", "post")]
    if "step" in vars(optimizer) or any(hooks):
        return None
    # A wrapper could replace the states that have been joined.
    if module.startswith("flashoptim.") and not wrapped and not optimizer._check_numerics:
        return JoinedStep(optimizer)
    if module.startswith("bitsandbytes.optim.") and not optimizer.is_paged:
        waits = hasattr(sys.modules["bitsandbytes.optim.optimizer"], "sync_gpu")
        return partial(_step_bitsandbytes, optimizer) if waits else None
    # With bf16 weights, a learning rate on the GPU would be rounded to bf16.
    fp32 = (p.dtype == torch.float32 for group in optimizer.param_groups for p in group["params"])
    if module == "torchao.optim.adam" and all(fp32):
        return CapturedStep(optimizer, torch.float32, partial(_torchao_counts_on_gpu, optimizer))
    if type(optimizer) is getattr(torch.optim, "Muon", None) and all(fp32):
        return CapturedStep(optimizer, torch.float64, TensorAlpha)
    return None


class FastStep:
    """The bits of `optimizer.step`, with each faster step within it. Make it anew after loading a state."""

    def __init__(self, optimizer: Optimizer) -> None:
        found = ((each, _faster(each, each is not optimizer)) for each in with_nested(optimizer))
        self.optimizer, self.steps = optimizer, [(each, step) for each, step in found if step]

    @property
    def graph_bytes(self) -> int:
        """Working memory that the allocator counts as free."""
        return sum(step.graph_bytes for _, step in self.steps if isinstance(step, CapturedStep))

    def __call__(self, *closure: Any) -> None:
        with ExitStack() as patches:
            for each, step in self.steps:
                patches.enter_context(patch.object(each, "step", partial(_unless_closure, each, step)))
            self.optimizer.step(*closure)


def _unless_closure(optimizer: Optimizer, step: Callable[[], None], closure: Any = None) -> Any:
    return step() if closure is None else type(optimizer).step(optimizer, closure)
