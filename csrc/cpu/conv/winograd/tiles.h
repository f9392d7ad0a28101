// Cuts images into Winograd's tiles.
#pragma once

#include "cpu/conv/correlation.h"
#include "cpu/conv/partition.h"
#include "cpu/conv/winograd/transforms.h"

namespace sampan::winograd {

// Tiles transformed together: enough rows for a product, and few enough to stay in the cache.
inline constexpr int64_t kChunk = 64;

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
inline bool has_whole_vectors(const Array& images, int64_t width) {
  return images.strides[1] == 1 && width % kLanes == 0;
}

// The outputs as rows of tiles, numbered through the whole batch.
struct Tiling {
  explicit Tiling(const Correlation& problem)
      : down(ceil_div(problem.y.shape[3], 2)),
        across(ceil_div(problem.y.shape[4], 2)),
        chunk_rows(std::max<int64_t>(kChunk / across, 1)) {}

  int64_t chunk_tiles() const { return chunk_rows * across; }

  // Calls `body(index, row, column)` with the first pixel of each tile in `rows` rows of them.
  template <class Body>
  void for_each_tile(int64_t rows, const Body& body) const {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < across; ++j) body(i * across + j, 2 * i, 2 * j);
    }
  }

  const int64_t down, across, chunk_rows;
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
    const int64_t top = 2 * rows.begin, bottom = std::min(2 * rows.end, height);
    // Rows of whole tiles have no gaps between them, so they move as one.
    const int64_t together = width * pitch_ == row_size_ ? bottom - top : 1;
    for (int64_t row = top; row < bottom; row += together) {
      const Matrix pixels{&memory_[(row - top) * row_size_], together * width, channels.size(),
                          pitch_};
      const Dims& strides = problem.y.strides;
      float* target =
          problem.y.data() + image * strides[0] + channels.begin * strides[1] + row * strides[3];
      copy_matrix(pixels.transposed(), target, strides[1]);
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

}  // namespace sampan::winograd
