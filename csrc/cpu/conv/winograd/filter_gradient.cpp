// The filters' gradient by Winograd's method.
#include "cpu/conv/winograd/tiles.h"

namespace sampan::winograd {

bool filter_gradient(const Correlation& problem, float* gradient) {
  const Tiling tiling(problem);
  const Sharing sharing(problem.groups, problem.batch() * tiling.down, problem.outputs(),
                        problem.multiply_adds() / 2, 2 * tiling.across);
  const int64_t depth = problem.inputs(), size = problem.y.shape[1] * problem.patch_size();
  const Scratch<> others((sharing.window_parts() - 1) * size);
  sharing.run([&](const Sharing::Task& task) {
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
  add_parts(others.data(), sharing.window_parts() - 1, size, gradient);
  return all_finite(gradient, size);
}

}  // namespace sampan::winograd
