"""The flashoptim library, for the switch settings that its fused kernel really honours."""

import copy
import sys
from typing import Any, cast
from unittest.mock import patch

import torch
from torch import Tensor, nn

from yardstick.errors import InputError
from yardstick.flashoptim.quantise import GROUP
from yardstick.flashoptim.rules import state_names
from yardstick.plan import Json, OptimizerSpec

MASTER_BITS = {"split24": 24, "split32": 32}
PROGRAMS = 2048
LARGEST_JOIN = 1 << 24  # values; their states exist twice while they are joined


def library_covers(spec: OptimizerSpec) -> bool:
    """The kernel always compands what it quantises, and keeps unquantised states in the weights' dtype."""
    storages = {getattr(spec, name) for name in state_names(spec.algorithm)}
    if storages == {"companded"}:
        return spec.scales == "fp16"
    return storages == {"fp32" if spec.weights == "fp32" else "bf16"}


def build_library_optimizer(
    model: nn.Module, groups: list[Json], spec: OptimizerSpec, lr: float, betas: tuple[float, float]
) -> torch.optim.Optimizer:
    try:
        import flashoptim
    except ImportError as error:
        raise InputError(
            f"flashoptim cannot be imported ({error}). Run `pip install flashoptim` in this Python, "
            'or give the arm "implementation": "portable".'
        ) from error
    # The kernel that fills new states with zeros is tuned for each tensor size, at 10 to 25 s a process.
    # No step uses it, and every tuning gives the same zeros.
    kernel: Any = getattr(flashoptim.optimizers, "_triton_quantize_kernel", None)
    if hasattr(kernel, "configs"):
        kernel.configs = kernel.configs[:1]
    shape = {"adamw": flashoptim.FlashAdamW, "lion": flashoptim.FlashLion, "sgd": flashoptim.FlashSGD}
    optimizer = shape[spec.algorithm](
        groups,
        lr=lr,
        **({"momentum": betas[0]} if spec.algorithm == "sgd" else {"betas": betas}),
        master_weight_bits=MASTER_BITS.get(spec.weights),
        quantize=spec.momentum == "companded",
        compress_state_dict=True,
    )
    # That is for torch's distributed checkpoints, and refuses uneven shards. Our ranks each save their own.
    optimizer._wrap_state_as_dtensor = lambda state, parameter: None
    if spec.gradient_release:
        flashoptim.enable_gradient_release(model, optimizer)
    return optimizer


class JoinedStep:
    """The library's own step and bits, on tensors joined where they lie end to end in memory.

    A launch costs it 0.1 ms of CPU time, so one for each tensor takes as long as GPT-2's whole step.
    """

    def __init__(self, optimizer: Any) -> None:
        self.optimizer = optimizer
        self.work: list[tuple[Tensor, int]] = []  # with the group's index
        self.states: dict[Tensor, Json] = {}
        self.counters: list[Tensor] = []  # the joined tensors' own step counts

    @torch.no_grad()
    def __call__(self) -> None:
        library = sys.modules[type(self.optimizer).__module__]
        with patch.object(library, "_make_grid", _wide_grid, create=True):
            if not self.work:
                type(self.optimizer).step(self.optimizer)  # which makes the states
                for index, group in enumerate(self.optimizer.param_groups):
                    self.work += [(self._join(run), index) for run in _adjacent_runs(group["params"])]
                return
            with patch.object(self.optimizer, "state", self.states):
                for parameter, index in self.work:
                    self.optimizer.step_param(parameter, self.optimizer.param_groups[index])
            for counters in self.counters:
                counters += 1

    def _join(self, run: list[Tensor]) -> Tensor:
        """Each tensor's state becomes a view of the joined one's."""
        first, states = run[0], [self.optimizer.state[parameter] for parameter in run]
        if len(run) == 1:
            self.states[first] = states[0]
            return first
        assert first.grad is not None
        size = sum(parameter.numel() for parameter in run)
        joined = nn.Parameter(first.data.as_strided((size,), (1,)))
        joined.grad = first.grad.as_strided((size,), (1,))
        state = self.states[joined] = _join_states(states)
        if "step" in state:
            self.counters.append(state["step"])
            state["step"] = state["step"][0].clone()
        return joined


def _wide_grid(size: int, meta: Json) -> tuple[int]:
    """The library loops over a tensor with two programs for each multiprocessor: too few to hide loads."""
    return (min(-(-size // meta["BLOCK_SIZE_N"]), PROGRAMS),)


def _adjacent_runs(parameters: list[Tensor]) -> list[list[Tensor]]:
    def follows(a: Tensor, b: Tensor) -> bool:
        shared = a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
        return shared and a.data_ptr() + a.nbytes == b.data_ptr() and a.numel() % GROUP == 0

    runs: list[list[Tensor]] = []
    for p in sorted((p for p in parameters if p.grad is not None), key=Tensor.data_ptr):
        run: list[Any] = runs[-1] if runs else []
        fits = run and sum(map(Tensor.numel, [*run, p])) <= LARGEST_JOIN
        if fits and follows(run[-1], p) and follows(run[-1].grad, cast(Tensor, p.grad)):
            run.append(p)
        else:
            runs.append([p])
    return runs


def _join_states(states: list[Json]) -> Json:
    joined = dict(states[0])
    for key, value in states[0].items():
        if isinstance(value, Tensor):
            joined[key] = torch.cat([state[key].flatten() for state in states])
            for state, view in zip(states, joined[key].split([s[key].numel() for s in states]), strict=True):
                state[key] = view.view_as(state[key])
        elif hasattr(value, "kernel_tensor"):  # codes and their scales
            joined[key] = copy.copy(value)
            vars(joined[key]).update(_join_states([state[key].__dict__ for state in states]))
    return joined
