// Sequences of different lengths, stored end to end as rows and divided by offsets.
#include "cpu/cast.h"
#include "cpu/half/registers.h"
#include "cpu/ids.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int64_t kStrip = 256;

// Offsets that start at 0, never fall, and end at the number of rows of `x`, if there is one.
class Segments {
 public:
  Segments(const Array& offsets, const Array& x) : offsets_(offsets) {
    bool is_valid = start(0) == 0 && (!x || start(count()) == x.shape[0]);
    for (int64_t i = 0; i < count(); ++i) is_valid &= start(i) <= start(i + 1);
    if (!is_valid) throw BadData{};
  }

  int64_t count() const { return offsets_.size() - 1; }
  int64_t start(int64_t i) const { return offsets_[i]; }

  // Calls `body(begin, end, column, columns, first)` in parallel for strips of each sequence's
  // rows. `first` is the strip's place in a result that has a row for each sequence.
  template <class Body>
  void for_each_strip(int64_t width, const Body& body) const {
    const int64_t strips = ceil_div(width, kStrip), tasks = count() * strips;
    const int64_t grain = ceil_div(tasks, ceil_div(start(count()) * width, kMemoryGrain));
    parallel_for(tasks, grain, [&](int64_t task, int64_t end) {
      for (; task < end; ++task) {
        const int64_t i = task / strips, column = task % strips * kStrip;
        body(start(i), start(i + 1), column, std::min(kStrip, width - column), i * width + column);
      }
    });
  }

 private:
  Ids offsets_;
};

void sequence_lengths(const Call& call) {
  const Segments segments(call.inputs[0], call.inputs[1]);
  for (int64_t i = 0; i < segments.count(); ++i)
    call.outputs[0].data<int64_t>()[i] = segments.start(i + 1) - segments.start(i);
}

void row_owners(const Call& call) {
  const Segments segments(call.inputs[0], call.inputs[1]);
  int64_t* owners = call.outputs[0].data<int64_t>();
  for (int64_t i = 0; i < segments.count(); ++i)
    std::fill(owners + segments.start(i), owners + segments.start(i + 1), i);
}

// It accumulates in float64.
void sequence_sum(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  const int64_t width = x.numel() / x.shape[0];
  Segments(call.inputs[1], x)
      .for_each_strip(width, [&](auto begin, auto end, auto column, auto columns, auto first) {
        double sums[kStrip];
        std::fill_n(sums, columns, 0.0);
        for (int64_t row = begin; row < end; ++row) {
          const float* values = x.data() + row * width + column;
          for (int64_t j = 0; j < columns; ++j) sums[j] += values[j];
        }
        std::copy_n(sums, columns, call.outputs[0].data() + first);
      });
}

// The first NaN counts as the greatest.
template <class T>
void find_greatest(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  const int64_t width = x.numel() / x.shape[0];
  Segments(call.inputs[1], x)
      .for_each_strip(width, [&](auto begin, auto end, auto column, auto columns, auto first) {
        Vec best[kStrip / kLanes];
        IntVec rows[kStrip / kLanes];
        for (int64_t j = 0; j < ceil_div(columns, kLanes); ++j) {
          best[j] = splat(-std::numeric_limits<float>::infinity());
          rows[j] = IntVec{} + static_cast<int32_t>(begin < end ? begin : -1);
        }
        for (int32_t row = begin; row < end; ++row) {
          for_each_vector(columns, [&](int64_t j, auto lanes) {
            const Vec value = load_wide(x.data<T>() + row * width + column + j, lanes);
            Vec& top = best[j / kLanes];
            const IntVec wins = (top == top) & ~(value <= top);
            top = wins ? value : top;
            rows[j / kLanes] = wins ? IntVec{} + row : rows[j / kLanes];
          });
        }
        int64_t* out = call.outputs[0].data<int64_t>() + first;
        for (int64_t j = 0; j < columns; ++j) out[j] = rows[j / kLanes][j % kLanes];
      });
}

void sequence_argmax(const Call& call) {
  visit_storage(call.inputs[0].dtype, [&]<class T> { find_greatest<T>(call); });
}

void sequence_mask(const Call& call) {
  const Ids lengths(call.inputs[0]);
  const int64_t width = call.outputs[0].shape.back();
  uint8_t* out = call.outputs[0].data<uint8_t>();
  parallel_for(lengths.size(), 4 * kMemoryGrain / width, [&](int64_t begin, int64_t end) {
    std::fill(out + begin * width, out + end * width, 0);
    for (int64_t i = begin; i < end; ++i)
      std::fill_n(out + i * width, std::clamp<int64_t>(lengths[i], 0, width), 1);
  });
}

bool starts_with_ids(const Call& call) { return Ids::accepts(call.inputs[0]); }

bool counts_rows(const Call& call) { return starts_with_ids(call) && call.inputs[1]; }

bool has_width(const Call& call) {
  return starts_with_ids(call) && !call.attributes.is_none("maxlen");
}

bool can_pool(const Call& call) {
  const Array& x = call.inputs[0];
  return Float32::contains(x.dtype) && x.shape[0] <= INT32_MAX && Ids::accepts(call.inputs[1]);
}

bool pools_float32(const Call& call) { return can_pool(call) && !is_half(call.inputs[0].dtype); }

const Registration kRegistrations[] = {
    {"sequence_lengths", {sequence_lengths, starts_with_ids}},
    {"row_owners", {row_owners, counts_rows}},
    {"sequence_sum", {sequence_sum, pools_float32}},
    {"sequence_argmax", {sequence_argmax, can_pool}},
    {"sequence_mask", {sequence_mask, has_width}},
};

}  // namespace
}  // namespace sampan
