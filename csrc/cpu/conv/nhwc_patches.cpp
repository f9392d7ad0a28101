// Any dense convolution with the channels last, as a product whose rows are windows of the image.
#include <vector>

#include "cpu/conv/nhwc_patches.h"
#include "cpu/conv/partition.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/thread_buffer.h"
#include "runtime/memo.h"

namespace sampan::patches {
namespace {

// About as many windows are padded and listed together.
constexpr int64_t kChunk = 256;
// The fewest floats of the filters that they are multiplied by.
constexpr int64_t kPieceFloats = 4096;

// Lists the windows of a chunk: whole rows of the result, or a part of one. If they reach into
// padding, they are those of a padded copy of the pixels under them, in the layout of the image.
class Patches {
 public:
  Patches(const Correlation& problem, int64_t most_rows, int64_t most_columns)
      : problem_(problem), x_(problem.x), strides_{x_.strides[1], x_.strides[3], x_.strides[4]} {
    const auto& [_, down, across] = problem.slides;
    is_padded_ = down.before + across.before > 0 || problem.extent(1) > x_.shape[3] ||
                 problem.extent(2) > x_.shape[4];
    if (is_padded_) {
      const int64_t images = ceil_div(most_rows - 1, problem.y.shape[3]) + 1;
      const int64_t height =
          std::min(most_rows - 1, images * (problem.y.shape[3] - 1)) * down.stride +
          images * span(down, 1);
      const int64_t width = span(across, most_columns), channels = x_.shape[1];
      floats_ = height * width * channels;
      strides_ =
          is_planar() ? Strides{height * width, width, 1} : Strides{1, width * channels, channels};
    }
    taps_.reserve(problem.patch_size());
    for (int64_t i = 0; i < down.taps; ++i) {
      for (int64_t j = 0; j < across.taps; ++j) {
        const int64_t pixel =
            i * down.dilation * strides_.row + j * across.dilation * strides_.column;
        for (int64_t c = 0; c < x_.shape[1]; ++c) taps_.push_back(pixel + c * strides_.channel);
      }
    }
  }

  // `rows` are numbered through the batch. The result lasts until this thread's next call.
  GatheredMatrix read(Range rows, Range columns, int64_t* windows) const {
    const auto& [_, down, across] = problem_.slides;
    float* const data = is_padded_ ? thread_buffer(floats_) : x_.data();
    int64_t count = 0, copied = 0;
    for_each_image(rows, problem_.y.shape[3], [&](int64_t image, Range within, int64_t) {
      const int64_t top = within.begin * down.stride - down.before;
      const int64_t left = columns.begin * across.stride - across.before;
      int64_t first = image * x_.strides[0] + top * strides_.row + left * strides_.column;
      if (is_padded_) {
        first = copied * strides_.row;
        const Range under{top, top + span(down, within.size())};
        pad(image, under, {left, left + span(across, columns.size())}, data + first);
        copied += under.size();
      }
      const int64_t step = across.stride * strides_.column;
      for (int64_t i = 0; i < within.size(); ++i, first += down.stride * strides_.row) {
        for (int64_t j = 0, n = columns.size(); j < n; ++j) windows[count++] = first + j * step;
      }
    });
    return {data, count, std::ssize(taps_), windows, taps_.data()};
  }

 private:
  struct Strides {
    int64_t channel, row, column;
  };

  static int64_t span(const Slide& slide, int64_t windows) {
    return (windows - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1;
  }

  bool is_planar() const { return x_.strides[4] == 1; }

  void pad(int64_t image, Range rows, Range columns, float* target) const {
    const int64_t planes = is_planar() ? x_.shape[1] : 1, pixel = strides_.column;
    const int64_t left = std::clamp<int64_t>(0, columns.begin, columns.end);
    const int64_t right = std::clamp(x_.shape[4], left, columns.end);
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        float* line = target + plane * strides_.channel + (i - rows.begin) * strides_.row;
        float* const end = line + columns.size() * pixel;
        if (i >= 0 && i < x_.shape[3]) {
          line = std::fill_n(line, (left - columns.begin) * pixel, 0.0f);
          const float* source = problem_.x_plane(image, plane) + i * x_.strides[3] + left * pixel;
          line = std::copy_n(source, (right - left) * pixel, line);
        }
        std::fill(line, end, 0.0f);
      }
    }
  }

  const Correlation& problem_;
  const Array& x_;
  Strides strides_;
  bool is_padded_;
  int64_t floats_ = 0;
  std::vector<int64_t> taps_;
};

// The filters as panels of kTileColumns outputs, whose rows go tap by tap. A window is then read
// a pixel at a time; the other order would keep dozens of lines busy in a few cache sets.
void pack_by_tap(const Matrix& filters, int64_t taps, float* target) {
  const int64_t channels = filters.rows / taps;
  std::fill_n(target, filters.rows * round_up(filters.columns, kTileColumns), 0.0f);
  for (int64_t left = 0; left < filters.columns; left += kTileColumns) {
    const int64_t width = std::min<int64_t>(kTileColumns, filters.columns - left);
    for (int64_t tap = 0; tap < taps; ++tap, target += channels * kTileColumns) {
      copy_matrix(
          {filters.block(tap, left, 1, 1).data, channels, width, taps, filters.column_stride},
          target, kTileColumns);
    }
  }
}

}  // namespace

void correlate_last(const Correlation& problem, const Matrix& filters, const Product& result) {
  const int64_t depth = filters.rows, width = problem.y.shape[4];
  const Derived panels(filters.memo, filters.key(kTileColumns, problem.taps()),
                       depth * round_up(filters.columns, kTileColumns),
                       [&](float* target) { pack_by_tap(filters, problem.taps(), target); });
  const Range rows{0, problem.batch() * problem.y.shape[3]}, columns{0, width};
  const int64_t threads = task_count(problem.multiply_adds(), kProductGrain);
  // A piece takes enough panels to repay listing its windows.
  const int64_t span = round_up(ceil_div(kPieceFloats, depth), kTileColumns);
  const int64_t spans = ceil_div(filters.columns, span), across = ceil_div(width, kChunk);
  const int64_t down =
      band_count(rows.size(), std::max<int64_t>(kChunk / width, 1), across * spans, threads);
  const Patches patches(problem, ceil_div(rows.size(), down), ceil_div(width, across));
  struct alignas(kAlignment) Held {
    int64_t chunk = -1, windows[kChunk];
    GatheredMatrix patches;
  };
  std::vector<std::optional<Held>> held(threads);
  parallel_pieces(down * across * spans, threads, [&](int64_t piece, int64_t thread) {
    const int64_t chunk = piece / spans;
    const Range band = rows.part(chunk / across, down), part = columns.part(chunk % across, across);
    Held& own = held[thread] ? *held[thread] : held[thread].emplace();
    if (std::exchange(own.chunk, chunk) != chunk)
      own.patches = patches.read(band, part, own.windows);
    const int64_t begin = piece % spans * span, end = std::min(begin + span, filters.columns);
    for (int64_t left = begin; left < end; left += kTileColumns) {
      gemm_serial(own.patches,
                  {panels.data() + left * depth, depth, std::min<int64_t>(kTileColumns, end - left),
                   kTileColumns},
                  result.from(band.begin * width + part.begin, left));
    }
  });
}

}  // namespace sampan::patches
