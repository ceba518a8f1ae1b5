"""QK-norm and RoPE, in place on packed (batch * context, 3 * width) projections."""

import triton
import triton.language as tl
from torch import Tensor, nn

# ROWS counts heads' vectors, and divides those of 16 tokens.
FORWARD = {"ROWS": 32, "num_warps": 4}
BACKWARD = {"ROWS": 32, "STAGES": 3, "num_warps": 4}


@triton.jit
def _places(
    first: tl.tensor, T: tl.constexpr, H: tl.constexpr, D: tl.constexpr, ROWS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Of the vectors' first halves: in the projections, in their saved copy, and among the angles."""
    vectors, half = first + tl.arange(0, ROWS)[:, None], tl.arange(0, D // 2)[None, :]
    token, within = (vectors // H).to(tl.int64), (tl.program_id(1) * H + vectors % H) * D + half
    return token * (3 * H * D) + within, token * (2 * H * D) + within, vectors // H % T * (D // 2) + half


@triton.jit
def _load_halves(pointers: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    return tl.load(pointers).to(tl.float32), tl.load(pointers + pointers.shape[1]).to(tl.float32)


@triton.jit
def _gains(query_gain: tl.tensor, key_gain: tl.tensor, D: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    half = tl.arange(0, D // 2)[None, :]
    query_a, query_b = _load_halves(query_gain + half)
    key_a, key_b = _load_halves(key_gain + half)
    return tl.where(tl.program_id(1) == 0, query_a, key_a), tl.where(tl.program_id(1) == 0, query_b, key_b)


@triton.jit
def _forward(
    qkv: tl.tensor,
    saved: tl.tensor,
    query_gain: tl.tensor,
    key_gain: tl.tensor,
    cosines: tl.tensor,
    sines: tl.tensor,
    epsilon: tl.tensor,
    T: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    at, copy, angle = _places(tl.program_id(0) * ROWS, T, H, D, ROWS)
    a, b = _load_halves(qkv + at)
    if saved is not None:
        tl.store(saved + copy, a)
        tl.store(saved + copy + D // 2, b)
    inverse = tl.rsqrt(tl.sum(a * a + b * b, 1, keep_dims=True) / D + epsilon)
    gain_a, gain_b = _gains(query_gain, key_gain, D)
    a, b = a * inverse * gain_a, b * inverse * gain_b
    cos, sin = tl.load(cosines + angle), tl.load(sines + angle)
    tl.store(qkv + at, a * cos - b * sin)
    tl.store(qkv + at + D // 2, b * cos + a * sin)


@triton.jit
def _backward(
    d_qkv: tl.tensor,
    saved: tl.tensor,
    query_gain: tl.tensor,
    key_gain: tl.tensor,
    cosines: tl.tensor,
    sines: tl.tensor,
    epsilon: tl.tensor,
    query_sums: tl.tensor,
    key_sums: tl.tensor,
    sums_stride: tl.tensor,
    share: tl.tensor,
    T: tl.constexpr,
    H: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    gain_a, gain_b = _gains(query_gain, key_gain, D)
    sum_a, sum_b = tl.zeros([ROWS, D // 2], tl.float32), tl.zeros([ROWS, D // 2], tl.float32)
    for start in tl.range(0, share, ROWS, num_stages=STAGES):
        at, copy, angle = _places(tl.program_id(0) * share + start, T, H, D, ROWS)
        a, b = _load_halves(saved + copy)
        inverse = tl.rsqrt(tl.sum(a * a + b * b, 1, keep_dims=True) / D + epsilon)
        a, b = a * inverse, b * inverse
        d_a, d_b = _load_halves(d_qkv + at)
        cos, sin = tl.load(cosines + angle), tl.load(sines + angle)
        d_a, d_b = d_a * cos + d_b * sin, d_b * cos - d_a * sin
        sum_a += d_a * a
        sum_b += d_b * b
        d_a, d_b = d_a * gain_a, d_b * gain_b
        along = tl.sum(d_a * a + d_b * b, 1, keep_dims=True) / D
        tl.store(d_qkv + at, (d_a - a * along) * inverse)
        tl.store(d_qkv + at + D // 2, (d_b - b * along) * inverse)
    sums = query_sums if tl.program_id(1) == 0 else key_sums
    part = sums + tl.program_id(0) * sums_stride + tl.arange(0, D // 2)
    tl.store(part, tl.sum(sum_a, 0))
    tl.store(part + D // 2, tl.sum(sum_b, 0))


class NormRope:
    """One layer's forward pass, holding what its backward pass needs."""

    def __init__(
        self, qkv: Tensor, norms: tuple[nn.RMSNorm, nn.RMSNorm], angles: tuple[Tensor, Tensor], training: bool
    ) -> None:
        """`norms` are the queries' and the keys'."""
        rows, width, head_width = len(qkv), qkv.shape[1] // 3, len(norms[0].weight)
        self.gains, heads = [norm.weight for norm in norms], width // head_width
        self.vectors, self.shape = rows * heads, (len(angles[0]), heads, head_width)
        saved = qkv.new_empty(rows, 2 * width) if training else None
        self.shared = (saved, *self.gains, *angles, norms[0].eps)
        _forward[(self.vectors // FORWARD["ROWS"], 2)](qkv, *self.shared, *self.shape, **FORWARD)

    def backward(self, d_qkv: Tensor, sums: dict[Tensor, Tensor]) -> None:
        """In place. Fills the partial `sums` of the two gains."""
        queries, keys = (sums[gain] for gain in self.gains)
        division = (queries.stride(0), self.vectors // len(queries))
        _backward[(len(queries), 2)](d_qkv, *self.shared, queries, keys, *division, *self.shape, **BACKWARD)
