// The optimizers' update rules, each a single pass over a parameter and its state.
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/copy.h"
#include "cpu/simd/simd.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// While it lives, this thread reads and writes subnormal numbers as zero. A moment that gets no
// gradient decays into them and, by rounding, stays there, where arithmetic is many times slower.
class FlushSubnormals {
 public:
  FlushSubnormals() : saved_(read()) { write(saved_ | kFlush); }
  ~FlushSubnormals() { write(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr uint32_t kFlush = 0x8040;  // MXCSR's FTZ and DAZ bits.
  static uint32_t read() { return _mm_getcsr(); }
  static void write(uint32_t bits) { asm volatile("ldmxcsr %0" : : "m"(bits) : "memory"); }
#elif defined(__aarch64__)
  static constexpr uint32_t kFlush = 1 << 24;  // FPCR's FZ bit.
  static uint32_t read() {
    uint64_t bits;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return static_cast<uint32_t>(bits);
  }
  static void write(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#else
  static constexpr uint32_t kFlush = 0;
  static uint32_t read() { return 0; }
  static void write(uint32_t) {}
#endif

  uint32_t saved_;
};

// Contiguous access to an array that is being updated. A strided one is copied, and written back.
class Updated {
 public:
  explicit Updated(const Array& array) : array_(array) {
    if (!array.is_contiguous()) dense_ = clone(array);
  }
  Updated(const Updated&) = delete;
  ~Updated() {
    if (dense_) copy(dense_, array_);
  }

  float* data() const { return dense_ ? dense_.data() : array_.data(); }

 private:
  const Array& array_;
  Array dense_;
};

// An update's inputs: lists with a tensor for each parameter, and then the coefficients.
class Operands {
 public:
  Operands(const Call& call, int lists, int coefficients)
      : tensors_(call.inputs.first(call.inputs.size() - coefficients)),
        coefficients_(call.inputs.last(coefficients)),
        count_(std::ssize(tensors_) / lists) {}

  int64_t count() const { return count_; }
  const Array& at(int list, int64_t index) const { return tensors_[list * count_ + index]; }
  float coefficient(int index) const { return *coefficients_[index].data(); }

 private:
  std::span<const Array> tensors_, coefficients_;
  int64_t count_;
};

// Calls `update(offset, lanes, param, grad)`, which returns the new values of the parameter.
// `update` captures by value, so that its coefficients stay in registers across its stores.
template <class Update>
void update_parameter(const Array& parameter, const Array& gradient, float l2,
                      const Update& update) {
  const Updated updated(parameter);
  const Array dense = contiguous(gradient);
  const int64_t count = parameter.numel();
  // Threads split at cache lines, and so never share one.
  constexpr int64_t kLine = kAlignment / sizeof(float);
  parallel_for(ceil_div(count, kLine), kMemoryGrain / 2 / kLine, [&](int64_t first, int64_t last) {
    const FlushSubnormals flush;
    const int64_t begin = first * kLine, end = std::min(last * kLine, count);
    for_each_vector(end - begin, [=, params = updated.data(), grads = dense.data()](int64_t offset,
                                                                                    auto lanes) {
      const int64_t i = begin + offset;
      const Vec param = load(params + i, lanes), grad = load(grads + i, lanes);
      store(params + i, update(i, lanes, param, l2 == 0 ? grad : grad + l2 * param), lanes);
    });
  });
}

void sgd_update(const Call& call) {
  const Operands in(call, 2, 2);
  const float rate = in.coefficient(0), l2 = in.coefficient(1);
  for (int64_t p = 0; p < in.count(); ++p) {
    update_parameter(in.at(0, p), in.at(1, p), l2,
                     [=](int64_t, auto, Vec param, Vec grad) { return param - rate * grad; });
  }
}

void momentum_update(const Call& call) {
  const Operands in(call, 3, 3);
  const float rate = in.coefficient(0), l2 = in.coefficient(1), momentum = in.coefficient(2);
  const bool nesterov = call.attributes.flag("nesterov");
  for (int64_t p = 0; p < in.count(); ++p) {
    const Updated state(in.at(2, p));
    float* const velocities = state.data();
    update_parameter(in.at(0, p), in.at(1, p), l2, [=](int64_t i, auto lanes, Vec param, Vec grad) {
      const Vec velocity = momentum * load(velocities + i, lanes) + grad;
      store(velocities + i, velocity, lanes);
      return param - rate * (nesterov ? grad + momentum * velocity : velocity);
    });
  }
}

void adam_update(const Call& call) {
  const bool amsgrad = call.attributes.flag("amsgrad");
  const bool epsilon_hat = call.attributes.flag("epsilon_hat");
  const Operands in(call, amsgrad ? 7 : 6, 6);
  const float rate = in.coefficient(0), l2 = in.coefficient(1);
  const float kept = 1 - rate * in.coefficient(2);
  const float beta1 = in.coefficient(3), beta2 = in.coefficient(4);
  for (int64_t p = 0; p < in.count(); ++p) {
    float &beta1_power = *in.at(4, p).data(), &beta2_power = *in.at(5, p).data();
    const float correction = std::sqrt(1 - beta2_power);
    const float step = rate * correction / (1 - beta1_power);
    const float epsilon = in.coefficient(5) * (epsilon_hat ? 1 : correction);

    const Updated first(in.at(2, p)), second(in.at(3, p));
    std::optional<Updated> third;
    float *const means = first.data(), *const squares = second.data();
    float* const peaks = amsgrad ? third.emplace(in.at(6, p)).data() : nullptr;
    update_parameter(in.at(0, p), in.at(1, p), l2, [=](int64_t i, auto lanes, Vec param, Vec grad) {
      const Vec mean = beta1 * load(means + i, lanes) + (1 - beta1) * grad;
      Vec square = beta2 * load(squares + i, lanes) + (1 - beta2) * grad * grad;
      store(means + i, mean, lanes);
      store(squares + i, square, lanes);
      if (peaks) {
        square = max(load(peaks + i, lanes), square);
        store(peaks + i, square, lanes);
      }
      return kept * param - step * (mean / (sqrt(square) + epsilon));
    });
    beta1_power *= beta1;
    beta2_power *= beta2;
  }
}

// Short enough for float32 sums to stay accurate. Blocks are fixed, so threads do not change them.
constexpr int64_t kNormBlock = 2048;

float sum_of_squares(const float* values, int64_t count) {
  Vec sums[4] = {};
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    for (int part = 0; part < 4; ++part) {
      const Vec value = load(values + i + part * kLanes);
      sums[part] += value * value;
    }
  }
  for_each_vector(count - i, [&](int64_t offset, auto lanes) {
    const Vec value = load(values + i + offset, lanes);
    sums[0] += value * value;
  });
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

void joint_norm(const Call& call) {
  double total = 0;
  std::vector<float> sums;
  for (const Array& input : call.inputs) {
    const Array dense = contiguous(input);
    const int64_t count = dense.numel();
    sums.resize(ceil_div(count, kNormBlock));
    parallel_for(std::ssize(sums), 2 * kMemoryGrain / kNormBlock, [&](int64_t first, int64_t last) {
      const FlushSubnormals flush;
      for (int64_t block = first; block < last; ++block) {
        const int64_t begin = block * kNormBlock;
        sums[block] = sum_of_squares(dense.data() + begin, std::min(kNormBlock, count - begin));
      }
    });
    total = std::accumulate(sums.begin(), sums.end(), total);
  }
  // The squares left float32's range, which the norm need not have. The body uses float64.
  if (std::isinf(total)) throw BadData{};
  *call.outputs[0].data() = static_cast<float>(std::sqrt(total));
}

const Registration kRegistrations[] = {
    {"sgd_update", {sgd_update, all_float32}},
    {"momentum_update", {momentum_update, all_float32}},
    {"adam_update", {adam_update, all_float32}},
    {"joint_norm", {joint_norm, all_float32}},
};

}  // namespace
}  // namespace sampan
