// Convolution as the product of the patches, a row for each window, and the filters.
//
// The patches are seldom written out: the matrix product gathers them from a padded copy of the
// images. Its result has channels last, and is transposed a cache-sized chunk at a time.
#include "cpu/conv/padded_layout.h"
#include "cpu/conv/partition.h"
#include "runtime/allocator.h"

namespace sampan::patches {
namespace {

// Windows in a chunk: enough to make packing the filters a hundredth of the work.
constexpr int64_t kChunk = 384;

// The patches of the windows in one task.
class Patches {
 public:
  Patches(const Correlation& problem, const PaddedLayout& layout, const Sharing::Task& task)
      : problem_(problem),
        layout_(layout),
        first_channel_(task.group * problem.inputs()),
        image_size_(problem.inputs() * layout.plane_size()),
        slots_(std::min(problem.batch(), ceil_div(kChunk - 1, problem.pixels()) + 1)),
        images_(slots_ * image_size_),
        tap_offsets_(layout.tap_offsets()) {}

  // Chunks must be asked for in order, and each replaces the one before.
  GatheredMatrix of(Range chunk) {
    const int64_t height = problem_.y.shape[3], width = problem_.y.shape[4];
    const int64_t step = problem_.slides[2].stride;
    for_each_image(chunk, problem_.pixels(), [&](int64_t image, Range pixels, int64_t done) {
      const int64_t start = padded(image);
      int64_t* offsets = window_offsets_ + done;
      for_each_image(pixels, width, [&](int64_t row, Range columns, int64_t) {
        const int64_t left = start + layout_.window_offset(row / height, row % height, 0);
        for (int64_t j = columns.begin; j < columns.end; ++j) *offsets++ = left + j * step;
      });
    });
    return {images_.data(), chunk.size(), problem_.patch_size(), window_offsets_,
            tap_offsets_.data()};
  }

 private:
  // Images take turns in a few slots, which stay in the cache and keep their zero borders.
  int64_t padded(int64_t image) {
    const int64_t start = image % slots_ * image_size_;
    if (image == latest_image_) return start;
    latest_image_ = image;
    const bool is_new_slot = images_padded_++ < slots_;
    for (int64_t channel = 0; channel < problem_.inputs(); ++channel) {
      float* plane = &images_[start + channel * layout_.plane_size()];
      if (is_new_slot) std::fill_n(plane, layout_.plane_size(), 0.0f);
      layout_.fill(problem_.x_plane(image, first_channel_ + channel), plane);
    }
    return start;
  }

  const Correlation& problem_;
  const PaddedLayout& layout_;
  const int64_t first_channel_, image_size_, slots_;
  const Scratch<> images_;
  const std::vector<int64_t> tap_offsets_;
  int64_t window_offsets_[kChunk];
  int64_t latest_image_ = -1, images_padded_ = 0;
};

void multiply_written_out(const Matrix& a, const GatheredMatrix& b, const Product& c) {
  const Scratch<> dense(b.rows * b.columns);
  for (int64_t i = 0; i < b.rows; ++i) {
    const float* const row = b.row(i);
    for (int64_t j = 0; j < b.columns; ++j) dense[i * b.columns + j] = row[b.column_offset(j)];
  }
  gemm_serial(a, {dense.data(), b.rows, b.columns, b.columns}, c);
}

Sharing share(const Correlation& problem) {
  return {problem.groups, problem.batch() * problem.pixels(), problem.outputs(),
          problem.multiply_adds()};
}

}  // namespace

void correlate(const Correlation& problem, const Filters& filters) {
  const PaddedLayout layout(problem, false);
  share(problem).run([&](const Sharing::Task& task) {
    const int64_t width = task.outputs.size(), pixels = problem.pixels();
    const int64_t channel = task.group * problem.outputs() + task.outputs.begin;
    const Matrix weights =
        filters.of_group(task.group).block(0, task.outputs.begin, problem.patch_size(), width);
    Patches patches(problem, layout, task);
    const Scratch<> result(std::min(kChunk, task.windows.size()) * width);
    task.windows.in_chunks(kChunk, [&](Range chunk) {
      gemm_serial(patches.of(chunk), weights,
                  {result.data(), width, Addend{filters.bias}.from(0, channel)});
      for_each_image(chunk, pixels, [&](int64_t image, Range part, int64_t done) {
        copy_matrix({&result[done * width], width, part.size(), 1, width},
                    problem.y_plane(image, channel) + part.begin, pixels);
      });
    });
  });
}

void filter_gradient(const Correlation& problem, float* gradient) {
  const PaddedLayout layout(problem, false);
  const Sharing sharing = share(problem);
  const int64_t depth = problem.patch_size(), size = problem.y.shape[1] * depth;
  const Scratch<> others((sharing.window_parts() - 1) * size);
  sharing.run([&](const Sharing::Task& task) {
    const int64_t width = task.outputs.size(), pixels = problem.pixels();
    const int64_t channel = task.group * problem.outputs() + task.outputs.begin;
    const int64_t pitch = round_up(width, kLanes);
    Patches patches(problem, layout, task);
    float* const target =
        (task.window_part ? &others[(task.window_part - 1) * size] : gradient) + channel * depth;
    // A few windows' patches cost less to write out than the sums would to transpose.
    const bool has_few_windows = task.windows.size() <= std::min(kChunk, width / 2);
    const Scratch<> rows(std::min(kChunk, task.windows.size()) * width),
        sums(has_few_windows ? 0 : depth * pitch);
    Product total{sums.data(), pitch};
    task.windows.in_chunks(kChunk, [&](Range chunk) {
      for_each_image(chunk, pixels, [&](int64_t image, Range part, int64_t done) {
        copy_matrix({problem.y_plane(image, channel) + part.begin, part.size(), width, 1, pixels},
                    &rows[done * width], width);
      });
      const Matrix y{rows.data(), chunk.size(), width, width};
      if (has_few_windows)
        return multiply_written_out(y.transposed(), patches.of(chunk), {target, depth});
      gemm_serial(patches.of(chunk).transposed(), y, total);
      total = total.accumulating();
    });
    if (!has_few_windows) copy_matrix({sums.data(), width, depth, 1, pitch}, target, depth);
  });
  add_parts(others.data(), sharing.window_parts() - 1, size, gradient);
}

}  // namespace sampan::patches
