"""The FlashOptim method for any device, written from the paper's description, with a switch for each part."""

from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from yardstick.info import has_bf16
from yardstick.optim.quantise import Codec
from yardstick.optim.rules import RULES, Hyper, States, state_names
from yardstick.optim.split import CORRECTION_DTYPES, join_weights, split_weights
from yardstick.plan import Json, OptimizerSpec


class PortableOptimizer(torch.optim.Optimizer):
    """A step decodes the weights and states, updates them in fp32, and encodes them again.

    A group with `quantize: False` keeps fp32 states. With `fused`, which is the default on a card that
    has bf16, one kernel steps a whole group.
    """

    def __init__(
        self,
        groups: Any,
        spec: OptimizerSpec,
        lr: float,
        betas: tuple[float, float],
        fused: bool | None = None,
    ) -> None:
        super().__init__(groups, {"lr": lr, "betas": betas, "weight_decay": 0.0, "quantize": True})
        self.spec = spec
        if fused is None:
            fused = has_bf16(self.param_groups[0]["params"][0].device) and find_spec("triton") is not None
        self.kernel = None
        if fused:
            from yardstick.optim.fused import FusedStep

            self.kernel = FusedStep(spec.algorithm)

    def codecs(self, group: Json) -> list[Codec]:
        return [
            Codec(name, getattr(self.spec, name) if group["quantize"] else "fp32", self.spec.scales)
            for name in state_names(self.spec.algorithm)
        ]

    def master_weights(self, parameter: Tensor) -> Tensor:
        correction = self.state[parameter].get("correction")
        return parameter.data.float() if correction is None else join_weights(parameter.data, correction)

    def propose(self, parameter: Tensor, group: Json) -> tuple[Tensor, States]:
        """The fp32 weights and states that the next step will encode."""
        assert parameter.grad is not None
        state = self._state_of(parameter, group)
        decoded = {
            c.state: c.decode(state[c.state], state.get(f"{c.state}_scales")) for c in self.codecs(group)
        }
        rule, hyper = RULES[self.spec.algorithm], _hyper(group, state["step"] + 1)
        return rule(self.master_weights(parameter), parameter.grad.float(), decoded, hyper)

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
        state = self.state[parameter]
        if not state:
            state["step"] = 0
            zeros = torch.zeros(parameter.shape, device=parameter.device)
            self._store(state, group, {codec.state: zeros.clone() for codec in self.codecs(group)})
            if parameter.dtype == torch.bfloat16 and self.spec.weights in CORRECTION_DTYPES:
                state["correction"] = zeros.to(CORRECTION_DTYPES[self.spec.weights])
        return state

    def _store(self, state: Json, group: Json, values: States) -> None:
        for codec in self.codecs(group):
            state[codec.state], scales = codec.encode(values[codec.state])
            if scales is not None:
                state[f"{codec.state}_scales"] = scales

    def _step_tensors(self, parameters: list[Tensor], group: Json) -> None:
        launches = defaultdict(list)
        for parameter in parameters:
            state = self._state_of(parameter, group)
            if self.kernel is not None and self.kernel.takes(parameter):
                launches[parameter.dtype, state["step"] + 1].append((parameter, state))
            else:
                self._step_plainly(parameter, state, group)
            state["step"] += 1
        for (_, step), tensors in launches.items():
            assert self.kernel is not None
            self.kernel.step(tensors, self.codecs(group), _hyper(group, step))

    def _step_plainly(self, parameter: Tensor, state: Json, group: Json) -> None:
        weights, states = self.propose(parameter, group)
        if "correction" in state:
            weights, state["correction"] = split_weights(weights, state["correction"].dtype)
        parameter.copy_(weights)
        self._store(state, group, states)


def _hyper(group: Json, step: int) -> Hyper:
    beta1, beta2 = group["betas"]
    return Hyper(group["lr"], beta1, beta2, group["weight_decay"], step)
