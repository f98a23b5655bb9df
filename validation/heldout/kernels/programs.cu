// Programs that share no code with the other sets, beyond the helpers. Each loops over its work.
#include <cuda_fp16.h>
#include <mma.h>
#include "../../wide/kernels/common.cuh"

// Nearest of 32 centres in 8 dimensions.
KERNEL kmeans_assign(const float* points, const float4* centres, int* label, int n) {
  __shared__ float4 s[64];
  for (int j = threadIdx.x; j < 64; j += blockDim.x) s[j] = centres[j];
  __syncthreads();
  GRID_STRIDE(i, n) {
    float p[8], best = 1e30f;
    int nearest = 0;
    UNROLL for (int d = 0; d < 8; d++) p[d] = points[d * n + i];
#pragma unroll 4
    for (int c = 0; c < 32; c++) {
      float distance = 0;
      UNROLL for (int d = 0; d < 8; d++) { float gap = p[d] - ((float*)s)[c * 8 + d]; distance += gap * gap; }
      if (distance < best) { best = distance; nearest = c; }
    }
    label[i] = nearest;
  }
}

// Smith-Waterman by anti-diagonals: blockDim letters against `length`.
KERNEL align_sequences(const uint8_t* a, const uint8_t* b, int* score, int length) {
  __shared__ int diagonal[3][1025];
  int t = threadIdx.x, best = 0, letter = a[blockIdx.x * blockDim.x + t];
  for (int j = 0; j < 3; j++) { diagonal[j][t + 1] = 0; if (t == 0) diagonal[j][0] = 0; }
  __syncthreads();
  for (int d = 0; d < length + blockDim.x - 1; d++) {
    int *now = diagonal[d % 3], *last = diagonal[(d + 2) % 3], *older = diagonal[(d + 1) % 3], cell = 0;
    if (d >= t && d - t < length) cell = max(max(older[t] + (letter == b[d - t] ? 2 : -1), 0), max(last[t], last[t + 1]) - 1);
    now[t + 1] = cell;
    best = max(best, cell);
    __syncthreads();
  }
  score[blockIdx.x * blockDim.x + t] = best;
}

// Prices a path-dependent option with Philox random numbers.
KERNEL monte_carlo(float* out, int steps) {
  uint32_t t = blockIdx.x * blockDim.x + threadIdx.x;
  float price = 100, total = 0;
  for (int s = 0; s < steps; s++) {
    uint4 c = {t, (uint32_t)s, 0, 0};
    UNROLL for (uint32_t r = 0; r < 10; r++)
      c = {__umulhi(0xcd9e8d57, c.z) ^ c.y ^ r * 0x9e3779b9, 0xcd9e8d57 * c.z, __umulhi(0xd2511f53, c.x) ^ c.w ^ r * 0xbb67ae85, 0xd2511f53 * c.x};
    float normal = sqrtf(-2 * logf((c.x + 1.f) * 0x1p-32f)) * cospif(c.y * 0x1p-31f);
    price *= expf(0.0001f + 0.02f * normal);
    total += price;
  }
  out[t] = fmaxf(total / steps - 100, 0);
}

// The nearest of `count` spheres along each ray, shaded.
KERNEL trace_spheres(const float4* __restrict__ spheres, uchar4* image, int count, int n) {
  GRID_STRIDE(i, n) {
    float x = i % 128 / 128.f - 0.5f, y = i / 128 % 32 / 32.f - 0.5f, z = rsqrtf(x * x + y * y + 1), nearest = 1e9f, shade = 0;
    x *= z, y *= z;
    for (int j = 0; j < count; j++) {
      float4 s = spheres[j];
      float depth = s.z + 1.5f, radius = 0.15f + 0.2f * s.w, along = x * s.x + y * s.y + z * depth;
      float gap = along * along - (s.x * s.x + s.y * s.y + depth * depth) + radius * radius;
      if (gap > 0 && along - sqrtf(gap) < nearest) { nearest = along - sqrtf(gap); shade = fmaxf((depth - nearest * z) / radius, 0); }
    }
    image[i] = make_uchar4(255 * shade, 255 * shade * shade, 64, 255);
  }
}

// Walks an open-addressed table until the key or an empty slot turns up.
KERNEL hash_join(const uint32_t* table, const uint32_t* keys, int* found, int mask, int n) {
  GRID_STRIDE(i, n) {
    uint32_t key = keys[i], slot = key * 2654435761u >> 8 & mask;
    while (table[slot] != key && table[slot] % 3) slot = (slot + 1) & mask;
    found[i] = table[slot] == key ? (int)slot : -1;
  }
}

// One FP64 tridiagonal system of at most 24 unknowns a thread.
KERNEL tridiagonal(const double* diagonal, double* x, int size, int n) {
  GRID_STRIDE(i, n) {
    double upper[24], right[24], u = 0, r = 0;
    for (int j = 0; j < size; j++) {
      double pivot = 3 + diagonal[j * n + i] - u;
      upper[j] = u = 1 / pivot;
      right[j] = r = (x[j * n + i] - r) * u;
    }
    for (int j = size - 2; j >= 0; j--) x[j * n + i] = r = right[j] - upper[j] * r;
  }
}

// A D2Q9 lattice Boltzmann step on a ring of rows 256 wide.
KERNEL lattice_boltzmann(const float* __restrict__ in, float* __restrict__ out, int n) {
  GRID_STRIDE(i, n) {
    float f[9], density = 0, ux = 0, uy = 0;
    UNROLL for (int q = 0; q < 9; q++) {
      int from = i - (q % 3 - 1) - 256 * (q / 3 - 1);
      f[q] = 1 + in[q * n + (from < 0 ? from + n : from >= n ? from - n : from)];
      density += f[q], ux += (q % 3 - 1) * f[q], uy += (q / 3 - 1) * f[q];
    }
    ux /= density, uy /= density;
    UNROLL for (int q = 0; q < 9; q++) {
      float along = (q % 3 - 1) * ux + (q / 3 - 1) * uy, weight = q == 4 ? 4 / 9.f : q % 2 ? 1 / 9.f : 1 / 36.f;
      out[q * n + i] = f[q] + 1.2f * (weight * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy)) - f[q]);
    }
  }
}

// A matrix of 4-bit weights, 1,024 a row, times a half vector.
KERNEL gemv_int4(const uint32_t* __restrict__ weights, const uint4* __restrict__ x, float* y, int rows) {
  int lane = threadIdx.x % 32;
  WARP_STRIDE(r, rows) {
    float sum = 0;
    UNROLL for (int j = 0; j < 4; j++) {
      uint32_t packed = weights[r * 128 + j * 32 + lane];
      uint4 v = x[j * 32 + lane];
      __half2 part = {};
      UNROLL for (int e = 0; e < 4; e++) {
        uint32_t bits = packed >> 4 * e & 0x000f000f | 0x64006400;
        part = __hfma2(__hsub2(*(__half2*)&bits, __float2half2_rn(1032)), ((__half2*)&v)[e], part);
      }
      sum += __low2float(part) + __high2float(part);
    }
    sum = warp_sum(sum);
    if (lane == 0) y[r] = sum;
  }
}

// Floyd-Warshall on graphs of 64 nodes.
KERNEL shortest_paths(int* distance, int graphs) {
  __shared__ int d[64][64];
  BLOCK_STRIDE(g, graphs) {
    for (int i = threadIdx.x; i < 4096; i += blockDim.x) d[i / 64][i % 64] = distance[g * 4096 + i];
    __syncthreads();
    for (int k = 0; k < 64; k++) {
      for (int i = threadIdx.x; i < 4096; i += blockDim.x)
        if (int through = d[i / 64][k] + d[k][i % 64]; through < d[i / 64][i % 64]) d[i / 64][i % 64] = through;
      __syncthreads();
    }
    for (int i = threadIdx.x; i < 4096; i += blockDim.x) distance[g * 4096 + i] = d[i / 64][i % 64];
  }
}

// Four 64-wide ReLU layers with the weights in shared memory; 16 samples a warp, at most 8 warps.
KERNEL __launch_bounds__(256) mlp_wmma(const __half* in, const __half* weights, __half* out, int batches) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) __half w[64][72], hidden[8][16][72];
  for (int i = threadIdx.x; i < 4096; i += blockDim.x) w[i / 64][i % 64] = weights[i];
  __syncthreads();
  __half* mine = hidden[threadIdx.x / 32][0];
  WARP_STRIDE(b, batches) {
    fragment<matrix_a, 16, 16, 16, __half, row_major> x[4];
    UNROLL for (int k = 0; k < 4; k++) load_matrix_sync(x[k], in + b * 1024 + 16 * k, 64);
#pragma unroll 1
    for (int layer = 0; layer < 4; layer++) {
      UNROLL for (int j = 0; j < 4; j++) {
        fragment<accumulator, 16, 16, 16, __half> sum;
        fill_fragment(sum, 0);
        UNROLL for (int k = 0; k < 4; k++) {
          fragment<matrix_b, 16, 16, 16, __half, row_major> right;
          load_matrix_sync(right, &w[16 * k][16 * j], 72);
          mma_sync(sum, x[k], right, sum);
        }
        UNROLL for (int e = 0; e < sum.num_elements; e++) sum.x[e] = __hmax(sum.x[e], 0);
        store_matrix_sync(mine + 16 * j, sum, 72, mem_row_major);
      }
      __syncwarp();
      UNROLL for (int k = 0; k < 4; k++) load_matrix_sync(x[k], mine + 16 * k, 72);
      __syncwarp();
    }
    for (int i = threadIdx.x % 32; i < 128; i += 32) ((uint4*)out)[b * 128 + i] = *(uint4*)(mine + i / 8 * 72 + i % 8 * 8);
    __syncwarp();
  }
}

// A 32 x 32 TF32 Gram matrix a warp, straight from global memory.
KERNEL __launch_bounds__(512) gram_tf32(const float* in, float* out, int depth) {
  using namespace nvcuda::wmma;
  int warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  const float* x = in + warp * 32 * depth;
  fragment<accumulator, 16, 16, 8, float> sum[4];
  UNROLL for (int j = 0; j < 4; j++) fill_fragment(sum[j], 0);
  for (int k = 0; k < depth; k += 8) {
    fragment<matrix_a, 16, 16, 8, precision::tf32, col_major> left[2];
    fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> right[2];
    UNROLL for (int j = 0; j < 2; j++) {
      load_matrix_sync(left[j], x + k * 32 + 16 * j, 32);
      load_matrix_sync(right[j], x + k * 32 + 16 * j, 32);
      UNROLL for (int e = 0; e < 4; e++) { left[j].x[e] = __float_to_tf32(left[j].x[e]); right[j].x[e] = __float_to_tf32(right[j].x[e]); }
    }
    UNROLL for (int j = 0; j < 4; j++) mma_sync(sum[j], left[j / 2], right[j % 2], sum[j]);
  }
  UNROLL for (int j = 0; j < 4; j++) store_matrix_sync(out + warp * 1024 + j / 2 * 512 + j % 2 * 16, sum[j], 32, mem_row_major);
}

#define R8(d, o) "+f"(d[o]), "+f"(d[o + 1]), "+f"(d[o + 2]), "+f"(d[o + 3]), "+f"(d[o + 4]), "+f"(d[o + 5]), "+f"(d[o + 6]), "+f"(d[o + 7])

// Each warpgroup applies a 64 x 64 matrix to 64 rows again and again, the rows staying in registers.
KERNEL __launch_bounds__(512) recurrent_wgmma(const uint32_t* weights, uint32_t* state, int steps) {
  __shared__ __align__(1024) uint32_t w[2048];
  for (int i = threadIdx.x; i < 2048; i += blockDim.x) w[i] = weights[i];
  proxy_fence();
  __syncthreads();
  int t = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  uint32_t x[16];
  UNROLL for (int j = 0; j < 16; j++) x[j] = state[j * n + t];
  uint64_t tile = (shared_address(w) & 0x3FFFF) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
  float d[32] = {};
#pragma unroll 1
  for (int s = 0; s < steps; s++) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL for (int k = 0; k < 4; k++)
      asm volatile("{.reg .pred p; setp.ne.b32 p,%37,0; wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
                   "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31},"
                   "{%32,%33,%34,%35},%36,p,1,1,0;}"
                   : R8(d, 0), R8(d, 8), R8(d, 16), R8(d, 24)
                   : "r"(x[4 * k]), "r"(x[4 * k + 1]), "r"(x[4 * k + 2]), "r"(x[4 * k + 3]), "l"(tile + 2 * k), "r"(k));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : R8(d, 0), R8(d, 8), R8(d, 16), R8(d, 24)::"memory");
    UNROLL for (int j = 0; j < 16; j++) {
      __half2 pair = __floats2half2_rn(fminf(fmaxf(d[2 * j], -1), 1), fminf(fmaxf(d[2 * j + 1], -1), 1));
      x[j] = *(uint32_t*)&pair;
    }
  }
  UNROLL for (int j = 0; j < 16; j++) state[j * n + t] = x[j];
}
