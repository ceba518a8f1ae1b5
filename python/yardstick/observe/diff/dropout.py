"""Switches dropout off, as two kernels draw different masks from one seed.

In its place stands a factor that depends on the probability, so a dropout that is lost or moved still shows.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..patches import wrap

KINDS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")


def switch_off(asked: set[float]) -> None:
    def factor(probability: float, kind: str = "dropout") -> float:
        asked.add(float(probability))
        return 1 - probability / (2 + KINDS.index(kind))

    vars(factor)["_dynamo_marked_constant"] = True  # torch.compile calls it once, and traces no side effect

    def dropout(
        kind: Any, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Tensor:
        if not (training and p):
            return input
        return input.mul_(factor(p, kind.__name__)) if inplace else input * factor(p, kind.__name__)

    def attention(original: Any, *args: Any, **options: Any) -> Tensor:
        probability = args[4] if len(args) > 4 else options.pop("dropout_p", 0)
        output = original(*args[:4], *((0.0, *args[5:]) if len(args) > 4 else ()), **options)
        return output * factor(probability) if probability else output

    for kind in KINDS:
        wrapped = wrap(functional, kind, dropout)
        wrapped.__prepare_scriptable__ = lambda original=wrapped.__wrapped__: original
    wrapped = wrap(functional, "scaled_dot_product_attention", attention)
    torch.jit._builtins._register_builtin(wrapped, "aten::scaled_dot_product_attention")
