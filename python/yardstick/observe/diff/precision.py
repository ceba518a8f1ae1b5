"""Finds the lowest precision that a script computes in, and can raise autocast and TF32 to fp32."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from ..patches import eager, wrap

NAMES = {torch.float32: "fp32", torch.float64: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
# The size of one rounding error. `src/diff/readings.ts` has the same.
ROUNDING = {"fp32": 2.0**-23, "tf32": 2.0**-11, "fp16": 2.0**-11, "bf16": 2.0**-8, "fp8": 2.0**-4}


def name_of(dtype: torch.dtype) -> str:
    return NAMES.get(dtype, "fp8" if dtype.is_floating_point else "fp32")


def uses_tf32(modules: Iterable[nn.Module]) -> bool:
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    has_cudnn = any(isinstance(module, (nn.modules.conv._ConvNd, nn.RNNBase)) for module in modules)
    if hasattr(cudnn, "conv"):  # since torch 2.9
        return matmul.fp32_precision == "tf32" or (has_cudnn and cudnn.conv.fp32_precision == "tf32")
    return matmul.allow_tf32 or (has_cudnn and cudnn.allow_tf32)


class Precision:
    def __init__(self) -> None:
        self.seen: set[str] = set()
        self.functions: set[str] = set()  # autograd functions written in Python, whose insides are not seen
        self.is_watching, self.is_raised = True, False
        wrap(torch.autocast, "__enter__", self.enter_autocast)

    def enter_autocast(self, enter: Any, context: Any) -> Any:
        if self.is_raised:
            context._enabled = False
        elif context._enabled:
            self.seen.add(name_of(context.fast_dtype))
        return enter(context)

    @eager
    def walk(self, outputs: Iterable[Any]) -> None:
        """Casts by hand and FSDP's mixed precision show only in the graph."""
        nodes = [getattr(output, "grad_fn", None) for output in outputs]
        visited = {None, *nodes}
        for node in filter(None, nodes):
            saved = [getattr(each, "data", None) for each in getattr(node, "_raw_saved_tensors", ())]
            for value in [*getattr(node, "_input_metadata", ()), *saved]:
                self.seen.add(name_of(getattr(value, "dtype", torch.float32)))
            function = getattr(node, "_forward_cls", None)
            if function and not vars(function).get("__module__", "torch").startswith("torch"):
                self.functions.add(function.__name__)
            fresh = {following for following, _ in node.next_functions} - visited
            visited |= fresh
            nodes += fresh

    def lowest(self, modules: Iterable[nn.Module], is_on_gpu: bool) -> str:
        names = {"fp32", *self.seen, *(["tf32"] if is_on_gpu and uses_tf32(modules) else [])}
        return max(sorted(names), key=ROUNDING.__getitem__)

    def raise_to_fp32(self) -> None:
        self.seen.clear()
        self.is_watching = self.is_raised = True
        if torch.cuda.is_initialized():
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        if hasattr(torch.compiler, "set_stance"):  # spares a second compile
            torch.compiler.set_stance("force_eager")
