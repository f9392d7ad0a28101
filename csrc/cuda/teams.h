// Reductions. The elements fall into groups, and a team of one block's threads works on each. A
// group's members are packs of kPack elements. teams.py chooses the numbers.

// Up to two axes, numbered as one.
struct Axes {
  Divisor low;
  Index low_stride, high_stride;

  INLINE Index offset(Index n) const {
    const Index along = low.take(n);
    return n * high_stride + along * low_stride;
  }
};

struct Groups {
  Index count, members;
  Index lanes;      // The threads of a team, a power of two.
  Index is_across;  // Whether neighboring threads take neighboring groups, which then lie closest.
  Index splits;     // How many teams, each in its own block, share a group.
  Axes group, member;
};

class Team {
 public:
  // A launch that does two jobs gives the second the blocks from `first_block` on.
  INLINE explicit Team(const Groups& groups, unsigned first_block = 0) : member_(groups.member) {
    const unsigned splits = groups.splits, block = blockIdx.x - first_block;
    lanes = groups.lanes;
    const unsigned teams = kThreads / lanes;
    split = block % splits;
    lane = groups.is_across ? threadIdx.x / teams : threadIdx.x % lanes;
    group = Index{block / splits} * teams +
            (groups.is_across ? threadIdx.x % teams : threadIdx.x / lanes);
    is_live = group < groups.count;
    start = is_live ? groups.group.offset(group) : 0;
    first = Index{split} * lanes + lane, end = is_live ? groups.members : 0;
    step = Index{splits} * lanes;
    nearest_ = groups.is_across ? teams : 1;
  }

  INLINE Index offset(Index member) const { return start + member_.offset(member); }
  INLINE bool is_leader() const { return is_live && lane == 0; }

  // Combines a value from each thread of the team, for all of them, in a fixed order. Every thread
  // of the block must call this, also those that have no group.
  template <class Value, class Combine>
  INLINE Value reduce(Value value, Combine combine) const {
    __shared__ Value values[kThreads];
    for (unsigned distance = nearest_; distance < nearest_ * lanes; distance *= 2) {
      if (distance < 32) {
        value = combine(value, __shfl_xor_sync(~0u, value, distance));
        continue;
      }
      values[threadIdx.x] = value;
      __syncthreads();
      value = combine(value, values[threadIdx.x ^ distance]);
      __syncthreads();
    }
    return value;
  }

  template <class Value>
  INLINE Value sum(Value value) const {
    return reduce(value, [](Value a, Value b) { return a + b; });
  }

  Index group, start, first, end, step;
  unsigned split, lane, lanes;
  bool is_live;

 private:
  Axes member_;
  unsigned nearest_;
};

#define FOR_MEMBER(m, team) for (Index m = team.first; m < team.end; m += team.step)
#define FOR_PACK(k) UNROLL for (int k = 0; k < kPack; ++k)

template <class Element>
INLINE Pack<Wide<Element>, kPack> load_wide(const Element* source) {
  const Pack<Element, kPack> pack = load_pack<kPack>(source);
  Pack<Wide<Element>, kPack> wide;
  FOR_PACK(k) wide.of[k] = widen(pack.of[k]);
  return wide;
}

// Stores `value(k)` for each element of a pack.
template <class Element, class Value>
INLINE void store_each(Element* target, Value value) {
  Pack<Element, kPack> pack;
  FOR_PACK(k) pack.of[k] = narrow<Element>(value(k));
  store_pack(target, pack);
}
