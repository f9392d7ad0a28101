// The CTC loss of unnormalised scores (Graves et al., 2006), and its gradient.
//
// A sequence's states are its labels with a blank before, between and after them. The recursions
// run on logarithms, and each frame's are shifted to a largest of 0, so that their rounding error
// does not grow with the loss.
#include <vector>

#include "cpu/ids.h"
#include "cpu/norm/log_sum_exp.h"
#include "runtime/allocator.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// The logarithm of 0, as in the op's body. It is finite, so differences are never NaN.
constexpr float kLogZero = -1e30f;

// Both ops take these first.
enum Input { kLogits, kLabels, kFrames, kCounts, kGrad };

// The inputs, checked, and the normaliser of each frame's softmax.
struct Batch {
  explicit Batch(const Call& call)
      : logits(contiguous(call.inputs[kLogits])),
        labels(call.inputs[kLabels]),
        frames(call.inputs[kFrames]),
        counts(call.inputs[kCounts]),
        steps(logits.shape[0]),
        size(logits.shape[1]),
        classes(logits.shape[2]),
        longest(call.inputs[kLabels].shape[1]),
        blank(call.attributes.integer("blank")),
        peaks(steps * size),
        rests(steps * size) {
    for (int64_t i = 0; i < size; ++i) {
      if (frames[i] < 0 || frames[i] > steps || counts[i] < 0 || counts[i] > longest) {
        throw BadData{};
      }
      for (int64_t j = i * longest; j < i * longest + counts[i]; ++j) {
        if (labels[j] < 0 || labels[j] >= classes) throw BadData{};
      }
    }
  }

  bool is_padding(int64_t row) const { return row / size >= frames[row % size]; }

  void for_each_sequence(const auto& body) const {
    parallel_for(size, kMemoryGrain / (16 * steps * (longest + kLanes)),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) body(i);
                 });
  }

  const Array logits;
  const Ids labels, frames, counts;
  const int64_t steps, size, classes, longest, blank;
  const Scratch<> peaks, rests;
};

// One sequence's paths. A row has a float for each state, with kMargin of kLogZero on both sides.
class Trellis {
 public:
  Trellis(const Batch& batch, int64_t index, bool keeps_rows)
      : batch_(batch),
        index_(index),
        frames_(batch.frames[index]),
        states_(2 * batch.counts[index] + 1),
        pitch_(round_up(states_, kLanes) + 2 * kMargin),
        slots_(keeps_rows ? frames_ + 1 : 2),
        classes_(states_, batch.blank),
        memory_((kForward + slots_) * pitch_) {
    std::fill_n(memory_.data(), (kForward + slots_) * pitch_, kLogZero);
    for (int64_t s = 1; s < states_; s += 2) {
      classes_[s] = batch.labels[index * batch.longest + s / 2];
      if (s > 1 && classes_[s] != batch.blank && classes_[s] != classes_[s - 2]) row(kSkips)[s] = 0;
    }
  }

  // Returns the loss, or nothing if no path spells the label.
  std::optional<float> forward() const {
    double total = 0;
    forward_row(0)[0] = 0;
    for (int64_t t = 0; t < frames_; ++t) {
      arrive(forward_row(t), -1, forward_row(t + 1));
      total += emit(t, forward_row(t + 1));
    }
    const float* last = forward_row(frames_) + states_;
    total += log_sum(splat(last[-1]), splat(last[-2]), splat(kLogZero))[0];
    return total < kLogZero / 2 ? std::nullopt : std::optional(static_cast<float>(-total));
  }

  // After `forward`, takes from each class of `gradient` the chance that a path goes through it.
  void backward(float* gradient, float factor) const {
    float *later = row(kBackward), *now = row(kBackward + 1);
    later[states_ - 1] = 0;
    for (int64_t t = frames_ - 1; t >= 0; --t, std::swap(later, now)) {
      arrive(later, 1, now);
      float* const visits = forward_row(t + 1);
      for (int64_t s = 0; s < states_; s += kLanes)
        store(visits + s, load(visits + s) + load(now + s));
      const Runs all = Runs::row(0, states_);
      const Vec peak = largest(all, visits);
      const Vec share = factor / sum(all, [&](int64_t s, auto lanes) {
                          const Vec chance = exp_nonpositive(shifted(visits + s, lanes, peak));
                          store(visits + s, chance);
                          return chance;
                        });
      float* const target = gradient + (t * batch_.size + index_) * batch_.classes;
      float blanks = visits[0];
      for (int64_t s = 1; s < states_; s += 2) {
        target[classes_[s]] -= visits[s] * share[0];
        blanks += visits[s + 1];
      }
      target[batch_.blank] -= blanks * share[0];
      emit(t, now);
    }
  }

 private:
  static constexpr int64_t kMargin = 2;
  // kSkips has 0 for each state that a path may enter from two states before.
  enum Row { kSkips, kEmitted, kBackward, kForward = kBackward + 2 };

  float* row(int64_t number) const { return &memory_[number * pitch_ + kMargin]; }
  float* forward_row(int64_t frames) const { return row(kForward + frames % slots_); }

  static Vec log_sum(Vec a, Vec b, Vec c) {
    const Vec peak = max(a, max(b, c));
    return peak +
           log(exp_nonpositive(a - peak) + exp_nonpositive(b - peak) + exp_nonpositive(c - peak));
  }

  // Sums what reaches each state from itself and from the next two on one `side`, -1 or 1.
  void arrive(const float* from, int64_t side, float* to) const {
    const float* skips = row(kSkips) + side + 1;
    for (int64_t s = 0; s < states_; s += kLanes) {
      store(to + s, log_sum(load(from + s), load(from + s + side),
                            load(from + s + 2 * side) + load(skips + s)));
    }
  }

  // Adds the frame's log-probabilities, shifts the largest result to 0, and returns what it was.
  float emit(int64_t t, float* paths) const {
    const int64_t frame = t * batch_.size + index_;
    const float* scores = batch_.logits.data() + frame * batch_.classes;
    const float largest_score = batch_.peaks[frame], rest = batch_.rests[frame];
    float* const emitted = row(kEmitted);
    for (int64_t s = 0; s < states_; ++s) emitted[s] = scores[classes_[s]] - largest_score - rest;
    for (int64_t s = 0; s < states_; s += kLanes) {
      store(paths + s, load(paths + s) + max(splat(kLogZero), load(emitted + s)));
    }
    const Vec peak = largest(Runs::row(0, states_), paths);
    for (int64_t s = 0; s < states_; s += kLanes) store(paths + s, load(paths + s) - peak);
    return peak[0];
  }

  const Batch& batch_;
  const int64_t index_, frames_, states_, pitch_, slots_;
  std::vector<int64_t> classes_;
  const Scratch<> memory_;
};

void ctc_loss(const Call& call) {
  const Batch batch(call);
  const float* x = batch.logits.data();
  for_each_row(batch.steps * batch.size, batch.classes, [&batch, x](const Runs& row) {
    if (batch.is_padding(row.index)) return;
    const Vec peak = largest(row, x);
    row.write(batch.peaks.data(), peak);
    row.write(batch.rests.data(), log_total(row, x, peak));
  });
  batch.for_each_sequence([&](int64_t i) {
    call.outputs[0].data()[i] = Trellis(batch, i, false).forward().value_or(0);
  });
}

void ctc_loss_grad(const Call& call) {
  const Batch batch(call);
  const Array gradient = contiguous(call.inputs[kGrad]);
  const float *x = batch.logits.data(), *dy = gradient.data();
  float* dx = call.outputs[0].data();
  for_each_row(batch.steps * batch.size, batch.classes, [=, &batch](const Runs& row) {
    if (batch.is_padding(row.index)) return void(std::fill_n(dx + row.first, row.length, 0.0f));
    const Vec peak = largest(row, x);
    const Vec total = sum(row, [&](int64_t i, auto lanes) {
      __builtin_prefetch(x + i + row.spacing());
      const Vec power = exp_nonpositive(shifted(x + i, lanes, peak));
      store(dx + i, power, lanes);
      return power;
    });
    const Vec scale = dy[row.index % batch.size] / total;
    row.each([&](int64_t i, auto lanes) { store(dx + i, load(dx + i, lanes) * scale, lanes); });
    row.write(batch.peaks.data(), peak);
    row.write(batch.rests.data(), log(total));
  });
  batch.for_each_sequence([&](int64_t i) {
    const Trellis trellis(batch, i, true);
    if (trellis.forward()) return trellis.backward(dx, dy[i]);
    for (int64_t t = 0; t < batch.steps; ++t) {
      std::fill_n(dx + (t * batch.size + i) * batch.classes, batch.classes, 0.0f);
    }
  });
}

bool accepts(const Call& call) {
  return call.inputs[kLogits].dtype == DType::kFloat32 &&
         std::ranges::all_of(call.inputs.subspan(kLabels, 3), Ids::accepts);
}

const Registration kRegistrations[] = {
    {"ctc_loss", {ctc_loss, accepts}},
    {"ctc_loss_grad", {ctc_loss_grad, accepts}},
};

}  // namespace
}  // namespace sampan
