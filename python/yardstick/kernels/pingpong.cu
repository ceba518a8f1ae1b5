// The products with an epilogue, for Hopper: two warp groups take turns at the tensor cores.
//
// While one multiplies a tile of 128 x WIDTH, the other finishes its last. A further thread keeps the copy engine
// ahead of both. The CLUSTER blocks of a cluster take tiles that lie one below the other, and share their loads of
// the right operand. The epilogues' arithmetic is that of epilogues.py.
//
// pingpong.py defines N, K, WIDTH, STAGES, CLUSTER, EPILOGUE, KEEP (store what a backward pass needs), and `mma`.

enum { GELU, SWIGLU, ODDS, SLOPES };

constexpr int ACROSS = (N + WIDTH - 1) / WIDTH, DEPTH = 64;
constexpr int LEFT_BYTES = 128 * DEPTH * 2, STAGE_BYTES = LEFT_BYTES + WIDTH * DEPTH * 2;
constexpr int BOX_BYTES = 16 * 64 * 2, WARP_BYTES = 4 * BOX_BYTES;
constexpr float LOG2_E = 1.4426950409f;

// A warp holds 16 rows of each half of a tile. Of each 16 x 64 box, a thread holds 16 pairs of neighbours:
// pair `i` is in row `lane / 4 + i % 2 * 8`, at column `i / 2 * 8 + lane % 4 * 2`.
struct Tile {
  float2 pairs[2][WIDTH / 4];
  int row, column;  // of the warp's first box
};

// A warp's four boxes of shared memory, through which its results leave.
struct Boxes {
  u32 first;
  int stored;

  __device__ void store(const u32* pairs, const Matrix& to, int row, int column) {
    const u32 box = first + stored++ % 4 * BOX_BYTES;
    wait_for_stores<3>();
    UNROLLED(i, 4) write_square(square(box, i), pairs + 4 * i);
    publish();
    if (threadIdx.x % 32 == 0) store_box(box, to, row, column);
    __syncwarp();
  }
};

DEVICE float sigmoid(float negated_base2) { return reciprocal(1 + power_of_2(negated_base2)); }

// And its slope.
DEVICE float2 gelu(float x) {
  constexpr float TWICE_SLOPE = 1.5957691216f, CUBIC = 0.044715f;
  const float share = sigmoid(x * (x * x * (-LOG2_E * TWICE_SLOPE * CUBIC) - LOG2_E * TWICE_SLOPE));
  const float out = x * share;
  return {out, share + (out - out * share) * (x * x * (3 * CUBIC * TWICE_SLOPE) + TWICE_SLOPE)};
}

DEVICE void finish_gelu(Tile& tile, Boxes& boxes, const Matrix& out, const Matrix& slopes, const u32* biases) {
  UNROLLED(box, WIDTH / 64) {
    const int column = tile.column + 64 * box;
    if (N % WIDTH && column >= N) break;
    u32 bias[8];
    UNROLLED(i, 8) bias[i] = __ldg(biases + column / 2 + 4 * i + threadIdx.x % 4);
    UNROLLED(half, 2) {
      u32 activated[16], slope[16];
      UNROLLED(i, 16) {
        const float2 pair = tile.pairs[half][16 * box + i];
        const float2 a = gelu(pair.x + low(bias[i / 2])), b = gelu(pair.y + high(bias[i / 2]));
        activated[i] = pack(a.x, b.x), slope[i] = pack(a.y, b.y);
      }
      boxes.store(activated, out, tile.row + 64 * half, column);
      if (KEEP) boxes.store(slope, slopes, tile.row + 64 * half, column);
    }
  }
}

// Each pair is a gate and a value, so a tile's 128 columns make one box of results.
DEVICE void finish_swiglu(Tile& tile, Boxes& boxes, const Matrix& out, const Matrix& slopes) {
  UNROLLED(half, 2) {
    float activated[32];
    u32 pairs[16];
    UNROLLED(box, 2) {
      UNROLLED(i, 16) {
        const auto [gate, value] = tile.pairs[half][16 * box + i];
        const float share = sigmoid(gate * -LOG2_E), silu = gate * share;
        activated[16 * box + i] = silu * value, pairs[i] = pack((share + silu * (1 - share)) * value, silu);
      }
      if (KEEP) boxes.store(pairs, slopes, tile.row + 64 * half, tile.column + 64 * box);
    }
    const int place = threadIdx.x % 4;  // among the threads of a row, which hold every fourth result
    UNROLLED(i, 16) {
      const u32 held = pack(activated[i / 2 * 4 + i % 2], activated[i / 2 * 4 + i % 2 + 2]);
      const u32 a = __shfl_sync(~0u, held, 2 * place, 4), b = __shfl_sync(~0u, held, 2 * place + 1, 4);
      pairs[i] = __byte_perm(a, b, place < 2 ? 0x5410 : 0x7632);
    }
    boxes.store(pairs, out, tile.row + 64 * half, tile.column / 2);
  }
}

// `chosen` has the target's logit for each of the thread's four rows.
DEVICE void finish_odds(Tile& tile, Boxes& boxes, const Matrix& out, const float* chosen, float* row_sums) {
  float sums[4] = {};
  UNROLLED(box, WIDTH / 64) {
    const int column = tile.column + 64 * box;
    if (N % WIDTH && column >= N) break;
    UNROLLED(half, 2) {
      u32 odds[16];
      UNROLLED(i, 16) {
        auto [a, b] = tile.pairs[half][16 * box + i];
        const int row = 2 * half + i % 2, at = column + i / 2 * 8 + threadIdx.x % 4 * 2;
        a = N % 64 && at >= N ? 0 : power_of_2(fmaf(a, LOG2_E, chosen[row] * -LOG2_E));
        b = N % 64 && at + 1 >= N ? 0 : power_of_2(fmaf(b, LOG2_E, chosen[row] * -LOG2_E));
        sums[row] += a + b, odds[i] = pack(a, b);
      }
      if (KEEP) boxes.store(odds, out, tile.row + 64 * half, column);
    }
  }
  UNROLLED(row, 4) {
    UNROLLED(step, 2) sums[row] += __shfl_xor_sync(~0u, sums[row], 1 << step);
    if (threadIdx.x % 4 == 0) row_sums[tile.row + row / 2 * 64 + row % 2 * 8 + threadIdx.x % 32 / 4] = sums[row];
  }
}

// Multiplies a tile of 128 columns by the slopes that the warp's boxes hold, and sums each column.
DEVICE void finish_slopes(Tile& tile, Boxes& boxes, const Matrix& slopes, float* column_sums) {
  const int lane = threadIdx.x % 32, thread = threadIdx.x % 128, group = threadIdx.x / 128;
  float sums[32] = {};
  UNROLLED(box, 2) UNROLLED(half, 2) {
    u32 pairs[16];
    UNROLLED(i, 4) read_square(square(boxes.first + (2 * box + half) * BOX_BYTES, i), pairs + 4 * i);
    UNROLLED(i, 16) {
      const float2 pair = tile.pairs[half][16 * box + i];
      const float a = pair.x * low(pairs[i]), b = pair.y * high(pairs[i]);
      sums[16 * box + i / 2 * 2] += a, sums[16 * box + i / 2 * 2 + 1] += b, pairs[i] = pack(a, b);
    }
    boxes.store(pairs, slopes, tile.row + 64 * half, tile.column + 64 * box);
  }
  // In each round, a lane hands half of its sums to another row's, which leaves it with four columns.
  UNROLLED(round, 3) UNROLLED(i, 16) {
    const int kept = 16 >> round;
    if (i >= kept) break;
    const float lower = sums[i], upper = sums[i + kept];
    sums[i] = (lane & kept ? upper : lower) + __shfl_xor_sync(~0u, lane & kept ? lower : upper, kept);
  }
  wait_for_stores<3>();  // the four warps then meet in their first boxes
  float* own = (float*)__cvta_shared_to_generic(boxes.first);
  UNROLLED(i, 4) own[lane / 4 * 16 + i / 2 * 8 + lane % 4 * 2 + i % 2] = sums[i];
  sync_threads(3 + group, 128);
  float total = 0;
  UNROLLED(warp, 4) total += own[(warp - thread / 32) * (WARP_BYTES / 4) + thread];
  column_sums[tile.column + thread] = total;
  publish();
  sync_threads(3 + group, 128);
}

// The ring of operands. Each stage has a barrier that says it is filled, and one that the cluster has emptied it.
struct Ring {
  u32 stages, barriers;
  int stage, phase;

  __device__ u32 left() { return stages + stage * STAGE_BYTES; }
  __device__ u32 right() { return left() + LEFT_BYTES; }
  __device__ u32 filled() { return barriers + 16 * stage; }
  __device__ u32 emptied() { return filled() + 8; }
  __device__ void advance() { if (++stage == STAGES) stage = 0, phase ^= 1; }
};

DEVICE void load(Ring& ring, const Matrix& left, const Matrix& right, int row, int column) {
  const int rank = blockIdx.x % CLUSTER, share = rank * ((EPILOGUE == SLOPES ? DEPTH : WIDTH) / CLUSTER);
#pragma unroll 1
  for (int k = 0; k < K; k += DEPTH, ring.advance()) {
    wait(ring.emptied(), ring.phase ^ 1);
    arrive_and_expect(ring.filled(), STAGE_BYTES);
    load_box(ring.left(), left, row, k, ring.filled());
    const u32 to = ring.right() + share * 128;
    if (EPILOGUE != SLOPES) load_box<CLUSTER>(to, right, column + share, k, ring.filled());
    else UNROLLED(i, 2) load_box<CLUSTER>(to + i * 8192, right, k + share, column + 64 * i, ring.filled());
  }
}

// The block's tile number `turn`, once the other group has issued the one before.
DEVICE void multiply(Tile& tile, Ring ring, int turn) {
  const int lane = threadIdx.x % 32, group = turn % 2;
  ring.stage = turn * (K / DEPTH) % STAGES, ring.phase = turn * (K / DEPTH) / STAGES % 2;
  u32 previous = 0;
  sync_threads(1 + group, 256);
#pragma unroll 1
  for (int k = 0; k < K; k += DEPTH, previous = ring.emptied(), ring.advance()) {
    wait(ring.filled(), ring.phase);
    const u64 left = operand(ring.left()), right = operand(ring.right());  // these count 16 bytes
    PTX("wgmma.fence.sync.aligned;" : :);
    UNROLLED(i, 4) UNROLLED(half, 2) {
      mma(tile.pairs[half], left + 512 * half + 2 * i, right + (EPILOGUE == SLOPES ? 128 : 2) * i, i ? 1 : k);
    }
    PTX("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" : :);
    arrive_in_block(previous, lane, k > 0 && lane < CLUSTER);
  }
  signal_threads(2 - group, 256);
  PTX("wgmma.wait_group.sync.aligned 0;" : :);
  arrive_in_block(previous, lane, lane < CLUSTER);
  // Keeps the compiler from reading the results before that wait.
  UNROLLED(half, 2) UNROLLED(i, WIDTH / 4) PTX("" : "+f"(tile.pairs[half][i].x), "+f"(tile.pairs[half][i].y) :);
}

extern "C" __global__ void __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__(384, 1)
    pingpong(const __grid_constant__ Matrix left, const __grid_constant__ Matrix right,
             const __grid_constant__ Matrix out, const __grid_constant__ Matrix slopes, const void* vector,
             float* sums, int stride, int tiles, int band) {
  extern __shared__ __align__(1024) char shared[];
  const u32 stages = __cvta_generic_to_shared(shared), all_boxes = stages + STAGES * STAGE_BYTES;
  const u32 barriers = all_boxes + 8 * WARP_BYTES, boxes_loaded = barriers + 16 * STAGES;
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
  const int cluster = blockIdx.x / CLUSTER, clusters = gridDim.x / CLUSTER;
  // A band of rows sweeps the columns before the next begins.
  auto row_of = [&](int at) {
    return ((at / (band * ACROSS) * band + at % band) * CLUSTER + int(blockIdx.x % CLUSTER)) * 128;
  };
  auto column_of = [&](int at) { return at / band % ACROSS * WIDTH; };
  Ring ring{stages, barriers};
  if (threadIdx.x == 0) {
    UNROLLED(i, STAGES) init_barrier(barriers + 16 * i, 1), init_barrier(barriers + 16 * i + 8, 4 * CLUSTER);
    UNROLLED(i, 8) init_barrier(boxes_loaded + 8 * i, 1);
    PTX("fence.mbarrier_init.release.cluster;" : :);
  }
  sync_cluster();

  if (warp >= 8) {
    PTX("setmaxnreg.dec.sync.aligned.u32 24;" : :);
    if (threadIdx.x == 256)
      for (int at = cluster; at < tiles; at += clusters) load(ring, left, right, row_of(at), column_of(at));
    return sync_cluster();  // no block may end while the other can reach into it
  }
  PTX("setmaxnreg.inc.sync.aligned.u32 240;" : :);
  Boxes boxes{all_boxes + warp * WARP_BYTES};
  const u32 loaded = boxes_loaded + 8 * warp;
  if (warp >= 4) signal_threads(1, 256);
  for (int turn = warp / 4, at; (at = cluster + turn * clusters) < tiles; turn += 2) {
    Tile tile{{}, row_of(at) + warp % 4 * 16, column_of(at)};
    float chosen[4];
    if (EPILOGUE == ODDS)
      UNROLLED(i, 4) chosen[i] = ((const float*)vector)[tile.row + i / 2 * 64 + i % 2 * 8 + lane / 4];
    if (EPILOGUE == SLOPES) {
      wait_for_stores<0>();
      if (lane == 0) {
        arrive_and_expect(loaded, WARP_BYTES);
        UNROLLED(i, 4)
        load_box(boxes.first + i * BOX_BYTES, slopes, tile.row + i % 2 * 64, tile.column + i / 2 * 64, loaded);
      }
      __syncwarp();
    }
    multiply(tile, ring, turn);
    if (EPILOGUE == GELU) finish_gelu(tile, boxes, out, slopes, (const u32*)vector);
    if (EPILOGUE == SWIGLU) finish_swiglu(tile, boxes, out, slopes);
    if (EPILOGUE == ODDS) finish_odds(tile, boxes, out, chosen, sums + u64(tile.column / WIDTH) * stride);
    if (EPILOGUE == SLOPES) {
      wait(loaded, turn / 2 % 2);
      finish_slopes(tile, boxes, slopes, sums + u64(tile.row / 128) * stride);
    }
  }
  wait_for_stores<0>();
  sync_cluster();
}
