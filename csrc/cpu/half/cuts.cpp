// The ops whose work falls into independent blocks, and whose kernels do not convert in registers.
// Any other is widened whole, which costs little beside a convolution or attention.
#include "cpu/half/blocks.h"

namespace sampan {
namespace {

int before_axis(const Call& call) { return static_cast<int>(call.attributes.integer("axis")); }
int batch(const Call&) { return 1; }
int planes(const Call&) { return 2; }

constexpr Cut kCuts[] = {
    {"cumprod", before_axis, "x"},
    {"unpool", planes, "xxl"},
    {"grid_sample", batch, "xx"},
    {"grid_sample_grad", batch, "xlx"},
    {"grid_sample_grid_grad", batch, "xxx"},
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
