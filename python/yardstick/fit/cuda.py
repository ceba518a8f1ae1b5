"""Makes meta tensors take a GPU's paths where those hold other memory: autocast and the fused kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from yardstick.transforms.checkpointing import stacked

# Those of CUDA autocast's lists, in ATen/autocast_mode.h, that language models call.
TO_BF16 = {"linear", "matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum", "conv1d"}
TO_BF16 |= {"scaled_dot_product_attention", "_grouped_mm"}  # the last by `finetuning/model.py`
TO_FP32 = {"pow", "__pow__", "rsqrt", "exp", "log", "softplus", "layer_norm", "rms_norm", "group_norm"}
TO_FP32 |= {"softmax", "log_softmax", "sum", "cumsum", "logsumexp", "cross_entropy"}


class FusedAttention(torch.autograd.Function):
    """FlashAttention and its kin keep their inputs, the output, a mask and one number a row and head."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        batch, heads, length, _ = query.shape
        output = query.new_empty(batch, length, heads, value.shape[-1]).transpose(1, 2)
        log_sums = query.new_empty(batch, heads, length, dtype=torch.float32)
        bias = None if mask is None else mask.to(query.dtype)
        ctx.save_for_backward(query, key, value, output, log_sums, bias)
        return output

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, *_kept = ctx.saved_tensors
        _scratch = [torch.empty_like(query, dtype=torch.float32)]  # the queries' gradient is summed in fp32
        if key.shape[1] < query.shape[1]:  # shared keys and values get a gradient for each head first
            _scratch += [torch.empty_like(query), torch.empty_like(query)]
        return torch.empty_like(query), torch.empty_like(key), torch.empty_like(value), None


class FusedRmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor) -> Tensor:
        values = values.contiguous()
        ctx.save_for_backward(values, weight, values.new_empty(values.shape[:-1], dtype=torch.float32))
        return torch.empty_like(values)

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.empty_like, ctx.saved_tensors[:2]))


class GroupedProduct(torch.autograd.Function):
    """Of a mixture of experts, whose memory does not depend on the routing. Meta's kernel takes only bf16."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, experts: Tensor) -> Tensor:
        ctx.save_for_backward(rows, experts)
        return rows.new_empty(len(rows), experts.shape[-1])

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        pairs = zip(ctx.saved_tensors, ctx.needs_input_grad, strict=True)
        return tuple(torch.empty_like(tensor) if is_needed else None for tensor, is_needed in pairs)


def _attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Any = None, *_: Any, **__: Any) -> Any:
    return FusedAttention.apply(query, key, value, attn_mask)


def _rms_norm(values: Tensor, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
    return FusedRmsNorm.apply(values, values.new_empty(normalized_shape) if weight is None else weight)


def _dropout(values: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return torch.native_dropout(values, p, True)[0] if training and p > 0 else values


KERNELS: dict[str, Callable[..., Any]] = {
    "scaled_dot_product_attention": _attention,
    "rms_norm": _rms_norm,
    "dropout": _dropout,
    "_grouped_mm": lambda rows, experts, *_, **__: GroupedProduct.apply(rows, experts),
}


class Kernels(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return KERNELS.get(getattr(func, "__name__", ""), func)(*args, **(kwargs or {}))


class Autocast(TorchFunctionMode):
    """As the real one, it keeps the bf16 copy of each trained weight until it is left."""

    def __init__(self) -> None:
        self.copies: dict[Tensor, Tensor] = {}

    def __exit__(self, *raised: Any) -> None:
        self.copies.clear()
        super().__exit__(*raised)

    def _cast(self, value: Any, dtype: torch.dtype) -> Any:
        if not (isinstance(value, Tensor) and value.is_floating_point()) or value.dtype == dtype:
            return value
        if not (dtype == torch.bfloat16 and value.is_leaf and value.requires_grad):
            return value.to(dtype)
        if value not in self.copies:
            self.copies[value] = value.to(dtype)
        return self.copies[value]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if (name in TO_BF16 or name in TO_FP32) and kwargs.get("dtype") is None:
            dtype = torch.bfloat16 if name in TO_BF16 else torch.float32
            args = [self._cast(value, dtype) for value in args]
            kwargs = {key: self._cast(value, dtype) for key, value in kwargs.items()}
        return func(*args, **kwargs)


def meta_as_gpu(bf16: bool) -> AbstractContextManager[None]:
    """Answers for the meta device where our code and torch's optimizers ask what a device can do."""
    precision = "yardstick.train.precision"
    answers = {
        # Layers call it only to switch it off.
        "torch.autocast": lambda *_, **__: patch.object(Autocast, "_cast", lambda _, value, __: value),
        "torch.optim.optimizer._get_fused_kernels_supported_devices": lambda: ["meta"],
        "torch.optim.optimizer._get_foreach_kernels_supported_devices": lambda: ["meta"],
    }
    with_bf16 = {
        f"{precision}.has_bf16": lambda _: True,
        f"{precision}.autocast": lambda _: Autocast(),
        "yardstick.optim.muon.has_bf16": lambda _: True,
        "yardstick.optim.muon.find_spec": lambda _: None,  # the step without Triton stands in
    }
    return stacked(*(patch(*each) for each in (answers | (with_bf16 if bf16 else {})).items()))
