// Scaled dot-product attention.
#include "cpu/attention/scores.h"
#include "cpu/gemm/slices.h"

namespace sampan::attention {
namespace {

void attend(const Operands& in, const Band& band, const PackedOperand& keys_transposed,
            const PackedOperand& values, Scores& scores, std::span<Array> outputs) {
  const Product out = into_head(outputs[0], band.batch, band.head).from(band.top, 0);
  const int64_t size = in.value.shape[3], stride = scores.stride;
  OnlineSoftmax softmax(band.rows);
  scores.start(band);
  scores.for_each_block(keys_transposed, [&](int64_t left, float* weights, int64_t width) {
    softmax.absorb(weights, stride, width);
    for (int64_t i = 0; in.has_dropout() && i < band.rows; ++i) {
      float* const row = weights + i * stride;
      for (int64_t j = 0; j < width; j += kLanes) {
        store(row + j, load(row + j) * in.dropout_factor(band, i, left + j));
      }
    }
    if (left) scale_rows(out, band.rows, size, [&](int64_t i) { return softmax.decay(i); });
    values.multiply({weights, band.rows, width, stride}, left, 0, size,
                    left ? out.accumulating() : out);
  });

  float totals[kMostBandRows], peaks[kMostBandRows];
  for (int64_t i = 0; i < band.rows; ++i) totals[i] = softmax.total(i), peaks[i] = softmax.peak(i);
  scale_rows(out, band.rows, size, [&](int64_t i) { return 1 / totals[i]; });
  float* logsumexp =
      outputs[1].data() + (band.batch * in.heads + band.head) * in.queries + band.top;
  for_each_vector(band.rows, [&](int64_t i, int64_t lanes) {
    store(logsumexp + i, load(peaks + i, lanes) + log(load(totals + i, lanes, 1)), lanes);
  });
}

void forward(const Call& call) {
  const Operands in(call.inputs, call.attributes);
  const int64_t band_rows = piece_size(in.queries, 48, 6), bands = ceil_div(in.queries, band_rows);
  const int64_t block_keys = band_rows <= 6 ? 2048 : 256;
  // A task is one band for all the heads that share a pair of a key and a value.
  const auto run = [&](int64_t begin, int64_t end) {
    Scores scores(in, band_rows, block_keys);
    for (int64_t task = begin, pair = begin / bands; task < end; ++pair) {
      const int64_t batch = pair / in.key.shape[2], shared = pair % in.key.shape[2];
      const PackedOperand keys(head_of(in.key, batch, shared).transposed(), in.queries);
      const PackedOperand values(head_of(in.value, batch, shared), in.queries);
      for (; task < std::min(end, (pair + 1) * bands); ++task) {
        // Bands come from both ends in turn, since causal ones differ in cost.
        const int64_t turn = task % bands;
        const int64_t top = (turn % 2 ? bands - 1 - turn / 2 : turn / 2) * band_rows;
        for (int64_t head = shared * in.group; head < (shared + 1) * in.group; ++head) {
          const Band band = in.band(batch, head, top, std::min(band_rows, in.queries - top));
          attend(in, band, keys, values, scores, call.outputs);
        }
      }
    }
  };
  const int64_t pairs = in.query.shape[0] * in.key.shape[2];
  const int64_t grain = kProductGrain / (in.work_per_head * in.group);
  if (pairs < 16 && pairs % thread_count()) {
    parallel_shares(pairs * bands, kProductGrain * bands / (in.work_per_head * in.group), run);
  } else {
    parallel_for(pairs, grain,
                 [&](int64_t begin, int64_t end) { run(begin * bands, end * bands); });
  }
}

const Registration kRegistration{"attention", {forward, is_float32}};

}  // namespace
}  // namespace sampan::attention
