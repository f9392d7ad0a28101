// Winograd's F(2x2, 3x3), as in Lavin and Gray, "Fast Algorithms for Convolutional Neural
// Networks" (2015): a tile of 2x2 outputs takes 16 multiplications for each channel, not 36.
//
// Larger tiles save more, but lose a digit of accuracy. This one only adds and halves, so it is
// as accurate as the plain sum, and exact on small integers. Channels lie along the vectors.
#include <atomic>

#include "cpu/convolution/correlation.h"
#include "cpu/convolution/sharing.h"
#include "cpu/matrix/tile.h"
#include "runtime/allocator.h"
#include "runtime/memo.h"

namespace sampan::winograd {
namespace {

// The side of a transformed tile, and its elements. Each has a matrix product of its own.
constexpr int kSide = 4, kPoints = kSide * kSide;
// Tiles transformed together: enough rows for a product, and few enough to stay in the cache.
constexpr int64_t kChunk = 64;

template <size_t kSize>
using Line = std::array<Vec, kSize>;

// The paper's matrices B^T, G and A^T, and the transposes of the last two.
Line<4> from_input(Line<4> d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
Line<4> from_filter(Line<3> g) {
  return {g[0], (g[0] + g[2] + g[1]) * 0.5f, (g[0] + g[2] - g[1]) * 0.5f, g[2]};
}
Line<2> to_output(Line<4> m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }
Line<4> from_output(Line<2> y) { return {y[0], y[0] + y[1], y[0] - y[1], -y[1]}; }
Line<3> to_filter(Line<4> u) {
  return {u[0] + (u[1] + u[2]) * 0.5f, (u[1] - u[2]) * 0.5f, (u[1] + u[2]) * 0.5f + u[3]};
}

// A square of vectors in memory.
struct Square {
  float* data;
  int64_t row_stride, column_stride;

  float* at(size_t i, size_t j) const { return data + i * row_stride + j * column_stride; }
};

// A square of pixels in an image that has its channels last. Those outside it are all `spare`.
template <size_t kSize>
struct Window {
  Window(const Array& images, int64_t image, int64_t top, int64_t left, int64_t channel,
         float* spare) {
    const Dims &shape = images.shape, &strides = images.strides;
    float* first = images.data() + image * strides[0] + channel;
    for (size_t i = 0; i < kSize; ++i) {
      for (size_t j = 0; j < kSize; ++j) {
        const int64_t row = top + i, column = left + j;
        const bool is_inside = row >= 0 && row < shape[3] && column >= 0 && column < shape[4];
        pixels[i][j] = is_inside ? first + row * strides[3] + column * strides[4] : spare;
      }
    }
  }

  float* at(size_t i, size_t j) const { return pixels[i][j]; }

  float* pixels[kSize][kSize];
};

// Whether `width` channels of each pixel can be read or written in place, as whole vectors.
bool has_whole_vectors(const Array& images, int64_t width) {
  return images.strides[1] == 1 && width % kLanes == 0;
}

// Applies `map` to the rows and then the columns of a square, for each vector of `width` channels.
// Returns zeros, with a NaN among them if any result is not finite.
template <size_t kFrom, size_t kTo, class Source = Square, class Target = Square>
[[gnu::always_inline]] inline Vec transform(Line<kTo> (*map)(Line<kFrom>), const Source source,
                                            const Target target, int64_t width) {
  Vec zeros{};
  for (int64_t lane = 0; lane < width; lane += kLanes) {
    Line<kFrom> columns[kTo];
#pragma GCC unroll 4
    for (size_t i = 0; i < kFrom; ++i) {
      Line<kFrom> row;
      for (size_t j = 0; j < kFrom; ++j) row[j] = load(source.at(i, j) + lane);
      const Line<kTo> mapped = map(row);
      for (size_t j = 0; j < kTo; ++j) columns[j][i] = mapped[j];
    }
#pragma GCC unroll 4
    for (size_t j = 0; j < kTo; ++j) {
      const Line<kTo> mapped = map(columns[j]);
      for (size_t i = 0; i < kTo; ++i) {
        store(target.at(i, j) + lane, mapped[i]);
        zeros += mapped[i] * 0.0f;
      }
    }
  }
  return zeros;
}

// The transforms subtract neighbours, so they turn an infinity into NaN. Then the callers give up.
bool all_finite(const float* values, int64_t count) {
  IntVec is_bad{};
  for_each_vector(count, [&](int64_t i, auto lanes) {
    const Vec zero = load(values + i, lanes) * 0.0f;
    is_bad |= zero != zero;
  });
  return sum_lanes(is_bad ? splat(1) : Vec{}) == 0;
}

// A matrix for each point, with rows of whole vectors.
class Transformed {
 public:
  // It has memory of its own, unless it is given `floats(rows, columns)` at `memory`.
  Transformed(int64_t rows, int64_t columns, float* memory = nullptr)
      : pitch_(round_up(columns, kLanes)),
        size_(floats(rows, columns) / kPoints),
        memory_(memory ? memory : owned_.emplace(kPoints * size_).data()) {}

  // The spare cache line keeps the points from competing for the same cache sets.
  static int64_t floats(int64_t rows, int64_t columns) {
    return kPoints * (round_up(rows * round_up(columns, kLanes), 16) | 16);
  }

  Square square(int64_t row) const { return {&memory_[row * pitch_], kSide * size_, size_}; }
  Product product(int point, int64_t row = 0) const {
    return {&memory_[point * size_ + row * pitch_], pitch_};
  }
  Matrix matrix(int point, int64_t rows, int64_t columns, int64_t row = 0) const {
    return {product(point, row).data, rows, columns, pitch_};
  }

 private:
  int64_t pitch_, size_;
  std::optional<Scratch<>> owned_;
  float* memory_;
};

// The outputs as rows of tiles, numbered through the whole batch.
struct Tiling {
  explicit Tiling(const Correlation& problem)
      : down(ceil_div(problem.y.shape[3], 2)),
        across(ceil_div(problem.y.shape[4], 2)),
        chunk_rows(std::max<int64_t>(kChunk / across, 1)),
        sharing(problem.groups, problem.batch() * down, problem.outputs(),
                problem.multiply_adds() / 2, 2 * across) {}

  int64_t chunk_tiles() const { return chunk_rows * across; }

  // Calls `body(index, row, column)` with the first pixel of each tile in `rows` rows of them.
  template <class Body>
  void for_each_tile(int64_t rows, const Body& body) const {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < across; ++j) body(i * across + j, 2 * i, 2 * j);
    }
  }

  const int64_t down, across, chunk_rows;
  const Sharing sharing;
};

// The pixels under some rows of tiles of one image, with their channels last. What is
// never written, the side padding and the spare lanes, stays zero.
class Band {
 public:
  Band(const Tiling& tiling, int64_t channels, int64_t halo)
      : across_(tiling.across),
        halo_(halo),
        pitch_(round_up(channels, kLanes)),
        row_size_((2 * across_ + halo) * pitch_),
        size_((2 * std::min(tiling.chunk_rows, tiling.down) + halo) * row_size_),
        memory_(size_) {
    std::fill_n(memory_.data(), size_, 0.0f);
  }

  Square square(int64_t row, int64_t column) const {
    return {&memory_[row * row_size_ + column * pitch_], row_size_, pitch_};
  }

  // Reads the tile rows `rows` of an image that is padded by `top` and `left`.
  void read(const Array& data, int64_t image, Range channels, Range rows, int64_t top,
            int64_t left) const {
    const int64_t first = std::max<int64_t>(left, 0);
    const int64_t count = std::min(data.shape[4] + left, 2 * across_ + halo_) - first;
    const float* start = data.data() + image * data.strides[0] + channels.begin * data.strides[1] +
                         (first - left) * data.strides[4];
    for (int64_t i = 0; i < 2 * rows.size() + halo_; ++i) {
      const int64_t row = 2 * rows.begin + i - top;
      if (row < 0 || row >= data.shape[3] || count <= 0) {
        std::fill_n(&memory_[i * row_size_], row_size_, 0.0f);
        continue;
      }
      copy_matrix(
          {start + row * data.strides[3], count, channels.size(), data.strides[4], data.strides[1]},
          &memory_[i * row_size_ + first * pitch_], pitch_);
    }
  }

  void write(const Correlation& problem, int64_t image, Range channels, Range rows) const {
    const int64_t height = problem.y.shape[3], width = problem.y.shape[4];
    for (int64_t row = 2 * rows.begin; row < std::min(2 * rows.end, height); ++row) {
      const Matrix pixels{&memory_[(row - 2 * rows.begin) * row_size_], width, channels.size(),
                          pitch_};
      const Dims& strides = problem.y.strides;
      float* target =
          problem.y.data() + image * strides[0] + channels.begin * strides[1] + row * strides[3];
      if (problem.is_channels_last()) {
        copy_matrix(pixels, target, strides[4]);
      } else {
        copy_matrix(pixels.transposed(), target, strides[1]);
      }
    }
  }

 private:
  int64_t across_, halo_, pitch_, row_size_, size_;
  Scratch<> memory_;
};

// The transformed input tiles of a chunk.
class Inputs {
 public:
  Inputs(const Correlation& problem, const Tiling& tiling)
      : tiles(tiling.chunk_tiles(), problem.inputs()), zeros_(problem.inputs()) {
    std::fill_n(zeros_.data(), problem.inputs(), 0.0f);
    if (!has_whole_vectors(problem.x, problem.inputs())) band_.emplace(tiling, problem.inputs(), 2);
  }

  void read(const Correlation& problem, const Tiling& tiling, int64_t group, Range chunk) const {
    const int64_t width = problem.inputs();
    const int64_t top = problem.slides[1].before, left = problem.slides[2].before;
    for_each_image(chunk, tiling.down, [&](int64_t image, Range rows, int64_t done) {
      if (band_)
        band_->read(problem.x, image, Range{0, width}.shifted(group * width), rows, top, left);
      tiling.for_each_tile(rows.size(), [&](int64_t index, int64_t row, int64_t column) {
        const Square target = tiles.square(done * tiling.across + index);
        if (band_) {
          transform(from_input, band_->square(row, column), target, width);
        } else {
          const Window<kSide> pixels(problem.x, image, 2 * rows.begin + row - top, column - left,
                                     group * width, zeros_.data());
          transform(from_input, pixels, target, width);
        }
      });
    });
  }

  const Transformed tiles;

 private:
  Scratch<> zeros_;
  std::optional<Band> band_;
};

constexpr int kTaps = 9;
// Input channels whose taps are transposed together.
constexpr int64_t kFilterBatch = 8;
// The most output channels that are computed together.
constexpr int64_t kWidest = 64;

// Transforms the filters' taps into the rows of `target` from `row` on.
void transform_filters(const Matrix& filters, const Transformed& target, int64_t row) {
  alignas(kAlignment) float taps[kFilterBatch * kTaps * kWidest] = {};
  Range{0, filters.rows / kTaps}.in_chunks(kFilterBatch, [&](Range inputs) {
    copy_matrix(filters.block(inputs.begin * kTaps, 0, inputs.size() * kTaps, filters.columns),
                taps, kWidest);
    for (int64_t i = 0; i < inputs.size(); ++i) {
      transform(from_filter, {taps + i * kTaps * kWidest, 3 * kWidest, kWidest},
                target.square(row + inputs.begin + i), filters.columns);
    }
  });
}

// Returns the transform of filters that never change, with rows of `pitch`, or null.
float* remembered(const Matrix& filters, int64_t pitch) {
  if (!filters.memo) return nullptr;
  const int64_t depth = filters.rows / kTaps;
  return filters.memo->get(
      filters.key(kLanes, pitch), Transformed::floats(depth, pitch),
      [&](float* memory) { transform_filters(filters, Transformed(depth, pitch, memory), 0); });
}

// Turns a chunk's sums into `channels` of the result, and returns whether those are finite.
bool write_outputs(const Correlation& problem, const Tiling& tiling, const Transformed& sums,
                   Range chunk, Range channels, const std::optional<Band>& band) {
  const Array& y = problem.y;
  const int64_t width = channels.size();
  const bool is_direct = !band;
  alignas(kAlignment) float spare[kWidest];
  Vec zeros{};
  for_each_image(chunk, tiling.down, [&](int64_t image, Range rows, int64_t done) {
    tiling.for_each_tile(rows.size(), [&](int64_t index, int64_t row, int64_t column) {
      const Square source = sums.square(done * tiling.across + index);
      zeros +=
          is_direct
              ? transform(to_output, source,
                          Window<2>(y, image, 2 * rows.begin + row, column, channels.begin, spare),
                          width)
              : transform(to_output, source, band->square(row, column), width);
    });
    if (!is_direct) band->write(problem, image, channels, rows);
    if (!problem.epilogue) return;
    float* first = y.data() + image * y.strides[0] + 2 * rows.begin * y.strides[3] + channels.begin;
    const int64_t pixels = (std::min(2 * rows.end, y.shape[3]) - 2 * rows.begin) * y.shape[4];
    problem.epilogue->apply(first, pixels, y.strides[4], width);
  });
  return sum_lanes(zeros) == 0;
}

}  // namespace

bool suits(const Correlation& problem) {
  const auto is_dense_three = [](Slide s) { return s.taps == 3 && s.stride * s.dilation == 1; };
  const auto& [depth, height, width] = problem.slides;
  // With fewer channels or tiles, the transforms cost more than they save.
  return is_dense_three(height) && is_dense_three(width) && problem.extent(0) == 1 &&
         depth.before == 0 && std::min(problem.inputs(), problem.outputs()) >= 16 &&
         std::min(problem.y.shape[3], problem.y.shape[4]) >= 4 &&
         problem.batch() * problem.pixels() >= 96;
}

bool correlate(const Correlation& problem, const Filters& filters) {
  const Tiling tiling(problem);
  const int64_t depth = problem.inputs();
  // Outputs go in blocks whose filters, at one point, stay in the first-level cache.
  const int64_t block =
      std::clamp<int64_t>(4096 / depth / kTileColumns * kTileColumns, kTileColumns, kWidest);
  std::atomic<bool> succeeded = true;
  tiling.sharing.run([&](const Sharing::Task& task) {
    const int64_t pitch = std::min(block, task.outputs.size());
    const int64_t blocks = ceil_div(task.outputs.size(), block);
    // Filters that only one chunk will use need not outlive their block.
    const bool keeps_filters = task.windows.size() > tiling.chunk_rows;
    const Inputs inputs(problem, tiling);
    const Transformed fresh((keeps_filters ? blocks : 1) * depth, pitch);
    const Transformed sums(tiling.chunk_tiles(), pitch);
    std::optional<Band> outputs;
    if (!has_whole_vectors(problem.y, task.outputs.size())) outputs.emplace(tiling, pitch, 0);

    task.windows.in_chunks(tiling.chunk_rows, [&](Range chunk) {
      const int64_t tiles = chunk.size() * tiling.across;
      inputs.read(problem, tiling, task.group, chunk);
      for (int64_t index = 0; index < blocks; ++index) {
        const int64_t left = task.outputs.begin + index * block;
        const int64_t width = std::min(block, task.outputs.end - left);
        const Range channels = Range{0, width}.shifted(task.group * problem.outputs() + left);
        const Matrix taps = filters.of_group(task.group).block(0, left, depth * kTaps, width);
        std::optional<Transformed> kept;
        if (float* memory = remembered(taps, pitch)) kept.emplace(depth, pitch, memory);
        const Transformed& weights = kept ? *kept : fresh;
        const int64_t row = keeps_filters && !kept ? index * depth : 0;
        if (!kept && chunk.begin == task.windows.begin) transform_filters(taps, fresh, row);
        // Every output of a tile counts the point (1, 1) once, so the bias goes in there.
        alignas(kAlignment) float bias[kWidest] = {};
        if (filters.bias) std::copy_n(filters.bias + channels.begin, width, bias);
        for (int point = 0; point < kPoints; ++point) {
          Product product = sums.product(point);
          if (filters.bias && point == kSide + 1) product.addend = {bias};
          gemm_serial(inputs.tiles.matrix(point, tiles, depth),
                      weights.matrix(point, depth, round_up(width, kLanes), row), product);
        }
        if (!write_outputs(problem, tiling, sums, chunk, channels, outputs)) succeeded = false;
      }
    });
  });
  return succeeded;
}

bool filter_gradient(const Correlation& problem, float* gradient) {
  const Tiling tiling(problem);
  const int64_t depth = problem.inputs(), size = problem.y.shape[1] * problem.patch_size();
  const Scratch<> others((tiling.sharing.window_parts() - 1) * size);
  tiling.sharing.run([&](const Sharing::Task& task) {
    const int64_t width = task.outputs.size(), pitch = round_up(width, kLanes);
    const Range channels = task.outputs.shifted(task.group * problem.outputs());
    const Inputs inputs(problem, tiling);
    const Band band(tiling, width, 0);
    const Transformed outputs(tiling.chunk_tiles(), width), sums(depth, width);

    task.windows.in_chunks(tiling.chunk_rows, [&](Range chunk) {
      const int64_t tiles = chunk.size() * tiling.across;
      inputs.read(problem, tiling, task.group, chunk);
      for_each_image(chunk, tiling.down, [&](int64_t image, Range rows, int64_t done) {
        band.read(problem.y, image, channels, rows, 0, 0);
        tiling.for_each_tile(rows.size(), [&](int64_t index, int64_t row, int64_t column) {
          transform(from_output, band.square(row, column),
                    outputs.square(done * tiling.across + index), width);
        });
      });
      for (int point = 0; point < kPoints; ++point) {
        const Product total = sums.product(point);
        gemm_serial(inputs.tiles.matrix(point, tiles, depth).transposed(),
                    outputs.matrix(point, tiles, pitch),
                    chunk.begin == task.windows.begin ? total : total.accumulating());
      }
    });

    float* target = task.window_part ? &others[(task.window_part - 1) * size] : gradient;
    const Scratch<> taps(kFilterBatch * kTaps * pitch);
    Range{0, depth}.in_chunks(kFilterBatch, [&](Range batch) {
      for (int64_t i = 0; i < batch.size(); ++i) {
        transform(to_filter, sums.square(batch.begin + i),
                  {&taps[i * kTaps * pitch], 3 * pitch, pitch}, width);
      }
      copy_matrix({taps.data(), width, batch.size() * kTaps, 1, pitch},
                  target + (channels.begin * depth + batch.begin) * kTaps, depth * kTaps);
    });
  });
  add_parts(others.data(), tiling.sharing.window_parts() - 1, size, gradient);
  return all_finite(gradient, size);
}

}  // namespace sampan::winograd
