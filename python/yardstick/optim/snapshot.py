"""An optimizer's state, saved and restored exactly. Users' often hold more than `state_dict` gives."""

import torch
from torch import Tensor
from torch.optim import Optimizer

from yardstick.optim.nested import with_nested
from yardstick.optim.storage import tensors_in
from yardstick.plan import Json


def take_snapshot(optimizer: Optimizer) -> list[Json]:
    def numbers(each: Optimizer) -> Json:
        return {name: value for name, value in vars(each).items() if type(value) in (int, float, bool)}

    return [{"state": each.state_dict(), "numbers": numbers(each)} for each in with_nested(optimizer)]


def restore_snapshot(optimizer: Optimizer, snapshot: list[Json]) -> None:
    optimizers = with_nested(optimizer)
    groups_before = [each.param_groups for each in optimizers]
    for each, saved in zip(optimizers, snapshot, strict=True):
        each.load_state_dict(saved["state"])
        vars(each).update(saved["numbers"])
        if type(each).load_state_dict is Optimizer.load_state_dict:
            _undo_casts(each, saved["state"])
    # Loading makes new group objects, but a wrapper and the schedule hold the old ones.
    for each, groups in zip(optimizers, groups_before, strict=True):
        if "param_groups" in vars(each):
            for old, new in zip(groups, each.param_groups, strict=True):
                old.update(new)
            each.param_groups = groups


def _undo_casts(optimizer: Optimizer, state_dict: Json) -> None:
    """torch gives each loaded state its parameter's dtype, which would round an fp32 master to bf16."""
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    for index, saved in state_dict["state"].items():
        state = optimizer.state[parameters[index]] if isinstance(index, int) else {}
        for key in state:
            if type(saved.get(key)) is Tensor and state[key].dtype != saved[key].dtype:
                state[key] = saved[key].to(state[key].device)


def checksums(holder: object) -> set[tuple[int, int]]:
    """The size and byte sum of every tensor that it holds, to tell whether a restored one is whole."""
    held = (t.detach().flatten().contiguous() for t in tensors_in(holder, set()) if t.dim() > 0)
    tensors = (t.view(torch.uint8) for t in held)
    return {(len(raw), sum(int(piece.sum()) for piece in raw.split(1 << 24))) for raw in tensors}
