"""The FlashOptim method for any device, written from the paper's description, with a switch for each part."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from yardstick.flashoptim.quantise import GROUP, Codec
from yardstick.flashoptim.rules import RULES, Hyper, States, state_names
from yardstick.flashoptim.split import CORRECTION_DTYPES, join_weights, split_weights
from yardstick.info import has_bf16
from yardstick.parallel.ranks import local
from yardstick.plan import Json, OptimizerSpec

PIECE = 1 << 16


class PortableOptimizer(torch.optim.Optimizer):
    """A step decodes the weights and states, updates them in fp32, and encodes them again.

    A group with `quantize: False` keeps fp32 states. On a GPU that has bf16, one kernel steps a whole group.
    Under FSDP2, a rank steps its own shards.
    """

    def __init__(self, groups: Any, spec: OptimizerSpec, lr: float, betas: tuple[float, float]) -> None:
        super().__init__(groups, {"lr": lr, "betas": betas, "weight_decay": 0.0, "quantize": True})
        self.spec, self.kernel = spec, None
        if has_bf16(self.param_groups[0]["params"][0].device) and find_spec("triton"):
            from yardstick.flashoptim.fused import FusedStep

            self.kernel = FusedStep(spec.algorithm)

    def codecs(self, group: Json) -> list[Codec]:
        return [
            Codec(name, getattr(self.spec, name) if group["quantize"] else "fp32", self.spec.scales)
            for name in state_names(self.spec.algorithm)
        ]

    def master_weights(self, parameter: Tensor) -> Tensor:
        return _master(local(parameter).data, self.state[parameter])

    def propose(self, parameter: Tensor, group: Json) -> tuple[Tensor, States]:
        """The fp32 weights and states that the next step will encode."""
        assert parameter.grad is not None
        state = self._state_of(parameter, group)
        return self._update(local(parameter).data, local(parameter.grad), state, group)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            self._step_tensors([p for p in group["params"] if p.grad is not None], group)

    def release_gradients(self) -> None:
        """Update each tensor as soon as its gradient is ready, then free the gradient."""

        @torch.no_grad()
        def update(index: int, parameter: Tensor) -> None:
            self._step_tensors([parameter], self.param_groups[index])
            parameter.grad = None

        for index, group in enumerate(self.param_groups):
            for parameter in group["params"]:
                parameter.register_post_accumulate_grad_hook(partial(update, index))

    def load_state_dict(self, state_dict: Json) -> None:
        """The base class would cast every state to its parameter's dtype."""
        super().load_state_dict({**state_dict, "state": {}})
        parameters = [p for group in self.param_groups for p in group["params"]]
        for index, saved in state_dict["state"].items():
            device = parameters[index].device
            self.state[parameters[index]] = {
                key: value.to(device, copy=True) if isinstance(value, Tensor) else value
                for key, value in saved.items()
            }

    def _state_of(self, parameter: Tensor, group: Json) -> Json:
        state, parameter = self.state[parameter], local(parameter)
        if not state:
            state["step"] = 0
            for codec in self.codecs(group):
                state |= _encoded(codec, torch.zeros(parameter.shape, device=parameter.device))
            if parameter.dtype == torch.bfloat16 and (dtype := CORRECTION_DTYPES.get(self.spec.weights)):
                state["correction"] = parameter.new_zeros(parameter.shape, dtype=dtype)
        return state

    def _update(self, weights: Tensor, gradient: Tensor, state: Json, group: Json) -> tuple[Tensor, States]:
        codecs = self.codecs(group)
        decoded = {c.state: c.decode(state[c.state], state.get(f"{c.state}_scales")) for c in codecs}
        rule, hyper = RULES[self.spec.algorithm], Hyper(group, state["step"] + 1)
        return rule(_master(weights, state), gradient.float(), decoded, hyper)

    def _step_tensors(self, parameters: list[Tensor], group: Json) -> None:
        launches, shards = defaultdict(list), []
        for whole in parameters:
            state, parameter = self._state_of(whole, group), local(whole)
            if parameter is not whole and whole.grad is not None:
                parameter.grad = local(whole.grad)
                shards.append(parameter)
            if self.kernel is not None and parameter.numel() and self.kernel.takes(parameter):
                launches[parameter.dtype, state["step"] + 1].append((parameter, state))
            else:
                for piece in _pieces(parameter, state):
                    self._step_plainly(*piece, group)
            state["step"] += 1
        for (_, step), tensors in launches.items():
            assert self.kernel is not None
            self.kernel.step(tensors, self.codecs(group), Hyper(group, step))
        for shard in shards:
            shard.grad = None

    def _step_plainly(self, weights: Tensor, gradient: Tensor, state: Json, group: Json) -> None:
        master, states = self._update(weights, gradient, state, group)
        if "correction" in state:
            master, correction = split_weights(master, state["correction"].dtype)
            state["correction"].copy_(correction)
        weights.copy_(master)
        for codec in self.codecs(group):
            for key, stored in _encoded(codec, states[codec.state]).items():
                state[key].copy_(stored)


def _encoded(codec: Codec, values: Tensor) -> States:
    stored, scales = codec.encode(values)
    return {codec.state: stored} | ({} if scales is None else {f"{codec.state}_scales": scales})


def _pieces(parameter: Tensor, state: Json) -> Iterator[tuple[Tensor, Tensor, Json]]:
    """Views of the weights, gradient and state, small enough that their fp32 copies stay in a CPU's cache."""
    assert parameter.grad is not None
    if not (parameter.is_cpu and parameter.is_contiguous()):
        yield parameter.data, parameter.grad, state
        return
    weights, gradient = parameter.data.view(-1), parameter.grad.reshape(-1)
    flat = {key: tensor.view(-1) for key, tensor in state.items() if key != "step"}
    for start in range(0, len(weights), PIECE):
        values, groups = slice(start, start + PIECE), slice(start // GROUP, (start + PIECE) // GROUP)
        held = {key: tensor[groups if key.endswith("_scales") else values] for key, tensor in flat.items()}
        yield weights[values], gradient[values], {"step": state["step"], **held}


def _master(weights: Tensor, state: Json) -> Tensor:
    return join_weights(weights, state["correction"]) if "correction" in state else weights.float()
