// What generated kernels on lists of tensors are made of. Python defines Entry, which has a pointer
// into each list, and kEntries, of which as many as fit in a kernel's parameters go at once.

// A block takes this many elements of one tensor. multi_tensor.py has the same number.
constexpr Index kChunk = 4096;

struct Table {
  Entry entries[kEntries];
  Index counts[kEntries];
  Index first_blocks[kEntries];  // In order. Those of unused entries are past the last block.

  // Returns the entry that this block works on.
  INLINE int find() const {
    int low = 0, high = kEntries;
    while (high - low > 1) {
      const int middle = (low + high) / 2;
      if (first_blocks[middle] <= blockIdx.x) {
        low = middle;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

// Zero times an infinite parameter would be NaN.
template <class T>
INLINE T with_l2(T grad, T param, T l2) {
  return l2 != 0 ? grad + l2 * param : grad;
}

// For the first thread only.
INLINE double block_sum(double value) {
  __shared__ double of_warps[kThreads / 32];
  for (int distance = 1; distance < 32; distance *= 2) {
    value += __shfl_xor_sync(~0u, value, distance);
  }
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  for (int warp = 1; threadIdx.x == 0 && warp < kThreads / 32; ++warp) value += of_warps[warp];
  return value;
}

template <class T, class Value>
INLINE void store(T* target, Value value) {
  *target = narrow<T>(value);
}
