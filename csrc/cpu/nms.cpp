// The quadratic parts of non-maximum suppression, on boxes that are sorted best first.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/copy.h"
#include "cpu/ids.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// A box is compared with this many kept ones between two looks at whether it is suppressed.
constexpr int64_t kBlock = 128;

// Boxes with an array for each coordinate, so that a loop over them vectorizes.
template <typename T>
class Columns {
 public:
  Columns(int64_t capacity, T extra) : values_(5 * capacity), capacity_(capacity), extra_(extra) {}

  int64_t size() const { return size_; }

  void append(const T* box) {
    for (int64_t c = 0; c < 4; ++c) values_[c * capacity_ + size_] = box[c];
    values_[4 * capacity_ + size_++] = area(box);
  }

  // Calls `visit(j, touches, iou)` for each box in a range. The IoU means nothing unless the two
  // touch, and it is NaN if neither has an area.
  template <typename Visit>
  void compare(const T* box, int64_t begin, int64_t end, Visit visit) const {
    const T *left = values_.data(), *top = left + capacity_, *right = top + capacity_;
    const T *bottom = right + capacity_, *areas = bottom + capacity_;
    const T x1 = box[0], y1 = box[1], x2 = box[2], y2 = box[3], own = area(box), extra = extra_;
    for (int64_t j = begin; j < end; ++j) {
      const T width = (right[j] < x2 ? right[j] : x2) - (left[j] > x1 ? left[j] : x1);
      const T height = (bottom[j] < y2 ? bottom[j] : y2) - (top[j] > y1 ? top[j] : y1);
      const T shared = (width + extra) * (height + extra);
      visit(j, int{width >= 0} & int{height >= 0}, shared / (own + areas[j] - shared));
    }
  }

 private:
  T area(const T* box) const { return (box[2] - box[0] + extra_) * (box[3] - box[1] + extra_); }

  std::vector<T> values_;
  int64_t capacity_, size_ = 0;
  T extra_;
};

// Calls `run(boxes, begin, end, columns)` for each group of rows, with no boxes in `columns` yet.
template <typename T, typename Run>
void for_each_group(const Call& call, Run run) {
  const Array boxes = contiguous(call.inputs[0]);
  const Ids offsets(call.inputs[1]);
  const int64_t groups = offsets.size() - 1, rows = boxes.shape[0];
  if (offsets[0] != 0 || offsets[groups] != rows) throw BadData{};
  for (int64_t g = 0; g < groups; ++g) {
    if (offsets[g] > offsets[g + 1]) throw BadData{};
  }
  const T extra = call.attributes.flag("normalized") ? 0 : 1;
  const int64_t usual = rows / groups + 1;
  parallel_for(groups, ceil_div(kMemoryGrain, usual * usual), [&](int64_t first, int64_t last) {
    for (int64_t g = first; g < last; ++g) {
      Columns<T> columns(offsets[g + 1] - offsets[g], extra);
      run(boxes.data<T>(), offsets[g], offsets[g + 1], columns);
    }
  });
}

template <typename T>
void greedy_nms(const Call& call) {
  const T eta = static_cast<T>(call.attributes.real("eta"));
  const T first_threshold = static_cast<T>(call.attributes.real("threshold"));
  const int64_t limit = call.attributes.integer("limit");
  const int drops_empty = call.attributes.flag("drops_empty");
  bool* is_kept = call.outputs[0].data<bool>();
  for_each_group<T>(call, [&](const T* boxes, int64_t begin, int64_t end, Columns<T>& kept) {
    std::fill(is_kept + begin, is_kept + end, false);
    T threshold = first_threshold;
    for (int64_t i = begin; i < end && kept.size() != limit; ++i) {
      int is_suppressed = kept.size() > 0 && threshold < 0;
      for (int64_t start = 0; start < kept.size() && !is_suppressed; start += kBlock) {
        const int64_t stop = std::min(start + kBlock, kept.size());
        kept.compare(boxes + 4 * i, start, stop, [&](int64_t, int touches, T iou) {
          is_suppressed |= touches & (int{iou > threshold} | (drops_empty & int{iou != iou}));
        });
      }
      if (is_suppressed) continue;
      is_kept[i] = true;
      kept.append(boxes + 4 * i);
      if (eta < 1 && threshold > T{0.5}) threshold *= eta;
    }
  });
}

template <typename T>
void nms_decay(const Call& call) {
  const bool is_gaussian = !call.attributes.is_none("sigma");
  const T sigma = is_gaussian ? static_cast<T>(call.attributes.real("sigma")) : 0;
  T* decay = call.outputs[0].data<T>();
  for_each_group<T>(call, [&](const T* boxes, int64_t begin, int64_t end, Columns<T>& better) {
    std::vector<T> ious(end - begin), worst(end - begin);
    std::vector<int> touching(end - begin);
    for (int64_t i = 0; i < end - begin; ++i) {
      const T* box = boxes + 4 * (begin + i);
      better.compare(box, 0, i,
                     [iou = ious.data(), touches = touching.data()](int64_t j, int does, T x) {
                       touches[j] = does, iou[j] = x;
                     });
      // A box that is apart lowers nothing. The comparisons pass over NaN.
      T least = is_gaussian ? 0 : 1, most = 0;
      for (int64_t j = 0; j < i; ++j) {
        const T iou = touching[j] ? ious[j] : 0;
        const T term =
            is_gaussian ? (worst[j] * worst[j] - iou * iou) * sigma : (1 - iou) / (1 - worst[j]);
        least = term < least ? term : least;
        most = iou > most ? iou : most;
      }
      worst[i] = most;
      decay[begin + i] = is_gaussian ? std::exp(least) : least;
      better.append(box);
    }
  });
}

template <DType kType>
bool boxes_of(const Call& call) {
  return call.inputs[0].dtype == kType && Ids::accepts(call.inputs[1]);
}

const Registration kGreedyNms{"greedy_nms", {greedy_nms<float>, boxes_of<DType::kFloat32>}};
const Registration kGreedyNms64{"greedy_nms", {greedy_nms<double>, boxes_of<DType::kFloat64>}};
const Registration kNmsDecay{"nms_decay", {nms_decay<float>, boxes_of<DType::kFloat32>}};
const Registration kNmsDecay64{"nms_decay", {nms_decay<double>, boxes_of<DType::kFloat64>}};

}  // namespace
}  // namespace sampan
