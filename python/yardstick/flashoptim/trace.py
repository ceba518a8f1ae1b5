"""What quantisation does to the states during a run. Nothing here changes the run."""

import torch

from yardstick.flashoptim.portable import PortableOptimizer
from yardstick.flashoptim.quantise import Codec, in_groups
from yardstick.flashoptim.rules import state_names
from yardstick.flashoptim.state_check import stored_state
from yardstick.parallel.ranks import ALONE, Ranks
from yardstick.plan import Json


@torch.no_grad()
def trace_next_step(optimizer: PortableOptimizer, ranks: Ranks = ALONE) -> Json:
    """What the coming step will round to zero, and how far it will move the weights."""
    sums = []
    for group in optimizer.param_groups:
        codec = optimizer.codecs(group)[-1]
        for parameter in (p for p in group["params"] if p.grad is not None):
            weights, states = optimizer.propose(parameter, group)
            row = torch.zeros(5, dtype=torch.float64, device=parameter.device)
            row[0] = (weights - optimizer.master_weights(parameter)).square().sum()
            codes, scales = codec.encode(states[codec.state])
            if codec.state == "variance" and scales is not None:
                live = states["variance"] > 0
                live_groups = in_groups(live).any(1)
                lost, lost_groups = live & (codec.decode(codes, scales) == 0), live_groups & (scales == 0)
                row[1:] = torch.stack([mask.sum() for mask in (lost, live, lost_groups, live_groups)])
            sums.append(row)
    squares, zeros, entries, zero_scales, groups = ranks.sum_shards(torch.stack(sums).sum(0)).tolist()
    return {
        "zero_variance": zeros / entries if entries else None,
        "zero_scales": zero_scales / groups if groups else None,
        "update_norm": squares**0.5,
    }


@torch.no_grad()
def measure_state_error(optimizer: torch.optim.Optimizer, algorithm: str, ranks: Ranks = ALONE) -> list[Json]:
    """For full-precision states: the squared error that 8 bits would add, over their squared norm."""
    rows = []
    for name in state_names(algorithm):
        held = (stored_state(state, name) for state in optimizer.state.values())
        groups = [in_groups(tensor) for tensor in held if tensor is not None]
        if not groups:
            continue
        sums = torch.zeros(3, dtype=torch.float64, device=groups[0].device)
        for piece in torch.cat(groups).split(1 << 19):
            codecs = (Codec(name, "linear"), Codec(name, "companded"))
            terms = [piece, *(codec.decode(*codec.encode(piece)) - piece for codec in codecs)]
            sums += torch.stack([torch.linalg.vector_norm(term, dtype=torch.float64) ** 2 for term in terms])
        sums = ranks.sum_shards(sums)
        linear, companded = (sums[1:] / sums[0]).tolist()
        rows.append({"state": name, "linear": linear, "companded": companded})
    return rows
