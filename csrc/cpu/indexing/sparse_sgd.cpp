// A step of SGD on the rows of a table that a batch looked up.
//
// A row's gradients are summed in their order before it moves, as merging them would. A hash table
// finds the repeats, so the ids are not sorted and the sums are not stored.
#include <bit>

#include "cpu/cast.h"
#include "cpu/ids.h"
#include "cpu/rows.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// Fibonacci hashing, whose high bits are the well-mixed ones.
uint64_t hash(int64_t id) { return static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15; }

// Links each of the `picks` to the next one of its id, or to 0, and lists the first of each id.
int64_t link_repeats(const int64_t* ids, const int64_t* picks, int64_t count, int32_t* next,
                     int32_t* firsts) {
  // At most a quarter of the slots fill, so that a probe seldom goes on.
  const int bits = std::bit_width<uint64_t>(4 * count);
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  const Scratch<int32_t> latest(mask + 1);
  std::fill_n(latest.data(), mask + 1, -1);
  int64_t distinct = 0;
  for (int32_t k = 0; k < count; ++k) {
    const int64_t id = ids[picks[k]];
    // The highest bits chose the thread.
    uint64_t slot = hash(id) >> 24 & mask;
    while (latest[slot] >= 0 && ids[picks[latest[slot]]] != id) slot = (slot + 1) & mask;
    if (latest[slot] < 0) {
      firsts[distinct++] = k;
    } else {
      next[latest[slot]] = k;
    }
    latest[slot] = k, next[k] = 0;
  }
  return distinct;
}

void sparse_sgd_update(const Call& call) {
  const Array& table = call.inputs[0];
  const Array wide = contiguous_as(call.inputs[1], DType::kInt64);
  const int64_t *const ids = wide.data<int64_t>(), length = wide.numel(), height = table.shape[0];
  const Array values = contiguous(call.inputs[2]);
  const float rate = *call.inputs[3].data();
  const int64_t width = table.shape[1], stride = table.strides[0];
  const bool may_overlap =
      values.storage == table.storage || (values.storage->is_shared && table.storage->is_shared);
  // The sign bit is set by an id out of range.
  uint64_t errors = 0;
  for (int64_t i = 0; i < length; ++i)
    errors |= ids[i] | (height - 1 - static_cast<uint64_t>(ids[i]));
  if (errors >> 63 || may_overlap || (width > 1 && table.strides[1] != 1)) throw BadData{};

  const uint64_t threads = task_count(length * std::max<int64_t>(width, 16), kMemoryGrain);
  parallel_tasks(threads, [=, &table, &values](uint64_t thread) {
    const Scratch<int64_t> picks(length);
    const int64_t count = list_owned(0, length, picks.data(), [=](int64_t i) {
      return (hash(ids[i]) >> 48) * threads >> 16 == thread;
    });
    const Scratch<int32_t> next(count), firsts(count);
    const int64_t distinct = link_repeats(ids, picks.data(), count, next.data(), firsts.data());

    const auto gradient = [=, first = values.data(), at = picks.data()](int32_t k) {
      return first + at[k] * width;
    };
    const auto row = [=, first = table.data(), at = picks.data()](int32_t k) {
      return first + ids[at[k]] * stride;
    };
    const RowPrefetcher prefetch(width * sizeof(float));
    const Scratch<> total(width);
    for (int64_t at = 0; at < distinct; ++at) {
      const int32_t later = firsts[std::min(at + prefetch.distance(), distinct - 1)];
      prefetch(gradient(later)), prefetch(row(later));
      const float* sum = gradient(firsts[at]);
      for (int32_t k = next[firsts[at]]; k != 0; k = next[k], sum = total.data()) {
        for_each_vector(width, [&, addend = gradient(k)](int64_t j, auto lanes) {
          store(&total[j], load(sum + j, lanes) + load(addend + j, lanes), lanes);
        });
      }
      for_each_vector(width, [=, target = row(firsts[at])](int64_t j, auto lanes) {
        store(target + j, load(target + j, lanes) - rate * load(sum + j, lanes), lanes);
      });
    }
  });
}

bool accepts(const Call& call) {
  const auto is_float32 = [&](int i) { return call.inputs[i].dtype == DType::kFloat32; };
  return is_float32(0) && is_float32(2) && is_float32(3) && Ids::accepts(call.inputs[1]) &&
         call.inputs[1].numel() <= INT32_MAX;
}

const Registration kRegistration{"sparse_sgd_update", {sparse_sgd_update, accepts}};

}  // namespace
}  // namespace sampan
