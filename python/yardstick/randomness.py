"""The global random generators, any of which a user's model or optimizer may draw from."""

import random
from typing import Any

import numpy as np
import torch

from yardstick.plan import Json


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def compile_options(deterministic: bool) -> Json:
    """Inductor would choose block sizes by timing, and they decide which operations are fused and rounded."""
    return {"deterministic": deterministic, "triton.autotune_pointwise": not deterministic}


def random_state(device: torch.device) -> Json:
    """In plain values and tensors."""
    numpy_state: Any = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": (numpy_state[0], numpy_state[1].tolist(), *numpy_state[2:]),
        "cpu": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if device.type == "cuda" else None,
    }


def restore_random_state(state: Json) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["cpu"])
    if state["cuda"] is not None:
        torch.cuda.set_rng_state(state["cuda"])
