// mma.sync pipelines, TMA stores and multicast, bulk copies, distributed shared memory.
#include <cooperative_groups.h>
#include "common.cuh"

__device__ void mma(float (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
__device__ void mma(int (&d)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// 128 x 128 outputs a block, three cp.async stages of 64 bytes a row. k counts bytes; both inputs are k-major.
template <class Sum, int WARPS> __device__ void pipelined_gemm(const uint8_t* a, const uint8_t* b, Sum* c, int n, int k) {
  constexpr int COLUMNS = 256 / WARPS;
  __shared__ __align__(128) uint8_t pool[3][16384];
  int t = threadIdx.x, lane = t % 32, row = t / 32 % 2 * 64, column = t / 64 * COLUMNS;
  auto at = [&](int stage, int r, int piece) { return shared_address(pool[stage]) + r * 64 + (piece ^ r / 2 % 4) * 16; };
  auto fetch = [&](int step) {
    if (step * 64 < k) {
      UNROLL for (int j = 0; j < 16 / WARPS; j++) {
        int r = j * WARPS * 8 + t / 4;
        copy16(at(step % 3, r, t % 4), a + (blockIdx.y * 128 + r) * k + step * 64 + t % 4 * 16);
        copy16(at(step % 3, 128 + r, t % 4), b + (blockIdx.x * 128 + r) * k + step * 64 + t % 4 * 16);
      }
    }
    copy_commit();
  };
  Sum d[4][COLUMNS / 8][4] = {};
  fetch(0);
  fetch(1);
  for (int step = 0; step * 64 < k; step++) {
    copy_wait<1>();
    __syncthreads();
    fetch(step + 2);
    UNROLL for (int half = 0; half < 2; half++) {
      uint32_t left[4][4], right[4];
      UNROLL for (int i = 0; i < 4; i++) load_matrices(left[i], at(step % 3, row + 16 * i + lane % 16, 2 * half + lane / 16));
      UNROLL for (int j = 0; j < COLUMNS / 16; j++) {
        load_matrices(right, at(step % 3, 128 + column + 16 * j + lane % 16, 2 * half + lane / 16));
        UNROLL for (int i = 0; i < 4; i++) { mma(d[i][2 * j], left[i], right[0], right[2]); mma(d[i][2 * j + 1], left[i], right[1], right[3]); }
      }
    }
  }
  c += (blockIdx.y * 128 + row + lane / 4) * n + blockIdx.x * 128 + column + lane % 4 * 2;
  UNROLL for (int i = 0; i < 4; i++)
    UNROLL for (int j = 0; j < COLUMNS / 8; j++)
      UNROLL for (int e = 0; e < 4; e++) c[(16 * i + e / 2 * 8) * n + 8 * j + e % 2] = d[i][j][e];
}
KERNEL __launch_bounds__(256) gemm_bf16_pipelined(const uint8_t* a, const uint8_t* b, float* c, int n, int k) { pipelined_gemm<float, 8>(a, b, c, n, k); }
KERNEL __launch_bounds__(128) gemm_s8_pipelined(const uint8_t* a, const uint8_t* b, int* c, int n, int k) { pipelined_gemm<int, 4>(a, b, c, n, k); }

// 64 x 64 outputs a block on the FP64 tensor path.
KERNEL __launch_bounds__(128) dgemm_mma(const double* a, const double* b, double* c, int n, int k) {
  __shared__ double left[64][20], right[64][20];
  int t = threadIdx.x, lane = t % 32, row = t / 64 * 32 + lane / 4, column = t / 32 % 2 * 32;
  double d[4][4][2] = {};
  for (int base = 0; base < k; base += 16) {
    UNROLL for (int j = 0; j < 8; j++) {
      int r = 8 * j + t / 16;
      left[r][t % 16] = a[(blockIdx.y * 64 + r) * k + base + t % 16];
      right[r][t % 16] = b[(blockIdx.x * 64 + r) * k + base + t % 16];
    }
    __syncthreads();
    UNROLL for (int s = 0; s < 16; s += 4)
      UNROLL for (int i = 0; i < 4; i++)
        UNROLL for (int j = 0; j < 4; j++)
          asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
              : "+d"(d[i][j][0]), "+d"(d[i][j][1]) : "d"(left[row + 8 * i][s + lane % 4]), "d"(right[column + 8 * j + lane / 4][s + lane % 4]));
    __syncthreads();
  }
  UNROLL for (int i = 0; i < 4; i++)
    UNROLL for (int j = 0; j < 4; j++)
      *(double2*)(c + (blockIdx.y * 64 + row + 8 * i) * n + blockIdx.x * 64 + column + 8 * j + lane % 4 * 2) = {d[i][j][0], d[i][j][1]};
}

// Scales 64 x 32 tiles of a matrix 1,024 floats wide: TMA in, one tile ahead, and TMA out.
KERNEL tma_scale(const __grid_constant__ CUtensorMap in, const __grid_constant__ CUtensorMap out, int tiles) {
  __shared__ __align__(128) float4 source[2][512], result[2][512];
  __shared__ uint64_t bars[2];
  auto fetch = [&](int c, int side) {
    barrier_expect(shared_address(bars + side), 8192);
    tma_load(shared_address(source[side]), &in, c % 16 * 64, c / 16 * 32, shared_address(bars + side));
  };
  if (threadIdx.x == 0) {
    barrier_init(shared_address(bars), 1);
    barrier_init(shared_address(bars + 1), 1);
    proxy_fence();
    fetch(blockIdx.x, 0);
  }
  int step = 0;
  BLOCK_STRIDE(c, tiles) {
    int side = step % 2;
    if (threadIdx.x == 0) {
      if (c + gridDim.x < tiles) fetch(c + gridDim.x, side ^ 1);
      bulk_wait_read<1>();
    }
    __syncthreads();
    barrier_wait(shared_address(bars + side), step++ / 2 % 2);
    for (int i = threadIdx.x; i < 512; i += blockDim.x) { float4 v = source[side][i]; result[side][i] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w}; }
    proxy_fence();
    __syncthreads();
    if (threadIdx.x == 0) { tma_store(&out, c % 16 * 64, c / 16 * 32, shared_address(result[side])); bulk_commit(); }
  }
  if (threadIdx.x == 0) bulk_wait<0>();
}

// One thread copies 8 KB pieces through four buffers.
KERNEL bulk_copy(const uint8_t* in, uint8_t* out, int pieces) {
  __shared__ __align__(128) uint8_t pool[4][8192];
  __shared__ uint64_t bars[4];
  if (threadIdx.x) return;
  for (int s = 0; s < 4; s++) barrier_init(shared_address(bars + s), 1);
  proxy_fence();
  size_t first = (size_t)blockIdx.x * pieces;
  for (int i = -2; i < pieces; i++) {
    if (int next = i + 2; next < pieces) {
      bulk_wait_read<1>();
      barrier_expect(shared_address(bars + next % 4), 8192);
      bulk_load(shared_address(pool[next % 4]), in + (first + next) * 8192, 8192, shared_address(bars + next % 4));
    }
    if (i < 0) continue;
    barrier_wait(shared_address(bars + i % 4), i / 4 % 2);
    bulk_store(out + (first + i) * 8192, shared_address(pool[i % 4]), 8192);
    bulk_commit();
  }
  bulk_wait<0>();
}

// Each block fetches 32 rows of 64 floats for its whole cluster (at most 4), then weighs all the rows.
KERNEL tma_multicast(const __grid_constant__ CUtensorMap in, float* out, int steps) {
  auto cluster = cooperative_groups::this_cluster();
  __shared__ __align__(128) float tile[4][2048];
  __shared__ uint64_t full;
  int size = cluster.num_blocks(), rank = cluster.block_rank();
  uint32_t bar = shared_address(&full);
  if (threadIdx.x == 0) { barrier_init(bar, 1); asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
  float sum = 0;
  for (int step = 0; step < steps; step++) {
    cluster.sync();
    if (threadIdx.x == 0) {
      barrier_expect(bar, 8192 * size);
      asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0],[%1,{%2,%3}],[%4],%5;"
                   ::"r"(shared_address(tile[rank])), "l"(&in), "r"(step * 64), "r"(blockIdx.x * 32), "r"(bar), "h"((uint16_t)((1 << size) - 1)) : "memory");
    }
    barrier_wait(bar, step % 2);
    for (int i = threadIdx.x; i < 2048 * size; i += blockDim.x) sum += tile[i / 2048][i % 2048] * (rank + 1);
  }
  cluster.sync();
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

// A histogram whose bins are spread over the cluster's shared memory, 2,048 a block.
KERNEL cluster_histogram(const uint32_t* in, int* out, int n) {
  auto cluster = cooperative_groups::this_cluster();
  __shared__ int bins[2048];
  for (int i = threadIdx.x; i < 2048; i += blockDim.x) bins[i] = 0;
  cluster.sync();
  GRID_STRIDE(i, n) atomicAdd(cluster.map_shared_rank(bins, in[i] >> 11 & (cluster.num_blocks() - 1)) + in[i] % 2048, 1);
  cluster.sync();
  for (int i = threadIdx.x; i < 2048; i += blockDim.x) out[blockIdx.x * 2048 + i] = bins[i];
}

// Each block sums its cluster's vectors through distributed shared memory.
KERNEL cluster_all_reduce(const float4* in, float4* out, int steps) {
  auto cluster = cooperative_groups::this_cluster();
  __shared__ float4 mine[2][1024];
  for (int step = 0; step < steps; step++) {
    int at = (step * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    mine[step % 2][threadIdx.x] = in[at];
    cluster.sync();
    float4 sum = {};
    for (int r = 0; r < cluster.num_blocks(); r++) {
      float4 v = cluster.map_shared_rank(mine[step % 2], r)[threadIdx.x];
      sum.x += v.x; sum.y += v.y; sum.z += v.z; sum.w += v.w;
    }
    out[at] = sum;
  }
  cluster.sync();
}
