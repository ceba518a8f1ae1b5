"""The products with an epilogue, for Hopper: two warp groups take turns at the tensor cores.

While one multiplies a tile, the other finishes its last. A further warp keeps the copy engine ahead of both.
This needs Gluon, Triton's lower-level language. The epilogues' arithmetic is that of the portable kernels.
"""

import torch
import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from yardstick.workloads.pretraining.kernels.epilogues import gelu, odds, swiglu
from yardstick.workloads.pretraining.kernels.tiles import DEPTH, SIDE

STAGES = gl.constexpr(5)
MMA = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 128, 16]))
SHARED = gl.constexpr(gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=2))


@gluon.jit
def _origin(tile: gl.tensor, band: gl.tensor, N: gl.constexpr) -> tuple[gl.tensor, gl.tensor]:
    """A band of rows sweeps the columns before the next begins."""
    across: gl.constexpr = (N + SIDE - 1) // SIDE
    return (tile // (band * across) * band + tile % band) * SIDE, tile // band % across * SIDE


@gluon.jit
def _load(
    left: gl.tensor,
    right: gl.tensor,
    ring: gl.tensor,
    tiles: gl.tensor,
    band: gl.tensor,
    N: gl.constexpr,
    K: gl.constexpr,
) -> None:
    """Fills the ring of operands. A barrier's phase flips each time round."""
    lefts, rights, filled, emptied, _ = ring
    count = 0
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        row, column = _origin(tile, band, N)
        for k in range(0, K, DEPTH):
            stage = count % STAGES
            mbarrier.wait(emptied.index(stage), (count // STAGES & 1) ^ 1)
            mbarrier.expect(filled.index(stage), 2 * left.block_type.nbytes)
            tma.async_copy_global_to_shared(left, [row, k], filled.index(stage), lefts.index(stage))
            place = [column, k] if right.block_shape[0] == SIDE else [k, column]
            tma.async_copy_global_to_shared(right, place, filled.index(stage), rights.index(stage))
            count += 1


@gluon.jit
def _multiply(ring: gl.tensor, turn: gl.tensor, K: gl.constexpr) -> gl.tensor:
    """This program's tile number `turn`, once the other group has issued the one before."""
    lefts, rights, filled, emptied, turns = ring
    mbarrier.wait(turns.index(turn & 1), ((turn + 1) >> 1 & 1) ^ 1)
    total = hopper.warpgroup_mma_init(gl.zeros([SIDE, SIDE], gl.float32, MMA))
    first = turn * (K // DEPTH)
    for k in range(K // DEPTH):
        stage = (first + k) % STAGES
        mbarrier.wait(filled.index(stage), (first + k) // STAGES & 1)
        right = rights.index(stage).permute((1, 0)) if rights.shape[1] == SIDE else rights.index(stage)
        total = hopper.warpgroup_mma(lefts.index(stage), right, total, is_async=True)
        total = hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(1, deps=[total]))
        mbarrier.arrive(emptied.index((first + k + STAGES - 1) % STAGES), pred=k > 0)
    mbarrier.arrive(turns.index((turn + 1) & 1))
    result = hopper.warpgroup_mma_wait(0, deps=[total])
    mbarrier.arrive(emptied.index((first + K // DEPTH - 1) % STAGES))
    return result


@gluon.jit
def _halves(tile: gl.tensor) -> tuple[gl.tensor, gl.tensor]:
    return gl.split(gl.permute(gl.reshape(tile, [SIDE, 2, DEPTH]), [0, 2, 1]))


@gluon.jit
def _store(
    half: gl.tensor, to: gl.tensor, row: gl.tensor, column: gl.tensor, buffers: gl.tensor, NTH: gl.constexpr
) -> None:
    """A tile's stores alternate between two buffers."""
    tma.store_wait(1 if NTH else 0)
    buffers.index(NTH % 2).store(half.to(gl.bfloat16))
    hopper.fence_async_shared()
    tma.async_copy_shared_to_global(to, [row, column], buffers.index(NTH % 2))


@gluon.jit
def _finish(
    ring: gl.tensor,
    buffers: gl.tensor,
    loaded: gl.tensor,
    arguments: gl.tensor,
    tiles: gl.tensor,
    band: gl.tensor,
    N: gl.constexpr,
    K: gl.constexpr,
    EPILOGUE: gl.constexpr,
    KEEP: gl.constexpr,
    GROUP: gl.constexpr,
) -> None:
    """One warp group's work: every other tile of the program. KEEP stores what a backward pass needs."""
    out, slopes, vector, sums, stride = arguments
    turn = GROUP
    for tile in range(gl.program_id(0) + GROUP * gl.num_programs(0), tiles, 2 * gl.num_programs(0)):
        row, column = _origin(tile, band, N)
        down, across = gl.arange(0, SIDE, gl.SliceLayout(1, MMA)), gl.arange(0, SIDE, gl.SliceLayout(0, MMA))
        if EPILOGUE == "gelu":
            bias = gl.load(vector + column + across)
            halves = _halves(_multiply(ring, turn, K) + bias.to(gl.float32)[None, :])
            for half in gl.static_range(2):
                activated, slope = gelu(halves[half])
                _store(activated, out, row, column + half * DEPTH, buffers, 2 * half if KEEP else half)
                if KEEP:
                    _store(slope, slopes, row, column + half * DEPTH, buffers, 2 * half + 1)
        elif EPILOGUE == "swiglu":
            gate, value = gl.split(gl.reshape(_multiply(ring, turn, K), [SIDE, DEPTH, 2]))
            activated, by_gate, by_value = swiglu(gate, value)
            _store(activated, out, row, column // 2, buffers, 0)
            if KEEP:
                halves = _halves(gl.reshape(gl.join(by_gate, by_value), [SIDE, SIDE]))
                for half in gl.static_range(2):
                    _store(halves[half], slopes, row, column + half * DEPTH, buffers, half + 1)
        elif EPILOGUE == "odds":
            chosen = gl.load(vector + row + down)
            tile_odds = odds(_multiply(ring, turn, K), chosen)
            if N % SIDE != 0:
                tile_odds = gl.where((column + across)[None, :] < N, tile_odds, 0.0)
            gl.store(sums + column // SIDE * stride + row + down, gl.sum(tile_odds, 1))
            if KEEP:
                halves = _halves(tile_odds)
                for half in gl.static_range(2):
                    _store(halves[half], out, row, column + half * DEPTH, buffers, half)
        else:  # times GELU's slopes, which arrive in the buffers meanwhile
            tma.store_wait(0)
            mbarrier.expect(loaded, 2 * slopes.block_type.nbytes)
            for half in gl.static_range(2):
                tma.async_copy_global_to_shared(
                    slopes, [row, column + half * DEPTH], loaded, buffers.index(half)
                )
            halves = _halves(_multiply(ring, turn, K))
            mbarrier.wait(loaded, turn >> 1 & 1)
            for half in gl.static_range(2):
                gradient = halves[half] * buffers.index(half).load(halves[half].type.layout).to(gl.float32)
                _store(gradient, slopes, row, column + half * DEPTH, buffers, half)
                total = gl.sum(gradient, 0)
                at = row // SIDE * stride + column + half * DEPTH + gl.arange(0, DEPTH, total.type.layout)
                gl.store(sums + at, total)
        turn += 2
    tma.store_wait(0)


@gluon.jit
def _barriers(COUNT: gl.constexpr) -> gl.tensor:
    barriers = gl.allocate_shared_memory(gl.int64, [COUNT, 1], mbarrier.MBarrierLayout())
    for index in gl.static_range(COUNT):
        mbarrier.init(barriers.index(index), count=1)
    return barriers


@gluon.jit
def _pingpong(
    left: gl.tensor,
    right: gl.tensor,
    out: gl.tensor,
    slopes: gl.tensor,
    vector: gl.tensor,
    sums: gl.tensor,
    stride: gl.tensor,
    tiles: gl.tensor,
    band: gl.tensor,
    N: gl.constexpr,
    K: gl.constexpr,
    EPILOGUE: gl.constexpr,
    KEEP: gl.constexpr,
) -> None:
    lefts = gl.allocate_shared_memory(gl.bfloat16, [STAGES, SIDE, DEPTH], SHARED)
    rights = gl.allocate_shared_memory(
        gl.bfloat16, [STAGES, right.block_shape[0], right.block_shape[1]], SHARED
    )
    first = gl.allocate_shared_memory(gl.bfloat16, [2, SIDE, DEPTH], SHARED)
    second = gl.allocate_shared_memory(gl.bfloat16, [2, SIDE, DEPTH], SHARED)
    ring, loaded = (lefts, rights, _barriers(STAGES), _barriers(STAGES), _barriers(2)), _barriers(2)
    hopper.fence_async_shared()
    arguments = (out, slopes, vector, sums, stride)
    gl.warp_specialize(
        [
            (_finish, (ring, first, loaded.index(0), arguments, tiles, band, N, K, EPILOGUE, KEEP, 0)),
            (_finish, (ring, second, loaded.index(1), arguments, tiles, band, N, K, EPILOGUE, KEEP, 1)),
            (_load, (left, right, ring, tiles, band, N, K)),
        ],
        [4, 1],
        [232, 40],  # registers for each thread
    )


def multiply(
    left: Tensor,
    right: Tensor,
    epilogue: str,
    out: Tensor | None = None,
    slopes: Tensor | None = None,
    vector: Tensor | None = None,
    sums: Tensor | None = None,
    band: int = 1,
) -> None:
    """The tensors that the epilogue has no use for stay None. It needs:

    - `gelu`, `swiglu`: `out`, GELU's bias as `vector`, and in training `slopes`;
    - `odds`: the targets' logits as `vector`, `sums` for each tile's rows, and in training `out`;
    - `slopes`: `right` untransposed, `slopes` to multiply in place, and `sums` for each tile's columns.
    """
    side, depth, backward = SIDE.value, DEPTH.value, epilogue == "slopes"
    columns = right.shape[1] if backward else len(right)
    tiles = len(left) // side * triton.cdiv(columns, side)
    programs = torch.cuda.get_device_properties(left.device).multi_processor_count

    def describe(matrix: Tensor, shape: list[int]) -> TensorDescriptor:
        return TensorDescriptor.from_tensor(matrix, shape, SHARED.value)

    kept = out if epilogue == "odds" else slopes
    _pingpong[(min(tiles, programs),)](
        describe(left, [side, depth]),
        describe(right, [depth, side] if backward else [side, depth]),
        *(describe(left if matrix is None else matrix, [side, depth]) for matrix in (out, slopes)),
        *(left if tensor is None else tensor for tensor in (vector, sums)),
        *(
            0 if sums is None else sums.stride(0),
            tiles,
            band,
            columns,
            left.shape[1],
            epilogue,
            kept is not None,
        ),
    )
