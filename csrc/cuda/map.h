// What generated elementwise kernels are made of. Python merges the axes that it can, and a thread
// takes kPack neighbors along the last. At most kRank others remain, listed from the inside out.

struct Position {
  Index index;   // Of the first element, in row-major order.
  Index column;  // Along the last axis.
  Index width;   // How many elements there are from here to its end.
  Index rank, outer[kRank];
};

struct Space {
  Index packs, columns;
  Divisor packs_per_row;
  Index rank;
  Divisor sizes[kRank];

  INLINE Position locate(Index pack) const {
    Position at{};
    at.rank = rank;
    at.column = packs_per_row.take(pack) * kPack;
    at.width = columns - at.column;
    at.index = pack * columns + at.column;
    UNROLL for (int axis = 0; axis < kRank; ++axis) {
      if (axis < rank) at.outer[axis] = sizes[axis].take(pack);
    }
    return at;
  }
};

template <class T>
struct Operand {
  T* data;
  Index is_packed;  // Whether every whole pack is contiguous and aligned.
  Index step, strides[kRank];

  INLINE T* address(const Position& at) const { return data + offset_of(at); }

  INLINE Index offset_of(const Position& at) const {
    Index offset = at.column * step;
    UNROLL for (int axis = 0; axis < kRank; ++axis) {
      if (axis < at.rank) offset += at.outer[axis] * strides[axis];
    }
    return offset;
  }

  INLINE Pack<T, kPack> load(const Position& at) const {
    const T* first = address(at);
    if (is_packed && at.width >= kPack) return load_pack<kPack>(first);
    Pack<T, kPack> pack{};
    UNROLL for (int k = 0; k < kPack; ++k) {
      if (k < at.width) pack.of[k] = first[k * step];
    }
    return pack;
  }

  INLINE void store(const Position& at, const Pack<T, kPack>& pack) const {
    T* first = address(at);
    if (is_packed && at.width >= kPack) return store_pack(first, pack);
    UNROLL for (int k = 0; k < kPack; ++k) {
      if (k < at.width) first[k * step] = pack.of[k];
    }
  }
};

#include "functions.h"
