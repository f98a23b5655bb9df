// y = a * x + y, one element for each thread: a real kernel that waits on DRAM.
//
//   smsim run saxpy.cu --grid 4096 --block 256 --arg 1048576 --arg 2.0 --arg f32x1M --arg f32x1M

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}
