// Sorts, transforms, sparse access, atomics and streaming kernels. Each loops over its work.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include "common.cuh"

// Sorts chunks of 2 * blockDim keys in shared memory.
KERNEL bitonic_sort(uint32_t* keys, int chunks) {
  __shared__ uint32_t s[2048];
  int t = threadIdx.x, n = 2 * blockDim.x;
  BLOCK_STRIDE(c, chunks) {
    s[t] = keys[c * n + t];
    s[t + n / 2] = keys[c * n + t + n / 2];
    for (int size = 2; size <= n; size *= 2)
      for (int stride = size / 2; stride; stride /= 2) {
        __syncthreads();
        int at = 2 * t - (t & (stride - 1));
        uint32_t a = s[at], b = s[at + stride];
        if ((a > b) == !(at & size)) { s[at] = b; s[at + stride] = a; }
      }
    __syncthreads();
    keys[c * n + t] = s[t];
    keys[c * n + t + n / 2] = s[t + n / 2];
  }
}

// Sorts chunks of blockDim keys by their low 20 bits, five bits a pass.
KERNEL radix_sort(uint32_t* keys, int chunks) {
  __shared__ uint32_t s[1024], counts[32][33];
  int t = threadIdx.x, lane = t % 32, warp = t / 32;
  BLOCK_STRIDE(c, chunks) {
    uint32_t key = keys[c * blockDim.x + t];
    for (int shift = 0; shift < 20; shift += 5) {
      counts[warp][lane] = 0;
      __syncwarp();
      uint32_t digit = key >> shift & 31, peers = __match_any_sync(ALL, digit), rank = __popc(peers & ((1u << lane) - 1));
      if (rank == 0) counts[warp][digit] = __popc(peers);
      __syncthreads();
      uint32_t before = 0, total = 0;
      for (int w = 0; w < blockDim.x / 32; w++) { if (w == warp) before = total; total += counts[w][lane]; }
      uint32_t scan = total;
      for (int d = 1; d < 32; d *= 2) { uint32_t up = __shfl_up_sync(ALL, scan, d); if (lane >= d) scan += up; }
      s[__shfl_sync(ALL, scan - total + before, digit) + rank] = key;
      __syncthreads();
      key = s[t];
    }
    keys[c * blockDim.x + t] = key;
  }
}

__device__ float2 times(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

// Radix-2 Stockham transforms of 2 * blockDim points.
KERNEL fft_stockham(float2* data, int chunks) {
  __shared__ float2 s[2][2048];
  int t = threadIdx.x, half = blockDim.x;
  BLOCK_STRIDE(c, chunks) {
    float2* mine = data + c * 2 * half;
    int side = 0;
    s[0][t] = mine[t];
    s[0][t + half] = mine[t + half];
    __syncthreads();
    for (int span = 1; span <= half; span *= 2, side ^= 1) {
      int k = t & (span - 1);
      float2 w, a = s[side][t];
      sincospif(-(float)k / span, &w.y, &w.x);
      float2 b = times(s[side][t + half], w);
      s[side ^ 1][2 * t - k] = {a.x + b.x, a.y + b.y};
      s[side ^ 1][2 * t - k + span] = {a.x - b.x, a.y - b.y};
      __syncthreads();
    }
    mine[t] = s[side][t];
    mine[t + half] = s[side][t + half];
    __syncthreads();
  }
}

// Four 32-point transforms a warp, by shuffles.
KERNEL fft_warp(const float2* in, float2* out, int groups) {
  int lane = threadIdx.x % 32;
  WARP_STRIDE(g, groups) {
    float2 v[4];
    UNROLL for (int j = 0; j < 4; j++) v[j] = in[g * 128 + j * 32 + lane];
    UNROLL for (int d = 16; d; d /= 2) {
      float2 w;
      __sincosf(-3.14159265f * (lane & (d - 1)) / d, &w.y, &w.x);
      UNROLL for (int j = 0; j < 4; j++) {
        float2 o = {__shfl_xor_sync(ALL, v[j].x, d), __shfl_xor_sync(ALL, v[j].y, d)};
        v[j] = lane & d ? times({o.x - v[j].x, o.y - v[j].y}, w) : float2{o.x + v[j].x, o.y + v[j].y};
      }
    }
    UNROLL for (int j = 0; j < 4; j++) out[g * 128 + j * 32 + (__brev(lane) >> 27)] = v[j];
  }
}

// A warp a row; rows hold up to 128 entries.
KERNEL spmv_warp(const int* length, const int* column, const float* value, const float* x, float* y, int rows) {
  WARP_STRIDE(r, rows) {
    float sum = 0;
    for (int j = threadIdx.x % 32; j < length[r]; j += 32) sum += value[r * 128 + j] * x[column[r * 128 + j]];
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) y[r] = sum;
  }
}

KERNEL spmv_ell(const int* __restrict__ column, const double* __restrict__ value, const double* __restrict__ x, double* y, int width, int rows) {
  GRID_STRIDE(r, rows) {
    double sum = 0;
    for (int j = 0; j < width; j++) sum += value[j * rows + r] * x[column[j * rows + r]];
    y[r] = sum;
  }
}

// Sums eight rows of 128 floats a bag.
KERNEL embedding_bag(const int* __restrict__ index, const float4* __restrict__ table, float4* out, int bags) {
  int lane = threadIdx.x % 32;
  WARP_STRIDE(b, bags) {
    float4 sum = {};
    for (int j = 0; j < 8; j++) {
      float4 v = table[index[b * 8 + j] * 32 + lane];
      sum.x += v.x; sum.y += v.y; sum.z += v.z; sum.w += v.w;
    }
    out[b * 32 + lane] = sum;
  }
}

// size is a power of two and factor is odd, so this is a permutation.
KERNEL scatter_permute(const float* in, float* out, uint32_t factor, int size, int n) { GRID_STRIDE(i, n) out[i * factor & (size - 1)] = in[i]; }

KERNEL scatter_atomic(const int* index, const int* value, int* total, unsigned* largest, int n) {
  GRID_STRIDE(i, n) {
    atomicAdd(total + index[i], value[i]);
    if (value[i] % 4 == 0) atomicMax(largest + index[i], value[i]);
  }
}

// Per-block statistics by key in shared memory, merged with global atomics.
KERNEL group_by(const uint32_t* in, unsigned long long* sums, uint32_t* lows, uint32_t* masks, int keys, int n) {
  __shared__ uint32_t sum[1024], low[1024], mask[1024];
  for (int k = threadIdx.x; k < keys; k += blockDim.x) { sum[k] = mask[k] = 0; low[k] = ALL; }
  __syncthreads();
  GRID_STRIDE(i, n) {
    uint32_t v = in[i], k = v % keys;
    atomicAdd(sum + k, v >> 24);
    atomicMin(low + k, v);
    atomicOr(mask + k, 1u << (v >> 16 & 31));
  }
  __syncthreads();
  for (int k = threadIdx.x; k < keys; k += blockDim.x) { atomicAdd(sums + k, sum[k]); atomicMin(lows + k, low[k]); atomicOr(masks + k, mask[k]); }
}

KERNEL binary_search(const int* sorted, const int* query, int* out, int size, int n) {
  GRID_STRIDE(i, n) {
    int low = 0, high = size, q = query[i];
    while (low < high) {
      int middle = (low + high) / 2;
      if (sorted[middle] < q) low = middle + 1; else high = middle;
    }
    out[i] = low;
  }
}

// Compacts each run of 32 values and records its statistics.
KERNEL warp_votes(const uint32_t* in, uint32_t* kept, uint4* stats, int runs) {
  int lane = threadIdx.x % 32;
  WARP_STRIDE(r, runs) {
    uint32_t v = in[r * 32 + lane], keep = __ballot_sync(ALL, v % 3 == 0);
    if (keep >> lane & 1) kept[r * 32 + __popc(keep & ((1u << lane) - 1))] = v;
    uint32_t peers = __match_any_sync(ALL, v & 7), distinct = __popc(__ballot_sync(ALL, __ffs(peers) - 1 == lane));
    uint4 s = {__reduce_add_sync(ALL, v >> 8), __reduce_max_sync(ALL, (uint32_t)__clz(v)), __reduce_xor_sync(ALL, v), distinct};
    if (__any_sync(ALL, v < 1u << 26) && !__all_sync(ALL, v & 1)) s.w += __reduce_min_sync(ALL, v);
    if (lane == 0) stats[r] = s;
  }
}

// Four 16-byte loads in flight a thread.
KERNEL copy_vectors(const uint4* __restrict__ in, uint4* __restrict__ out, int chunks) {
  BLOCK_STRIDE(c, chunks) {
    uint4 v[4];
    UNROLL for (int j = 0; j < 4; j++) v[j] = in[(c * 4 + j) * blockDim.x + threadIdx.x];
    UNROLL for (int j = 0; j < 4; j++) out[(c * 4 + j) * blockDim.x + threadIdx.x] = v[j];
  }
}

__constant__ float taps[25] = {1, 4, 6, 4, 1, 4, 16, 24, 16, 4, 6, 24, 36, 24, 6, 4, 16, 24, 16, 4, 1, 4, 6, 4, 1};

// A 5 x 5 filter over an image 1,024 wide, in tiles of 32 x blockDim.y.
KERNEL conv2d(const float* in, float* out, int tiles) {
  __shared__ float s[36][36];
  int height = tiles / 32 * blockDim.y + blockDim.y;
  BLOCK_STRIDE(c, tiles) {
    int x0 = c % 32 * 32, y0 = c / 32 * blockDim.y;
    for (int y = threadIdx.y; y < blockDim.y + 4; y += blockDim.y)
      for (int x = threadIdx.x; x < 36; x += 32) s[y][x] = in[min(max(y0 + y - 2, 0), height - 1) * 1024 + min(max(x0 + x - 2, 0), 1023)];
    __syncthreads();
    float sum = 0;
    UNROLL for (int j = 0; j < 25; j++) sum += taps[j] * s[threadIdx.y + j / 5][threadIdx.x + j % 5];
    out[(y0 + threadIdx.y) * 1024 + x0 + threadIdx.x] = sum / 256;
    __syncthreads();
  }
}

// Rows of 8 * blockDim bf16 values.
KERNEL layernorm(const uint4* in, const uint4* gain, uint4* out, int rows) {
  __shared__ float2 part[32];
  int t = threadIdx.x;
  BLOCK_STRIDE(r, rows) {
    uint4 raw = in[r * blockDim.x + t], g = gain[t];
    auto *pairs = (__nv_bfloat162*)&raw, *gains = (__nv_bfloat162*)&g;
    float sum = 0, squares = 0;
    UNROLL for (int j = 0; j < 4; j++) { float2 v = __bfloat1622float2(pairs[j]); sum += v.x + v.y; squares += v.x * v.x + v.y * v.y; }
    sum = warp_sum(sum), squares = warp_sum(squares);
    if (t % 32 == 0) part[t / 32] = {sum, squares};
    __syncthreads();
    float2 p = t % 32 < blockDim.x / 32 ? part[t % 32] : float2{};
    float mean = warp_sum(p.x) / (8 * blockDim.x), scale = rsqrtf(warp_sum(p.y) / (8 * blockDim.x) - mean * mean + 1e-5f);
    UNROLL for (int j = 0; j < 4; j++) {
      float2 v = __bfloat1622float2(pairs[j]);
      pairs[j] = __hmul2(__floats2bfloat162_rn((v.x - mean) * scale, (v.y - mean) * scale), gains[j]);
    }
    out[r * blockDim.x + t] = raw;
    __syncthreads();
  }
}

KERNEL half_activations(const __half2* a, const __nv_bfloat162* b, __half2* out, int n) {
  GRID_STRIDE(i, n) {
    __half2 x = a[i], one = __float2half2_rn(1);
    __nv_bfloat162 y = b[i];
    UNROLL for (int j = 0; j < 4; j++) {
      x = __hfma2(x, h2rcp(__hadd2(one, h2exp(__hneg2(x)))), __hmul2(__hgt2(x, __float2half2_rn(0.1f)), __float2half2_rn(0.05f)));
      y = __hmax2(__hfma2(y, y, __float2bfloat162_rn(-0.2f)), __hmul2(y, __float2bfloat162_rn(0.3f)));
    }
    out[i] = __hmin2(__habs2(x), __float22half2_rn(__bfloat1622float2(y)));
  }
}
