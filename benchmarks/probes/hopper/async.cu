// TMA, bulk copies, cp.async, mbarriers, fences, clusters, setmaxnreg and nanosleep.
#include <algorithm>
#include "harness.cuh"

constexpr int POOL = 200 << 10;
char* memory;  // 256 MB to probe, then 256 MB whose reading empties L2.

__global__ void read_all(int* out, const int4* data) { GRID_STRIDE(i, 16 << 20) if (data[i].x) *out = 1; }
__global__ void scramble(int*, uint32_t* data) { GRID_STRIDE(i, 64 << 20) data[i] = i * 2654435761u; }
void flush() { run(read_all, {32, 264}, (const int4*)(memory + (256 << 20))); }

enum Copy { TENSOR_LOAD, BULK_LOAD, TENSOR_STORE, BULK_STORE };

// Eight rounds of `count` copies. A round records when the last was issued, when the sources of stores
// had been read, and when all were complete. With `advance`, each round takes new addresses.
template <Copy COPY> __global__ void copy_rounds(int* out, const __grid_constant__ CUtensorMap map, char* data,
                                                 int width, int rows, int count, int advance) {
  extern __shared__ __align__(1024) char pool[];
  __shared__ uint64_t full;
  __shared__ int stamps[24];
  uint32_t bar = shared_address(&full), base = shared_address(pool) + 1023 & ~1023, bytes = width * rows;
  if (threadIdx.x) return;
  barrier_init(bar, 1);
  proxy_fence();
  ROLLED for (int round = 0; round < 8; round++) {
    int at = (blockIdx.x * (advance ? 8 : 1) + round * advance) * count * width;
    if (COPY < TENSOR_STORE) barrier_expect(bar, bytes * count);
    uint32_t start = now();
    ROLLED for (int j = 0; j < count; j++, at += width) {
      uint32_t tile = base + (j * max(bytes, 1024u) & 0x1ffff);
      if (COPY == TENSOR_LOAD) tma_load(tile, &map, at % 4096 / 4, at / 4096 * rows, bar);
      if (COPY == BULK_LOAD) bulk_load(tile, data + at, bytes, bar);
      if (COPY == TENSOR_STORE) tma_store(&map, at % 4096 / 4, at / 4096 * rows, tile);
      if (COPY == BULK_STORE) bulk_store(data + at, tile, bytes);
    }
    uint32_t issued = now();
    if (COPY >= TENSOR_STORE) bulk_commit(), bulk_wait_read<0>();
    uint32_t read = now();
    if (COPY >= TENSOR_STORE) bulk_wait<0>(); else barrier_wait(bar, round % 2);
    uint32_t complete = now();
    stamps[round] = issued - start, stamps[8 + round] = read - start, stamps[16 + round] = complete - start;
  }
  for (int j = 0; j < 24; j++) out[blockIdx.x * 24 + j] = stamps[j];
}

// A matrix with rows of 4,096 bytes.
CUtensorMap tensor_map(int width, int rows, int swizzle) {
  decltype(&cuTensorMapEncodeTiled) encode;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
  CUtensorMap map;
  cuuint64_t shape[] = {1024, 65536}, pitch = 4096;
  cuuint32_t box[] = {(cuuint32_t)width / 4, (cuuint32_t)rows}, steps[] = {1, 1};
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, memory, shape, &pitch, box, steps, {}, (CUtensorMapSwizzle)swizzle, {}, {}))
    check(cudaErrorInvalidValue);
  return map;
}

template <Copy COPY> void copy_probe(const char* name, int width, int rows, int swizzle = 0, int blocks = 1) {
  CUtensorMap map = COPY % 2 ? CUtensorMap{} : tensor_map(width, rows, swizzle);
  for (int count : {1, 4, std::min(64, (blocks > 1 ? 128 << 10 : 512 << 10) / (width * rows))}) {
    printf("%s %4d B x %3d swizzle %d, %3d blocks, %2d at once", name, width, rows, swizzle, blocks, count);
    for (int advance : {1, 0}) {
      if (advance) flush();
      auto r = run(copy_rounds<COPY>, {1, blocks, 0, POOL}, map, memory, width, rows, count, advance);
      auto later = [&](int field) {
        int sum = 0;
        for (int b = 0; b < blocks; b++) for (int round = 2; round < 8; round++) sum += r[24 * b + 8 * field + round];
        return sum / 6 / blocks;
      };
      printf(" | %s first %d, then issued %d", advance ? "DRAM" : "L2", r[16], later(0));
      if (COPY >= TENSOR_STORE) printf(" read %d", later(1));
      printf(" done %d", later(2));
    }
    puts("");
  }
}

// The clock after each of 48 copies issued back to back, and when all were complete.
template <Copy COPY> __global__ void copy_stamps(int* out, const __grid_constant__ CUtensorMap map, int bytes) {
  extern __shared__ __align__(1024) char pool[];
  __shared__ uint64_t full;
  uint32_t bar = shared_address(&full), tile = shared_address(pool) + 1023 & ~1023, elected, t[50];
  asm volatile("{.reg .pred p; elect.sync _|p,0xffffffff; selp.u32 %0,1,0,p;}" : "=r"(elected));
  if (!elected) return;
  barrier_init(bar, 1);
  proxy_fence();
  WARMED {
    if (COPY == TENSOR_LOAD) barrier_expect(bar, 48 * bytes);
    t[0] = now();
    UNROLL for (int j = 0; j < 48; j++) {
      if (COPY == TENSOR_LOAD) tma_load(tile, &map, 32 * (j % 32), j / 32 * 128, bar); else tma_store(&map, 32 * (j % 32), j / 32 * 128, tile);
      t[j + 1] = now();
    }
    if (COPY == TENSOR_LOAD) barrier_wait(bar, pass % 2); else bulk_commit(), bulk_wait<0>();
    t[49] = now();
    UNROLL for (int j = 0; j < 50; j++) out[j] = t[j] - t[0];
  }
}

// Four single loads of a line that is in L2, through a descriptor in the parameters or in global memory.
__global__ void first_use(int* out, const __grid_constant__ CUtensorMap own, const CUtensorMap* other, char* data) {
  __shared__ __align__(128) char line[128];
  __shared__ uint64_t full;
  uint32_t bar = shared_address(&full), elected;
  asm volatile("{.reg .pred p; elect.sync _|p,0xffffffff; selp.u32 %0,1,0,p;}" : "=r"(elected));
  if (!elected) return;
  barrier_init(bar, 1);
  proxy_fence();
  barrier_expect(bar, 128);
  bulk_load(shared_address(line), data, 128, bar);
  barrier_wait(bar, 0);
  ROLLED for (int i = 1; i < 5; i++) {
    barrier_expect(bar, 128);
    uint32_t start = now();
    tma_load(shared_address(line), other ? other : &own, 0, 0, bar);
    barrier_wait(bar, i % 2);
    out[i] = now() - start;
  }
}

void tma() {
  run(scramble, {32, 264}, (uint32_t*)memory);
  CUtensorMap map = tensor_map(128, 1, 0), *copy;
  check(cudaMalloc(&copy, sizeof map));
  check(cudaMemcpy(copy, &map, sizeof map, cudaMemcpyHostToDevice));
  for (const CUtensorMap* other : {(CUtensorMap*)nullptr, copy})
    for (int cold : {1, 1, 0}) {
      if (cold) flush();
      printf("descriptor in %s, L2 %s:", other ? "global memory" : "parameters", cold ? "emptied" : "warm");
      print(run(first_use, {1}, map, other, memory), 1, 4), puts("");
    }
  for (int rows : {1, 8, 128}) {
    printf("stamps of loads, 128 B x %d:", rows);
    print(run(copy_stamps<TENSOR_LOAD>, {1, 1, 0, POOL}, tensor_map(128, rows, 0), 128 * rows), 1, 49);
    printf("\nstamps of stores, 128 B x %d:", rows);
    print(run(copy_stamps<TENSOR_STORE>, {1, 1, 0, POOL}, tensor_map(128, rows, 0), 128 * rows), 1, 49), puts("");
  }
  for (auto [width, rows] : {std::pair{16, 1}, {128, 1}, {128, 8}, {128, 32}, {128, 64}, {128, 128}, {128, 256}, {16, 128},
                             {32, 128}, {64, 128}, {256, 64}, {1024, 16}})
    copy_probe<TENSOR_LOAD>("tensor load", width, rows);
  copy_probe<TENSOR_LOAD>("tensor load", 128, 128, 3);
  copy_probe<TENSOR_LOAD>("tensor load", 64, 128, 2);
  copy_probe<TENSOR_LOAD>("tensor load", 128, 128, 3, 132);
  for (int bytes : {16, 1024, 4096, 16384}) copy_probe<BULK_LOAD>("bulk load", bytes, 1);
  for (auto [width, rows] : {std::pair{16, 1}, {128, 8}, {128, 128}, {32, 128}, {256, 64}}) copy_probe<TENSOR_STORE>("tensor store", width, rows);
  copy_probe<TENSOR_STORE>("tensor store", 128, 128, 3, 132);
  for (int bytes : {16, 1024, 16384}) copy_probe<BULK_STORE>("bulk store", bytes, 1);
}

// Every warp runs `step` 8 x 16 times; the result is the block's time for all of them.
template <class Step> __global__ void repeat(int* out, char* data, int active, Step step) {
  __shared__ __align__(128) uint32_t words[8192];
  __shared__ uint64_t bar;
  for (int i = threadIdx.x; i < 8192; i += blockDim.x) words[i] = 0;
  if (threadIdx.x == 0) barrier_init(shared_address(&bar), (1 << 20) - 1);
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  uint32_t x = 0, cycles = 0;
  if (active < 0 || blockIdx.x == active) WARMED {
    __syncthreads();
    uint32_t start = now();
    ROLLED for (int i = 0; i < 16; i++)
      UNROLL for (int j = 0; j < 8; j++) step(x, shared_address(words), shared_address(&bar), data + (blockIdx.x << 18), i * 8 + j);
    *(volatile uint32_t*)(words + 8191) = x;
    __syncthreads();
    cycles = now() - start;
  }
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  atomicMax(out + blockIdx.x, cycles);
}

template <class Step> void timed(std::string name, Step step, int cluster = 1) {
  printf("%-58s", name.c_str());
  for (int warps : {1, 4, 8, 32}) printf(" %8.1f", run(repeat<Step>, {warps, cluster, cluster}, memory, -1, step)[0] / 128.);
  puts("");
}
#define STEP [=] __device__(uint32_t & x, uint32_t words, uint32_t bar, char* data, int i)
#define PTX(text) asm volatile(text ::: "memory")

__device__ void store_shared(uint32_t at) { asm volatile("st.volatile.shared.u32 [%0],0;" ::"r"(at + 4 * threadIdx.x) : "memory"); }
__device__ void store_global(char* at) { asm volatile("st.global.u32 [%0],0;" ::"l"(at + 4 * threadIdx.x) : "memory"); }
__device__ void chase_global(uint32_t& x, char* at) { asm volatile("ld.global.ca.u32 %0,[%1];" : "=r"(x) : "l"(at + x) : "memory"); }

#define FENCE(text)                                                        \
  timed(text, STEP { PTX(text); });                                        \
  timed("STS, " text, STEP { store_shared(words); PTX(text); });           \
  timed("STG, " text, STEP { store_global(data + i % 8 * 4096); PTX(text); });            \
  timed("chased LDG, " text, STEP { chase_global(x, data); PTX(text); })

void fences() {
  FENCE("");
  FENCE("fence.acq_rel.cta;");
  FENCE("fence.sc.cta;");
  FENCE("fence.acquire.gpu;");
  FENCE("fence.release.gpu;");
  FENCE("fence.acq_rel.gpu;");
  FENCE("fence.sc.gpu;");
  FENCE("fence.acq_rel.sys;");
  FENCE("fence.proxy.async.shared::cta;");
  FENCE("fence.proxy.async;");
  timed("8 KB of STG a warp, fence.acq_rel.gpu;", STEP {
    UNROLL for (int j = 0; j < 16; j++) __stcg((int4*)data + j * 1024 + threadIdx.x, int4{i, i, i, i});
    PTX("fence.acq_rel.gpu;");
  });
  auto fence = STEP { PTX("fence.acq_rel.gpu;"); };
  printf("fence.acq_rel.gpu by one block of 132, every sixth in turn:");
  for (int b = 0; b < 132; b += 6) printf(" %d", run(repeat<decltype(fence)>, {1, 132, 1}, memory, b, fence)[b] / 128);
  auto all = run(repeat<decltype(fence)>, {1, 132, 1}, memory, -1, fence);
  printf("\nfence.acq_rel.gpu by all 132, every sixth:");
  for (int b = 0; b < 132; b += 6) printf(" %d", all[b] / 128);
  puts("");
}

#define ASYNC_COPY(cache, size)                                                                                          \
  asm volatile("cp.async." cache ".shared.global [%0],[%1]," #size ";" ::"r"(words + threadIdx.x * size),                 \
               "l"(data + (i * blockDim.x + threadIdx.x) * size % (1 << 18)) : "memory")

void async_copies() {
  timed("commit", STEP { copy_commit(); });
  timed("commit, wait 0", STEP { copy_commit(), copy_wait<0>(); });
  timed("chased LDG from L2", STEP { asm volatile("ld.global.cg.u32 %0,[%1];" : "=r"(x) : "l"(data + x + i * 512) : "memory"); });
  timed("cg 16 B from L2, commit, wait 0", STEP { ASYNC_COPY("cg", 16); copy_commit(), copy_wait<0>(); });
  timed("cg 16 B from L2, commit, wait 1", STEP { ASYNC_COPY("cg", 16); copy_commit(), copy_wait<1>(); });
  timed("cg 16 B from L2, one wait at the end", STEP { ASYNC_COPY("cg", 16); if (i == 127) copy_commit(), copy_wait<0>(); });
  timed("ca 16 B from L1, commit, wait 0", STEP { i = 0; ASYNC_COPY("ca", 16); copy_commit(), copy_wait<0>(); });
  timed("ca 4 B from L1, commit, wait 0", STEP { i = 0; ASYNC_COPY("ca", 4); copy_commit(), copy_wait<0>(); });
  timed("ca 16 B from L1, one wait at the end", STEP { bool last = i == 127; i %= 2; ASYNC_COPY("ca", 16); if (last) copy_commit(), copy_wait<0>(); });
  timed("ca 4 B from L1, one wait at the end", STEP { bool last = i == 127; i %= 2; ASYNC_COPY("ca", 4); if (last) copy_commit(), copy_wait<0>(); });
  timed("bulk commit, wait 0", STEP { bulk_commit(), bulk_wait<0>(); });
}

// Warp 0 arrives after `delay` cycles; the others wait. Records the wake-up delay and the number of tries.
__global__ void wake(int* out, int delay) {
  __shared__ uint64_t full;
  uint32_t bar = shared_address(&full) + out[4096];  // Adding a loaded zero keeps the address in a register.
  if (threadIdx.x == 0) barrier_init(bar, 1);
  WARMED {
    __syncthreads();
    uint32_t t = now(), tries = 0, passed;
    if (threadIdx.x < 32) {
      while (now() - t < delay) {}
      t = now();
      if (threadIdx.x == 0) barrier_arrive(bar);
    } else {
      do {
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p,[%1],%2; selp.u32 %0,1,0,p;}"
                     : "=r"(passed) : "r"(bar), "r"(pass % 2) : "memory");
        tries++;
      } while (!passed);
      t = now();
    }
    out[threadIdx.x / 32] = t, out[32 + threadIdx.x / 32] = tries;
  }
}

void mbarriers() {
  timed("chased LDS", STEP { asm volatile("ld.volatile.shared.u32 %0,[%1];" : "=r"(x) : "r"(words + x) : "memory"); });
  timed("arrive, one lane", STEP { if (threadIdx.x % 32 == 0) barrier_arrive(bar); });
  timed("arrive, 32 lanes", STEP { barrier_arrive(bar); });
  timed("arrive, one lane, then try_wait that passes", STEP { if (threadIdx.x % 32 == 0) barrier_arrive(bar); barrier_wait(bar, 1); });
  timed("try_wait that passes, with its branch", STEP { barrier_wait(bar, 1); });
  timed("try_wait that passes, chased through SEL", STEP {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p,[%1],1; selp.u32 %0,0,8,p;}" : "=r"(x) : "r"(bar + x) : "memory");
  });
  for (int warps : {2, 9})
    for (int delay : {50, 100, 200, 300, 500, 1000, 2000, 5000, 20000, 100000, 1000000}) {
      auto r = run(wake, {warps}, delay);
      printf("arrival after %7d: woken after (tries)", delay);
      for (int w = 1; w < warps; w++) printf(" %d (%d)", r[w] - r[0], r[32 + w]);
      puts("");
    }
}

__device__ uint32_t neighbour(uint32_t at, int size) {
  asm("mapa.shared::cluster.u32 %0,%0,%1;" : "+r"(at) : "r"((blockIdx.x + 1) & (size - 1)));
  return at;
}

void clusters() {
  for (int size : {1, 2, 4, 8}) {
    std::string name = "cluster of " + std::to_string(size) + ": ";
    timed(name + "relaxed arrive, wait", STEP { PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;"); }, size);
    timed(name + "arrive, wait", STEP { PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"); }, size);
    timed(name + "STS, arrive, wait", STEP { store_shared(words); PTX("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"); }, size);
    timed(name + "chased remote load", STEP {
      asm volatile("ld.volatile.shared::cluster.u32 %0,[%1];" : "=r"(x) : "r"(neighbour(words, size) + x) : "memory");
    }, size);
    timed(name + "remote 4 B loads, 8 in flight", STEP {
      uint32_t v;
      asm volatile("ld.volatile.shared::cluster.u32 %0,[%1];" : "=r"(v) : "r"(neighbour(words, size) + 4 * threadIdx.x));
      x ^= v;
    }, size);
    timed(name + "remote 16 B stores", STEP {
      asm volatile("st.volatile.shared::cluster.v4.u32 [%0],{0,0,0,0};" ::"r"(neighbour(words, size) + 16 * threadIdx.x) : "memory");
    }, size);
    timed(name + "remote atomic adds", STEP {
      asm volatile("red.shared::cluster.add.u32 [%0],%1;" ::"r"(neighbour(words, size) + 4 * threadIdx.x), "r"(i) : "memory");
    }, size);
  }
}

// Warpgroup 0 gives registers up after `delay` cycles; the other two take them.
__global__ __launch_bounds__(384, 1) void registers(int* out, int delay, int early) {
  __syncthreads();
  uint32_t start = now(), before, after;
  if (threadIdx.x < 128) {
    while (now() - start < delay) {}
    before = now();
    PTX("setmaxnreg.dec.sync.aligned.u32 40;");
    after = now();
  } else {
    while (now() - start < early) {}
    before = now();
    PTX("setmaxnreg.inc.sync.aligned.u32 232;");
    after = now();
  }
  out[threadIdx.x / 128 * 2] = before - start, out[threadIdx.x / 128 * 2 + 1] = after - start;
}

__global__ void sleeps(int* out, int nanoseconds) {
  ROLLED for (int i = 0; i < 64; i++) {
    uint32_t start = now();
    __nanosleep(nanoseconds);
    out[i] = now() - start;
    for (start = now(); now() - start < i * 397 % 4096;) {}
  }
}

void others() {
  for (auto [delay, early] : {std::pair{1000, 2000}, {2000, 1000}, {2100, 1000}}) {
    run(registers, {12}, delay, early);
    printf("setmaxnreg, before and after: dec, inc, inc:"), print(run(registers, {12}, delay, early), 0, 6), puts("");
  }
  for (int nanoseconds : {0, 20, 32, 50, 64, 100, 128, 200, 256, 500, 1000, 2000, 10000}) {
    auto r = run(sleeps, {1}, nanoseconds);
    std::sort(r.begin(), r.begin() + 64);
    printf("nanosleep %5d at scattered times, quartiles:", nanoseconds), print(r, 1, 5, 15), printf("; ");
    timed("back to back", STEP { __nanosleep(nanoseconds); });
  }
}

int main(int, char** argv) {
  check(cudaMalloc(&memory, 512 << 20));
  check(cudaMemset(memory, 0, 512 << 20));
  setbuf(stdout, nullptr);
  std::string group = argv[1];
  if (group == "tma") tma();
  if (group == "cp_async") async_copies();
  if (group == "mbarrier") mbarriers();
  if (group == "fence") fences();
  if (group == "cluster") clusters();
  if (group == "other") others();
}
