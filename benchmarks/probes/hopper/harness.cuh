// Launches a probe and returns the cycle counts that it wrote.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>
#include "../../../validation/wide/kernels/common.cuh"

#define ROLLED _Pragma("unroll 1")
#define WARMED ROLLED for (int pass = 0; pass < 3; pass++)  // The last pass, with warm code, is the one kept.

__device__ inline uint32_t now() {
  uint32_t t;
  asm volatile("mov.u32 %0,%%clock;" : "=r"(t)::"memory");
  return t;
}

struct Shape { int warps, blocks = 1, cluster = 0, shared = 0; };

inline void check(cudaError_t error) {
  if (error) { printf("failed: %s\n", cudaGetErrorString(error)); exit(1); }
}

template <class... P, class... A> std::vector<int> run(void (*kernel)(int*, P...), Shape shape, A... args) {
  static int* out;
  std::vector<int> result(8192);
  if (!out) check(cudaMalloc(&out, 32768));
  check(cudaMemset(out, 0, 32768));
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shape.shared));
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {(unsigned)shape.cluster, 1, 1};
  cudaLaunchConfig_t config = {dim3(shape.blocks), dim3(32 * shape.warps), (size_t)shape.shared, 0, &cluster, shape.cluster > 0};
  check(cudaLaunchKernelEx(&config, kernel, out, args...));
  check(cudaMemcpy(result.data(), out, 32768, cudaMemcpyDeviceToHost));
  return result;
}

inline void print(const std::vector<int>& values, int first, int count, int step = 1) {
  for (int i = 0; i < count; i++) printf(" %d", values[first + i * step]);
}
