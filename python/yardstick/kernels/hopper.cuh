// Hopper's instructions as functions. The PTX manual describes each. Shared memory is addressed by u32.

typedef unsigned u32;
typedef unsigned long long u64;

#define DEVICE static __device__ __forceinline__
#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)
#define PTX(...) asm volatile(__VA_ARGS__ : "memory")

// Barriers in shared memory. One flips its phase when its arrivals, and the bytes that it expects, have come.

DEVICE void init_barrier(u32 barrier, int arrivals) {
  PTX("mbarrier.init.shared::cta.b64 [%0], %1;" : : "r"(barrier), "r"(arrivals));
}

DEVICE void wait(u32 barrier, int phase) {
  PTX("{.reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra AGAIN;}"
      : : "r"(barrier), "r"(phase));
}

DEVICE void arrive_and_expect(u32 barrier, int bytes) {
  PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" : : "r"(barrier), "r"(bytes));
}

DEVICE void arrive_in_block(u32 barrier, int block, bool wanted) {
  PTX("{.reg .pred wanted; .reg .b32 there; setp.ne.b32 wanted, %2, 0;"
      "@wanted mapa.shared::cluster.u32 there, %0, %1; @wanted mbarrier.arrive.shared::cluster.b64 _, [there];}"
      : : "r"(barrier), "r"(block), "r"(int(wanted)));
}

DEVICE void sync_cluster() {
  __syncwarp();
  PTX("barrier.cluster.arrive; barrier.cluster.wait;" : :);
}

// Numbered barriers, among some of a block's threads.

DEVICE void sync_threads(int number, int threads) { PTX("bar.sync %0, %1;" : : "r"(number), "r"(threads)); }

DEVICE void signal_threads(int number, int threads) { PTX("bar.arrive %0, %1;" : : "r"(number), "r"(threads)); }

// The copy engine (TMA) moves boxes of a matrix. Past its edge, it loads zeros and stores nothing.

struct __align__(64) Matrix {
  char description[128];
};

#define LOAD_BOX "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"

// Into the same place in `BLOCKS` blocks of the cluster.
template <int BLOCKS = 1>
DEVICE void load_box(u32 to, const Matrix& from, int row, int column, u32 barrier) {
  if (BLOCKS == 1)
    PTX(LOAD_BOX " [%0], [%1, {%2, %3}], [%4];" : : "r"(to), "l"(&from), "r"(column), "r"(row), "r"(barrier));
  else
    PTX(LOAD_BOX ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
        : : "r"(to), "l"(&from), "r"(column), "r"(row), "r"(barrier), "h"(short((1 << BLOCKS) - 1)));
}

DEVICE void store_box(u32 from, const Matrix& to, int row, int column) {
  PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%2, %3}], [%0]; cp.async.bulk.commit_group;"
      : : "r"(from), "l"(&to), "r"(column), "r"(row));
}

// Until all but the warp's last `PENDING` stores have been read.
template <int PENDING>
DEVICE void wait_for_stores() {
  PTX("cp.async.bulk.wait_group.read %0;" : : "n"(PENDING));
  __syncwarp();
}

// Orders the warp's accesses to shared memory before the copy engine's.
DEVICE void publish() {
  PTX("fence.proxy.async.shared::cta;" : :);
  __syncwarp();
}

// A box has rows of 128 bytes, whose 16-byte pieces are swizzled: piece `i` of row `r` lies at `i ^ r % 8`.

// This lane's address in the `nth` 16 x 16 square of a 16-row box.
DEVICE u32 square(u32 box, int nth) {
  const int lane = threadIdx.x % 32;
  return box + lane % 16 * 128 + ((2 * nth + lane / 16) ^ lane % 8) * 16;
}

DEVICE void write_square(u32 at, const u32* pairs) {
  PTX("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
      : : "r"(at), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]));
}

DEVICE void read_square(u32 at, u32* pairs) {
  PTX("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3]) : "r"(at));
}

// A swizzled operand for the tensor cores: 1,024 bytes to the next 8 rows, and 8,192 to the next box.
DEVICE u64 operand(u32 at) { return (at & 0x3ffff) >> 4 | 512ull << 16 | 64ull << 32 | 1ull << 62; }

// Pairs of bf16, and fast arithmetic.

DEVICE u32 pack(float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}

DEVICE float low(u32 pair) { return __uint_as_float(pair << 16); }

DEVICE float high(u32 pair) { return __uint_as_float(pair & 0xffff0000); }

DEVICE float power_of_2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
