"""Launches the portable optimizer's kernel over many tensors at once, through a table of their addresses."""

from typing import NamedTuple

import numpy as np
import torch
import triton.language as tl
from torch import Tensor

from yardstick.flashoptim.kernel import step_kernel
from yardstick.flashoptim.quantise import GROUP, Codec
from yardstick.flashoptim.rules import EPSILON, Hyper
from yardstick.plan import Json

GROUPS_PER_BLOCK = 32
WARPS = 4

STATE_KEYS = ("correction", "momentum", "momentum_scales", "variance", "variance_scales")


def _triton_dtype(tensor: Tensor | None) -> tl.dtype | None:
    return None if tensor is None else getattr(tl, str(tensor.dtype).removeprefix("torch."))


class Table(NamedTuple):
    addresses: list[int]
    rows: Tensor  # a row a tensor: seven addresses, its number of groups, its first block
    owners: Tensor  # the row that each block works on


class FusedStep:
    def __init__(self, algorithm: str) -> None:
        self.algorithm = algorithm
        self.tables: dict[Tensor, Table] = {}

    @staticmethod
    def takes(parameter: Tensor) -> bool:
        """The kernel reads whole groups, 16 bytes at a time."""
        gradient = parameter.grad
        assert gradient is not None
        is_dense = all(t.is_contiguous() and t.data_ptr() % 16 == 0 for t in (parameter, gradient))
        return is_dense and parameter.numel() % GROUP == 0

    def step(self, tensors: list[tuple[Tensor, Json]], codecs: list[Codec], h: Hyper) -> None:
        table = self._table(tensors)
        parameter, state = tensors[0]
        adam = self.algorithm == "adamw"
        step_kernel[(len(table.owners),)](
            table.rows,
            table.owners,
            float(h.lr / (1 - h.beta1**h.step) if adam else h.lr),
            float(h.weight_decay if self.algorithm == "sgd" else 1 - h.lr * h.weight_decay),
            float(h.beta1),
            float(1 - h.beta1),
            float(h.beta2),
            float(1 - h.beta2),
            (1 - h.beta2**h.step) ** -0.5,
            EPSILON,
            ALGORITHM=self.algorithm,
            WEIGHTS=_triton_dtype(parameter),
            **{key.upper(): _triton_dtype(state.get(key)) for key in STATE_KEYS},
            COMPAND_MOMENTUM=codecs[0].storage == "companded",
            COMPAND_VARIANCE=codecs[-1].storage == "companded",
            GROUPS=GROUPS_PER_BLOCK,
            num_warps=WARPS,
        )

    def _table(self, tensors: list[tuple[Tensor, Json]]) -> Table:
        """Kept from step to step, unless a tensor has moved."""
        addresses = [
            0 if tensor is None else tensor.data_ptr()
            for parameter, state in tensors
            for tensor in (parameter, parameter.grad, *map(state.get, STATE_KEYS))
        ]
        first = tensors[0][0]
        if first not in self.tables or self.tables[first].addresses != addresses:
            groups = np.array([parameter.numel() // GROUP for parameter, _ in tensors])
            blocks = -(-groups // GROUPS_PER_BLOCK)
            rows = np.column_stack(
                [np.reshape(addresses, (len(tensors), -1)), groups, blocks.cumsum() - blocks]
            )
            owners = np.repeat(np.arange(len(tensors), dtype=np.int32), blocks)
            on_device = (torch.from_numpy(array).to(first.device) for array in (rows, owners))
            self.tables[first] = Table(addresses, *on_device)
        return self.tables[first]
