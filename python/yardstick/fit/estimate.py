"""A training step's peak at any batch size, from one trace of the passes and one of the optimizer."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from torch import Tensor, nn

from yardstick.errors import InputError
from yardstick.fit.cuda import Kernels, meta_as_gpu
from yardstick.fit.models import Model
from yardstick.fit.optimizers import optimizer_bytes
from yardstick.fit.tracer import Tracer, timeline
from yardstick.plan import Lora, OptimizerSpec
from yardstick.transforms.checkpointing import blocks_of, stacked

GB = 10**9  # GPUs hold more than their name says in these units: an "80 GB" H100 has 85.5
CUDA_CONTEXT = GB  # and as much again for NCCL, on several GPUs
FRAGMENTATION = 0.05  # of the peak
# A small tensor that lands in a freed large block keeps all of it from its next use. The largest is most
# often the fp32 logits, and the half is for their bf16 form.
SPLIT_BLOCKS = 1.5
BLAS_WORKSPACES = 65 << 20  # on an H100: 32 MiB each for the forward and backward threads, 1 for cuBLASLt
ALIGNMENT = 512  # the CUDA allocator rounds each block up to this


@dataclass(frozen=True)
class Arm:
    name: str
    optimizer: OptimizerSpec
    lora: Lora | None = None


class Trace:
    """The blocks that a forward and a backward pass allocate, in order: `fixed` bytes, or some `per_row`."""

    def __init__(self, model: Model, checkpointing: bool) -> None:
        module, prime, tracer = model.module, _telling_prime(model), Tracer()
        self.gradients: dict[int, int] = {}  # the block of each weight's gradient, and when that is complete

        def note_gradient(parameter: Any) -> None:
            self.gradients[tracer.block_of(parameter.grad)] = len(tracer.sizes)

        batch = prime * model.batch_unit
        run = model.passes(batch, checkpointing)
        trained = [p for p in module.parameters() if p.requires_grad]
        hooks = [p.register_post_accumulate_grad_hook(note_gradient) for p in trained]
        with stacked(*hooks, tracer, Kernels()):
            run()
        sizes, self.lifetimes = np.array(tracer.sizes), tracer.lifetimes()
        module.zero_grad()
        grows = sizes % prime == 0
        self.fixed, self.per_row = np.where(grows, 0, sizes), np.where(grows, sizes / batch, 0)


class Estimate:
    """Bytes on one GPU. A step that `accumulates` adds to gradients that are there already."""

    def __init__(
        self, model: Model, arm: Arm, checkpointing: bool, gpus: int = 1, accumulates: bool = False
    ) -> None:
        model.prepare(arm.optimizer.weights, arm.lora)
        module, traced = model.module, model.traced
        key = arm.optimizer.weights == "fp32", arm.lora is None, checkpointing  # like arms share a trace
        try:
            with meta_as_gpu(model.on_gpu):
                if key not in traced:
                    traced[key] = Trace(model, checkpointing)
                if arm.name not in traced:
                    traced[arm.name] = optimizer_bytes(module, arm.optimizer)
        except (RuntimeError, ValueError, TypeError) as error:
            raise InputError(
                f"{model.name} with {arm.name} cannot be traced without data "
                f"({str(error).strip().partition(chr(10))[0]}). Measure it with a study's memory probe."
            ) from error
        self.trace, (state, self.step_scratch) = traced[key], traced[arm.name]
        self.gpus, self.accumulates, self.releases = gpus, accumulates, arm.optimizer.gradient_release
        gradients = int(self.trace.fixed[list(self.trace.gradients)].sum())
        self.gradients = 0 if self.releases else gradients // gpus  # those still held at the optimizer's step
        self.weights = _bytes(module.parameters()) // gpus + _bytes(module.buffers())
        self.optimizer = state // gpus
        self.state = self.weights + self.gradients + self.optimizer
        self.workspace = BLAS_WORKSPACES * model.on_gpu + (_fsdp_buffers(module) if gpus > 1 else 0)

    def peak(self, batch: int) -> int:
        """What `torch.cuda.max_memory_allocated` would give."""
        trace, blocks = self.trace, list(self.trace.gradients)
        sizes = np.ceil((trace.fixed + trace.per_row * batch) / ALIGNMENT) * ALIGNMENT
        sizes[blocks] /= self.gpus
        lifetimes = trace.lifetimes.copy()
        if self.releases or self.accumulates:
            lifetimes[blocks] = list(trace.gradients.values())
        in_passes = int(timeline(sizes, lifetimes).max()) + (self.gradients if self.accumulates else 0)
        in_step = self.gradients + self.step_scratch
        return self.weights + self.optimizer + self.workspace + max(in_passes, in_step)

    def needed(self, batch: int) -> int:
        """The peak and the allowance for what the allocator does not count."""
        fragments = FRAGMENTATION * self.peak(batch) + SPLIT_BLOCKS * self.trace.per_row.max() * batch
        return self.peak(batch) + int(fragments) + CUDA_CONTEXT * min(self.gpus, 2)

    def max_batch(self, capacity: float) -> int:
        batches = range(1, int(capacity / self.trace.per_row.max()) + 1)
        return bisect_left(batches, True, key=lambda batch: self.needed(batch) > capacity)


def _bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def _fsdp_buffers(module: nn.Module) -> int:
    """Whole tensors beside the shards, with `fully_shard` on each block and on the root.

    The root stays gathered, and its gradients are copied into a buffer to be reduced. A block has its
    weights, their all-gather buffer and the next block's; and its gradients, their buffer and the last one.
    """
    blocks = nn.ModuleList(blocks_of(module) or [module])
    root = set(module.parameters()) - set(blocks.parameters())
    largest = max((list(block.parameters()) for block in blocks), key=_bytes)
    root_gradients, gradients = (_bytes(p for p in unit if p.requires_grad) for unit in (root, largest))
    return _bytes(root) + max(2 * root_gradients, _bytes(root)) + 3 * (_bytes(largest) + gradients)


def _telling_prime(model: Model) -> int:
    """A factor of no other dimension: at a batch of this size, the blocks that it divides grow with it."""
    module = model.module
    sizes = {size for tensor in (*module.parameters(), *module.buffers()) for size in tensor.shape}
    sizes = (sizes | {model.context - 1, model.context, model.context + 1}) - {0}
    primes = (n for n in count(11) if all(n % factor for factor in range(2, n)))
    return next(prime for prime in primes if all(size % prime for size in sizes))
