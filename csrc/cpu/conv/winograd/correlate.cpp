// Correlation by Winograd's method. A piece of it is a chunk of tiles and a block of outputs.
#include <atomic>
#include <vector>

#include "cpu/conv/winograd/tiles.h"
#include "cpu/gemm/microkernel.h"
#include "runtime/memo.h"

namespace sampan::winograd {
namespace {

// The most output channels that are computed together.
constexpr int64_t kWidest = 64;

void transform_filters(const Matrix& filters, const Transformed& target) {
  alignas(kAlignment) float taps[kFilterBatch * kTaps * kWidest] = {};
  Range{0, filters.rows / kTaps}.in_chunks(kFilterBatch, [&](Range inputs) {
    copy_matrix(filters.block(inputs.begin * kTaps, 0, inputs.size() * kTaps, filters.columns),
                taps, kWidest);
    for (int64_t i = 0; i < inputs.size(); ++i) {
      transform(from_filter, {taps + i * kTaps * kWidest, 3 * kWidest, kWidest},
                target.square(inputs.begin + i), filters.columns);
    }
  });
}

// Turns a chunk's sums into `channels` of the result, and returns whether those are finite.
bool write_outputs(const Correlation& problem, const Tiling& tiling, const Transformed& sums,
                   Range chunk, Range channels, const Band& band) {
  Vec zeros{};
  for_each_image(chunk, tiling.down, [&](int64_t image, Range rows, int64_t done) {
    tiling.for_each_tile(rows.size(), [&](int64_t index, int64_t row, int64_t column) {
      const Square source = sums.square(done * tiling.across + index);
      zeros += transform(to_output, source, band.square(row, column), channels.size());
    });
    band.write(problem, image, channels, rows);
  });
  return sum_lanes(zeros) == 0;
}

// One thread's buffers, which keep the inputs and filters that its next piece may use again.
class Worker {
 public:
  Worker(const Correlation& problem, const Tiling& tiling, const Filters& filters, int64_t block)
      : problem_(problem),
        tiling_(tiling),
        filters_(filters),
        block_(block),
        inputs_(problem, tiling),
        sums_(tiling.chunk_tiles(), block),
        outputs_(tiling, block, 0),
        // Filters that only one chunk will use need not outlive their block.
        slots_(problem.batch() * tiling.down > tiling.chunk_rows
                   ? ceil_div(problem.outputs(), block)
                   : 1,
               -1) {}

  // Computes the block of outputs from `left` on, and returns whether they are finite.
  bool compute(int64_t group, Range chunk, int64_t left) {
    if (std::exchange(held_, {group, chunk.begin}) != std::pair{group, chunk.begin}) {
      inputs_.read(problem_, tiling_, group, chunk);
    }
    const int64_t depth = problem_.inputs(), width = std::min(block_, problem_.outputs() - left);
    const Range channels = Range{0, width}.shifted(group * problem_.outputs() + left);
    const Matrix taps = filters_.of_group(group).block(0, left, depth * kTaps, width);
    const Transformed weights(depth, block_, transformed(taps, left / block_, channels.begin));
    // Every output of a tile counts the point (1, 1) once, so the bias goes in there.
    alignas(kAlignment) float bias[kWidest] = {};
    if (filters_.bias) std::copy_n(filters_.bias + channels.begin, width, bias);
    for (int point = 0; point < kPoints; ++point) {
      Product product = sums_.product(point);
      if (filters_.bias && point == kSide + 1) product.addend = {bias};
      gemm_serial(inputs_.tiles.matrix(point, chunk.size() * tiling_.across, depth),
                  weights.matrix(point, depth, round_up(width, kLanes)), product);
    }
    return write_outputs(problem_, tiling_, sums_, chunk, channels, outputs_);
  }

 private:
  // Returns the transform of the block numbered `index`, whose first output is `channel`.
  float* transformed(const Matrix& taps, int64_t index, int64_t channel) {
    const int64_t depth = problem_.inputs(), size = Transformed::floats(depth, block_);
    const auto fill = [&](float* memory) { transform_filters(taps, {depth, block_, memory}); };
    if (taps.memo) {
      if (float* kept = taps.memo->get(taps.key(kLanes, block_), size, fill)) return kept;
    }
    if (!fresh_) fresh_.emplace(slots_.size() * size);
    const int64_t slot = index % slots_.size();
    float* const memory = fresh_->data() + slot * size;
    if (std::exchange(slots_[slot], channel) != channel) fill(memory);
    return memory;
  }

  const Correlation& problem_;
  const Tiling& tiling_;
  const Filters& filters_;
  const int64_t block_;
  const Inputs inputs_;
  const Transformed sums_;
  const Band outputs_;
  std::pair<int64_t, int64_t> held_{-1, -1};  // The group and first row of `inputs_`.
  std::optional<Scratch<>> fresh_;
  std::vector<int64_t> slots_;  // The first output of each block in `fresh_`.
};

}  // namespace

bool suits(const Correlation& problem, bool has_memo) {
  return problem.is_dense_3x3() && sizes_of(problem).suit_floats(has_memo, kLanes);
}

bool correlate(const Correlation& problem, const Filters& filters) {
  const Tiling tiling(problem);
  // Outputs go in blocks whose filters, at one point, stay in the first-level cache.
  const int64_t fitting = 4096 / problem.inputs() / kTileColumns * kTileColumns;
  const int64_t block =
      std::min(std::clamp<int64_t>(fitting, kTileColumns, kWidest), problem.outputs());
  const int64_t blocks = ceil_div(problem.outputs(), block);
  const int64_t threads = task_count(problem.multiply_adds() / 2, kProductGrain);
  const Range rows{0, problem.batch() * tiling.down};
  const int64_t chunks =
      band_count(rows.size(), tiling.chunk_rows, problem.groups * blocks, threads);

  std::vector<std::optional<Worker>> workers(threads);
  std::atomic<bool> succeeded = true;
  parallel_pieces(problem.groups * chunks * blocks, threads, [&](int64_t piece, int64_t thread) {
    std::optional<Worker>& worker = workers[thread];
    if (!worker) worker.emplace(problem, tiling, filters, block);
    const Range chunk = rows.part(piece / blocks % chunks, chunks);
    if (!worker->compute(piece / blocks / chunks, chunk, piece % blocks * block)) succeeded = false;
  });
  return succeeded;
}

}  // namespace sampan::winograd
