// What the CUDA kernels share. They take dense float32 arrays, and sizes as `Index`.
// NVRTC has no standard headers, and the tests also run these sources on the host.
#pragma once

using Index = long long;

// The threads of a block. `_launching.py` has the same number.
constexpr int kThreads = 128;

#define KERNEL extern "C" __global__ void

// Each thread takes every so many of `count` elements.
#define FOR_EACH(i, count)                                                \
  for (Index i = blockIdx.x * Index{kThreads} + threadIdx.x; i < (count); \
       i += gridDim.x * Index{kThreads})

// Each block takes every so many of `count` groups, and its threads share one's elements.
#define FOR_GROUP(g, count) for (Index g = blockIdx.x; g < (count); g += gridDim.x)
#define FOR_MEMBER(i, count) for (Index i = threadIdx.x; i < (count); i += kThreads)

__device__ inline float infinity() { return __int_as_float(0x7f800000); }

// These give NaN if either is.
__device__ inline float larger(float a, float b) { return a != a || a > b ? a : b; }
__device__ inline float smaller(float a, float b) { return a != a || a < b ? a : b; }

// Combines a value from every thread of the block, for each of them, in a fixed order.
template <class T, class Combine>
__device__ T block_reduce(T value, Combine combine) {
  __shared__ T values[kThreads];
  values[threadIdx.x] = value;
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
  }
  __syncthreads();
  value = values[0];
  __syncthreads();
  return value;
}

__device__ inline float block_sum(float value) {
  return block_reduce(value, [](float a, float b) { return a + b; });
}

__device__ inline float block_max(float value) {
  return block_reduce(value, [](float a, float b) { return larger(a, b); });
}

// Returns whether `id` is in [0, count). If not, `fault` keeps both for the next read of a value,
// since raising now would make the host wait for the device.
__device__ inline bool is_in_range(Index id, Index count, Index* fault) {
  if (id >= 0 && id < count) return true;
  fault[0] = 1, fault[1] = id, fault[2] = count;
  return false;
}
