"""Compiles and launches `pingpong.cu`, through the NVRTC and CUDA bindings that come with torch.

It is CUDA C++ because Triton 3.6 can neither share loads within a cluster, nor make tiles 192 wide.
"""

import ctypes
import hashlib
import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from cuda.bindings import driver, nvrtc
from torch import Tensor
from triton.runtime.cache import get_cache_manager

from yardstick.kernels.tiles import TILE_ROWS

WIDTHS = {"gelu": 128, "swiglu": 128, "odds": 192, "slopes": 128}  # of a tile
SHARED_BYTES = 225 << 10
RING_BYTES = 160 << 10  # of those; the rest holds results on their way out, and barriers
THREADS = 384


class Variant(NamedTuple):
    """What the kernel is compiled for."""

    epilogue: str
    n: int
    k: int
    keep: int
    cluster: int


def _checked(answer: tuple[Any, ...]) -> Any:
    status, *values = answer
    if status:
        raise RuntimeError(status.name)
    return values[0] if len(values) == 1 else values


def _source(variant: Variant) -> str:
    width = WIDTHS[variant.epilogue]
    constants = {**variant._asdict(), "width": width, "stages": RING_BYTES // (128 * (TILE_ROWS + width))}
    held = width // 2  # the instruction names each of a thread's accumulators
    registers = ", ".join(f"%{index}" for index in range(held))
    operands = ", ".join(f'"+f"(pairs[{index // 2}].{"xy"[index % 2]})' for index in range(held))
    mma = f"""DEVICE void mma(float2* pairs, u64 left, u64 right, int add) {{
      asm volatile("{{.reg .pred add; setp.ne.b32 add, %{held + 2}, 0;"
        "wgmma.mma_async.sync.aligned.m64n{width}k16.f32.bf16.bf16 {{{registers}}}, %{held}, %{held + 1},"
        "add, 1, 1, 0, {int(variant.epilogue == "slopes")};}}"
        : {operands} : "l"(left), "l"(right), "r"(add));
    }}"""
    header, kernel = (Path(__file__).with_name(name).read_text() for name in ("hopper.cuh", "pingpong.cu"))
    defines = (f"#define {name.upper()} {str(value).upper()}" for name, value in constants.items())
    return "\n".join([header, *defines, mma, "#line 1", kernel])


def compile_kernel(variant: Variant) -> bytes:
    source = _source(variant).encode()
    stored = get_cache_manager(hashlib.sha256(source + repr(nvrtc.nvrtcVersion()).encode()).hexdigest())
    if path := stored.get_file("pingpong.cubin"):
        return Path(path).read_bytes()
    program = _checked(nvrtc.nvrtcCreateProgram(source, b"pingpong.cu", 0, [], []))
    if nvrtc.nvrtcCompileProgram(program, 2, [b"-arch=sm_90a", b"-std=c++17"])[0]:
        log = bytes(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
        nvrtc.nvrtcGetProgramLog(program, log)
        raise RuntimeError(log.decode())
    binary = bytes(_checked(nvrtc.nvrtcGetCUBINSize(program)))
    _checked(nvrtc.nvrtcGetCUBIN(program, binary))
    stored.put(binary, "pingpong.cubin")
    return binary


@cache
def _kernel(variant: Variant, _: torch.device) -> Any:
    module = _checked(driver.cuModuleLoadData(compile_kernel(variant)))
    kernel = _checked(driver.cuModuleGetFunction(module, b"pingpong"))
    limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    _checked(driver.cuFuncSetAttribute(kernel, limit, SHARED_BYTES))
    return kernel


def _boxes(matrix: Tensor, rows: int) -> Tensor:
    """The matrix as the copy engine sees it, in boxes of 64 columns.

    The bindings' own CUtensorMap may lack the 64-byte alignment that it needs. A tensor has it.
    """
    described = torch.empty(128, dtype=torch.uint8, device="cpu")
    status = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(
        ctypes.c_void_p(described.data_ptr()),
        int(driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_BFLOAT16),
        2,
        ctypes.c_void_p(matrix.data_ptr()),
        (ctypes.c_uint64 * 2)(*reversed(matrix.shape)),
        (ctypes.c_uint64 * 1)(matrix.stride(0) * matrix.itemsize),
        (ctypes.c_uint32 * 2)(64, rows),
        (ctypes.c_uint32 * 2)(1, 1),
        int(driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE),
        int(driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B),
        int(driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B),
        int(driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
    )
    return _checked((driver.CUresult(status), described))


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
    width, backward, down = WIDTHS[epilogue], epilogue == "slopes", len(left) // TILE_ROWS
    columns, cluster = right.shape[1] if backward else len(right), math.gcd(down, 2)
    keep = int((out if epilogue == "odds" else slopes) is not None)
    kernel = _kernel(Variant(epilogue, columns, left.shape[1], keep, cluster), left.device)
    tiles = down // cluster * -(-columns // width)
    clusters = min(tiles, torch.cuda.get_device_properties(left.device).multi_processor_count // cluster)
    matrices = (
        _boxes(left, TILE_ROWS),
        _boxes(right, (64 if backward else width) // cluster),
        *(_boxes(left if matrix is None else matrix, 16) for matrix in (out, slopes)),
    )
    scalars = (
        *(ctypes.c_void_p(0 if tensor is None else tensor.data_ptr()) for tensor in (vector, sums)),
        *map(ctypes.c_int, (0 if sums is None else sums.stride(0), tiles, max(band // cluster, 1))),
    )
    arguments = (ctypes.c_void_p * 9)(*map(Tensor.data_ptr, matrices), *map(ctypes.addressof, scalars))
    launch = (clusters * cluster, 1, 1, THREADS, 1, 1, SHARED_BYTES, torch.cuda.current_stream().cuda_stream)
    _checked(driver.cuLaunchKernel(kernel, *launch, ctypes.addressof(arguments), 0))
