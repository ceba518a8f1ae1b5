"""DDP and FSDP2, applied to a model from outside. torchrun's variables say which rank this is."""

import os
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FSDPModule, fully_shard
from torch.nn.parallel import DistributedDataParallel

from yardstick.errors import InputError
from yardstick.info import own_device
from yardstick.parallel.ranks import Ranks

T = TypeVar("T")


def join_ranks(parallel: str) -> Ranks:
    on_gpu = own_device().type == "cuda"
    if not dist.is_initialized():
        forever = timedelta(days=7)  # the supervisor decides when a run has hung
        if on_gpu:
            torch.cuda.set_device(own := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
            dist.init_process_group("nccl", timeout=forever, device_id=own)
        else:
            dist.init_process_group("gloo", timeout=forever)
    ranks = {"ddp": Ddp, "fsdp2": Fsdp2}[parallel]()
    names = set(ranks.gather(torch.cuda.get_device_name() if on_gpu else "cpu"))
    if len(names) > 1:
        raise InputError(
            f"One run cannot share {' and '.join(sorted(names))}. "
            "Choose GPUs of one kind, with CUDA_VISIBLE_DEVICES or slurm.gpus."
        )
    return ranks


class Distributed(Ranks):
    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def forward(self, loss: Callable[[], Tensor], is_last: bool = True) -> Tensor:
        """Each rank draws its own dropout, and leaves the generators alike for the optimizer's rounding."""
        if self.size == 1:
            return loss()
        seed = int(torch.randint(1 << 31, (self.size,))[self.rank])
        with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
            torch.manual_seed(seed)
            return loss()

    def sum(self, value: Tensor) -> Tensor:
        dist.all_reduce(total := value.clone())
        return total

    def gather(self, value: T) -> list[T]:
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        return values

    def broadcast(self, value: T, source: int = 0) -> T:
        values = [value]
        dist.broadcast_object_list(values, source)
        return values[0]


class LossOf(nn.Module):
    """DDP may copy what its module returns, so that is the loss and not the logits."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


class Ddp(Distributed):
    def connect(self, model: nn.Module) -> None:
        # Looking for unused parameters also keeps the buckets fixed, so a resumed run sums in the same order.
        self.wrapped = DistributedDataParallel(
            LossOf(model), find_unused_parameters=True, gradient_as_bucket_view=True
        )

    def forward(self, loss: Callable[[], Tensor], is_last: bool = True) -> Tensor:
        with nullcontext() if is_last else self.wrapped.no_sync():
            return super().forward(lambda: self.wrapped(loss))


class Fsdp2(Distributed):
    """Shards each block and then the rest, and gathers and reduces each in its own dtype."""

    is_sharded = True

    def place(self, model: nn.Module, device: torch.device) -> nn.Module:
        """The model goes to the GPU a block at a time, since all of it may not fit."""
        lists = [each for each in model.modules() if isinstance(each, nn.ModuleList)]
        blocks = max(lists, key=lambda each: sum(p.numel() for p in each.parameters()), default=nn.Module())
        callable_blocks = [each for each in blocks.children() if type(each).forward is not nn.Module.forward]
        mesh = init_device_mesh(device.type, (self.size,))
        self.units: list[FSDPModule] = [fully_shard(unit, mesh=mesh) for unit in (*callable_blocks, model)]
        for unit in (*callable_blocks, model):
            _hide_hooks_from_modes(unit)
        return model

    def after_evaluation(self) -> None:
        """Without a backward pass, the root's parameters would stay gathered."""
        for unit in self.units:
            unit.reshard()


def _hide_hooks_from_modes(unit: nn.Module) -> None:
    """`MultiplyInFp32` must not widen the buffers that FSDP gathers bf16 weights into."""
    hidden = ExitStack()

    def hide(*_: object) -> None:
        hidden.enter_context(torch._C.DisableTorchFunction())

    def show(*_: object) -> None:
        hidden.close()

    unit.register_forward_pre_hook(hide, prepend=True)
    unit.register_forward_pre_hook(show)
    unit.register_forward_hook(hide, prepend=True)
    unit.register_forward_hook(show, always_call=True)
