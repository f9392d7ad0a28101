// The ops whose work falls into independent blocks. Any other is widened whole, which costs little
// beside a convolution or attention.
#include "cpu/half/blocks.h"

namespace sampan {
namespace {

int axis_of(const Call& call) { return static_cast<int>(call.attributes.integer("axis")); }

Cut::Axes before_axis(const Array&, const Call& call) { return {0, axis_of(call)}; }
Cut::Axes before_last(const Array& x, const Call&) { return {0, x.rank() - 1}; }
Cut::Axes batch(const Array&, const Call&) { return {0, 1}; }
Cut::Axes planes(const Array&, const Call&) { return {0, 2}; }

Cut::Axes channels(const Array&, const Call& call) { return {axis_of(call), axis_of(call) + 1}; }

Cut::Axes before_shape(const Array& x, const Call& call) {
  return {0, x.rank() - static_cast<int>(call.attributes.integers("shape").size())};
}

Cut::Axes before_rank(const Array& x, const Call& call) {
  return {0, x.rank() - static_cast<int>(call.attributes.integer("rank"))};
}

constexpr Cut kCuts[] = {
    {"softmax log_softmax cumsum cumprod argmax argmin", before_axis, "x", "x"},
    {"softmax_grad log_softmax_grad", before_axis, "xx", "x"},
    {"cumprod_grad", before_axis, "xxx", "x"},
    {"layer_norm", before_shape, "xww", "xv"},
    {"layer_norm_grad", before_rank, "xxwv", "xss"},
    {"rms_norm", before_last, "xw", "x"},
    {"rms_norm_grad", before_last, "xxw", "xs"},
    {"batch_norm", channels, "xvv", "xv"},
    {"batch_norm_grad", channels, "xxvv", "xvv"},
    {"frozen_batch_norm", channels, "xvvvv", "x"},
    {"group_norm", batch, "xww", "xv"},
    {"group_norm_grad", batch, "xxwv", "xss"},
    {"max_pool argmax_pool avg_pool interpolate", planes, "x", "x"},
    {"avg_pool_grad interpolate_grad", planes, "xl", "x"},
    {"unpool", planes, "xxl", "x"},
    {"grid_sample", batch, "xx", "x"},
    {"grid_sample_grad", batch, "xlx", "x"},
    {"grid_sample_grid_grad", batch, "xxx", "x"},
};

}  // namespace

const Cut* find_cut(std::string_view op) {
  const auto spaced = [](std::string_view names) { return ' ' + std::string(names) + ' '; };
  for (const Cut& cut : kCuts) {
    if (spaced(cut.ops).find(spaced(op)) != std::string::npos) return &cut;
  }
  return nullptr;
}

}  // namespace sampan
