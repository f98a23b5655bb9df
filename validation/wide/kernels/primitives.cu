// Block and warp primitives from NVIDIA's CUB.
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include "common.cuh"

KERNEL __launch_bounds__(256) cub_radix_sort(uint32_t* keys, int chunks) {
  using Sort = cub::BlockRadixSort<uint32_t, 256, 8>;
  __shared__ Sort::TempStorage temp;
  BLOCK_STRIDE(c, chunks) {
    uint32_t mine[8];
    cub::LoadDirectStriped<256>(threadIdx.x, keys + c * 2048, mine);
    Sort(temp).SortBlockedToStriped(mine, 0, 16);
    cub::StoreDirectStriped<256>(threadIdx.x, keys + c * 2048, mine);
    __syncthreads();
  }
}

KERNEL __launch_bounds__(384) cub_scan(const int* in, int* out, int chunks) {
  using Load = cub::BlockLoad<int, 384, 7, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, 384>;
  using Store = cub::BlockStore<int, 384, 7, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  __shared__ union { Load::TempStorage load; Scan::TempStorage scan; Store::TempStorage store; } temp;
  BLOCK_STRIDE(c, chunks) {
    int mine[7];
    Load(temp.load).Load(in + c * 2688, mine);
    __syncthreads();
    Scan(temp.scan).ExclusiveSum(mine, mine);
    __syncthreads();
    Store(temp.store).Store(out + c * 2688, mine);
    __syncthreads();
  }
}

KERNEL __launch_bounds__(512) cub_reduce(const double* in, double* out, int chunks) {
  using Reduce = cub::BlockReduce<double, 512>;
  __shared__ Reduce::TempStorage temp;
  BLOCK_STRIDE(c, chunks) {
    double mine[4];
    cub::LoadDirectBlocked(threadIdx.x, in + c * 2048, mine);
    double sum = Reduce(temp).Sum(mine);
    if (threadIdx.x == 0) out[c] = sum;
    __syncthreads();
  }
}

KERNEL __launch_bounds__(512) cub_warp_merge_sort(float* keys, int runs) {
  using Sort = cub::WarpMergeSort<float, 4>;
  __shared__ Sort::TempStorage temp[16];
  WARP_STRIDE(r, runs) {
    float mine[4];
    cub::LoadDirectBlocked(threadIdx.x % 32, keys + r * 128, mine);
    Sort(temp[threadIdx.x / 32]).Sort(mine, [](float a, float b) { return a < b; });
    cub::StoreDirectBlocked(threadIdx.x % 32, keys + r * 128, mine);
  }
}
