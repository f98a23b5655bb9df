// FP64 library calls, integer division, local memory, indirect branches, calls and constant tables.
// Built with --jump-table-density=50, so that the switch becomes an indirect branch (BRX).
#include "common.cuh"

KERNEL black_scholes(const double* in, double2* out, int n) {
  GRID_STRIDE(i, n) {
    double spot = 100 + 60 * in[i], strike = 95, years = 1.5 + 2 * in[n + i], sigma = 0.3, spread = sigma * sqrt(years);
    double d1 = (log(spot / strike) + (0.02 + sigma * sigma / 2) * years) / spread, discounted = strike * exp(-0.02 * years);
    double call = spot * 0.5 * erfc(-d1 * 0.7071067811865476) - discounted * 0.5 * erfc((spread - d1) * 0.7071067811865476);
    out[i] = {call, call - spot + discounted};
  }
}

// Newton's method on Kepler's equation.
KERNEL kepler(const double* in, double* out, int n) {
  GRID_STRIDE(i, n) {
    double mean = 6 * in[i], e = 0.45 + 0.8 * in[n + i], anomaly = mean, s, c;
    for (int step = 0; step < 8; step++) {
      sincos(anomaly, &s, &c);
      double change = (anomaly - e * s - mean) / (1 - e * c);
      anomaly -= change;
      if (fabs(change) < 1e-7) break;
    }
    out[i] = atan2(sqrt(1 - e * e) * s, c - e);
  }
}

KERNEL float_library(const float* in, float* out, int n) {
  GRID_STRIDE(i, n) {
    float x = in[i];
    out[i] = powf(1.5f + x, 2.2f) / sqrtf(1 + x) + sinf(20 * x) * logf(2 + x) + erff(3 * x) + fmodf(100 * x, 7) + cbrtf(x);
  }
}

KERNEL modular_power(const uint32_t* in, uint64_t* out, int n) {
  GRID_STRIDE(i, n) {
    uint64_t modulus = in[i] | 0x80000001u, base = in[n + i], result = 1;
    for (uint32_t e = in[i] >> 24; e; e >>= 1) {
      if (e & 1) result = result * base % modulus;
      base = base * base % modulus;
    }
    out[i] = result ^ __umul64hi(result * 0x9e3779b97f4a7c15, base << 29) ^ (int64_t)(result << 31) / (int64_t)(base + 3);
  }
}

KERNEL euclid(const uint32_t* in, uint32_t* out, int n) {
  GRID_STRIDE(i, n) {
    uint32_t a = in[i], b = in[n + i];
    while (b) { uint32_t r = a % b; a = b; b = r; }
    out[i] = a;
  }
}

// Insertion sort in a local array.
KERNEL local_median(const float* in, float* out, int width, int n) {
  GRID_STRIDE(i, n) {
    float window[64];
    for (int j = 0; j < width; j++) {
      float v = in[j * n + i];
      int k = j;
      for (; k > 0 && window[k - 1] > v; k--) window[k] = window[k - 1];
      window[k] = v;
    }
    out[i] = window[width / 2];
  }
}

// 80 live values under a cap of 64 registers.
KERNEL __launch_bounds__(1024) spilled_lattice(float* state, int steps) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  float v[80];
  UNROLL for (int j = 0; j < 80; j++) v[j] = state[j * n + t];
#pragma unroll 1
  for (int s = 0; s < steps; s++) {
    UNROLL for (int j = 0; j < 80; j++) v[j] = 0.6f * v[j] + 0.4f * v[(j + 1) % 80] * v[(j + 37) % 80];
  }
  UNROLL for (int j = 0; j < 80; j++) state[j * n + t] = v[j];
}

// A bytecode interpreter. Lanes that agree under lane_mask run the same program.
KERNEL interpreter(const uint8_t* code, uint32_t* out, int lane_mask, int length) {
  uint32_t t = blockIdx.x * blockDim.x + threadIdx.x, a = t, b = 0x1234567, c = 1;
  const uint8_t* program = code + (threadIdx.x & lane_mask) + threadIdx.x / 32;
#pragma unroll 1
  for (int pc = 0; pc < length; pc++) {
    switch (program[pc] % 16) {
      case 0: a += b; break;
      case 1: b ^= a >> 3; break;
      case 2: a *= b | 1; break;
      case 3: c += __popc(a); break;
      case 4: a = __funnelshift_l(a, b, c); break;
      case 5: b = __byte_perm(a, b, 0x5140); break;
      case 6: c = max(a, b) - c; break;
      case 7: a = __brev(a) + 1; break;
      case 8: b += a / (c | 1); break;
      case 9: c = __sad(a, b, c); break;
      case 10: a = __dp4a(a, b, c); break;
      case 11: b = __float2uint_rn(sqrtf(a)) + c; break;
      case 12: c ^= __clz(b); break;
      case 13: a = __umulhi(a, b) + c; break;
      case 14: b = __vaddus4(a, c); break;
      case 15: c = a & b | ~a & c; break;
    }
  }
  out[t] = a + b + c;
}

__device__ __noinline__ float ripple(float x) { return __sinf(3 * x) + x * x; }
__device__ __noinline__ float bell(float x) { return __expf(-x * x); }
__device__ __noinline__ float pole(float x) { return 1 / (1 + 25 * x * x); }
__device__ __noinline__ float bisect(float (*f)(float), float low, float high, int depth) {
  float middle = (low + high) / 2;
  return depth ? bisect(f, low, middle, depth - 1) + bisect(f, middle, high, depth - 1) : (high - low) * f(middle);
}

// Recursion and calls through a pointer.
KERNEL recursive_quadrature(const float* in, float* out, int depth, int n) {
  GRID_STRIDE(i, n) {
    int which = i / 16 % 3;
    out[i] = bisect(which == 0 ? ripple : which == 1 ? bell : pole, in[i], 1, depth);
  }
}

struct CrcTable {
  uint32_t entry[256];
  constexpr CrcTable() : entry() {
    for (uint32_t i = 0; i < 256; i++) {
      entry[i] = i;
      for (int bit = 0; bit < 8; bit++) entry[i] = entry[i] >> 1 ^ (entry[i] & 1 ? 0xedb88320 : 0);
    }
  }
};
__constant__ CrcTable crc_table = CrcTable();

// Every lane reads its own entry of a constant table.
KERNEL constant_crc(const uint32_t* in, uint32_t* out, int n) {
  GRID_STRIDE(i, n) {
    uint32_t crc = ~in[i];
    for (int byte = 0; byte < 4; byte++) crc = crc_table.entry[crc & 255] ^ crc >> 8;
    out[i] = ~crc;
  }
}

struct Series {
  float term[1024];
  constexpr Series() : term() { for (int i = 0; i < 1024; i++) term[i] = 1.f / (i + 1); }
};
__constant__ Series series = Series();

// All lanes walk a constant table together.
KERNEL constant_chebyshev(const float* in, float* out, int terms, int n) {
  GRID_STRIDE(i, n) {
    float x = in[i], b1 = 0, b2 = 0;
    for (int k = terms - 1; k > 0; k--) { float b = series.term[k] + 2 * x * b1 - b2; b2 = b1; b1 = b; }
    out[i] = series.term[0] + x * b1 - b2;
  }
}
