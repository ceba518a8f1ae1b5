"""How well each way of storing a weight gives it back, by exponent."""

from collections.abc import Callable

import torch
from torch import Tensor

from yardstick.flashoptim.split import join_weights, split_weights
from yardstick.info import describe_environment
from yardstick.plan import Json

MANTISSAS = 1 << 23
CPU_SAMPLE = 1 << 14  # values for each exponent


def _rounded(values: Tensor) -> Tensor:
    return values.bfloat16().float()


SCHEMES: dict[str, Callable[[Tensor], Tensor]] = {
    "bf16": _rounded,
    "bf16+bf16": lambda values: _rounded(values) + _rounded(values - _rounded(values)),
    "bf16+int8": lambda values: join_weights(*split_weights(values, torch.int8)),
    "bf16+int16": lambda values: join_weights(*split_weights(values, torch.int16)),
}


def _values(biased_exponent: int, device: torch.device, generator: torch.Generator) -> Tensor:
    """On a GPU, every value with this exponent and either sign; on a CPU, a sample of them."""
    if device.type == "cuda":
        numbers = torch.arange(2 * MANTISSAS, dtype=torch.int32, device=device)
    else:
        numbers = torch.randint(2 * MANTISSAS, (CPU_SAMPLE,), dtype=torch.int32, generator=generator)
    magnitudes = ((biased_exponent << 23) | (numbers >> 1)).view(torch.float32)
    return torch.where(numbers % 2 == 0, magnitudes, -magnitudes)


def measure_split_error(device: torch.device) -> Json:
    generator = torch.Generator().manual_seed(0)
    tried = overflowed = 0
    counts = torch.zeros(255, dtype=torch.float64)
    errors, exact = (torch.zeros(len(SCHEMES), 255, dtype=torch.float64) for _ in range(2))
    for exponent in range(255):
        values = _values(exponent, device, generator)
        fits = values.bfloat16().isfinite()
        tried, overflowed = tried + len(values), overflowed + int((~fits).sum())
        values = values[fits & (values != 0)]
        counts[exponent], wide = len(values), values.double()
        for index, scheme in enumerate(SCHEMES.values()):
            restored = scheme(values)
            errors[index, exponent] = float(((restored.double() - wide) / wide).abs().sum())
            exact[index, exponent] = int((restored == values).sum())
    schemes = {
        name: {
            "mean_relative_error": (errors[index] / counts).tolist(),
            "exact_share": (exact[index] / counts).tolist(),
            "overall_error": float(errors[index].sum() / counts.sum()),
            "overall_exact": float(exact[index].sum() / counts.sum()),
        }
        for index, name in enumerate(SCHEMES)
    }
    return {
        "exhaustive": device.type == "cuda",
        "values": tried,
        "overflowed": overflowed,
        "exponents": list(range(-127, 128)),
        "schemes": schemes,
        "environment": describe_environment(device),
    }
