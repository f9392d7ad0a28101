// The optimizers' update rules, each a single pass over a parameter and its state.
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/copy.h"
#include "cpu/half/registers.h"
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

  template <class T = float>
  T* data() const {
    return (dense_ ? dense_ : array_).data<T>();
  }

 private:
  const Array& array_;
  Array dense_;
};

// An update's inputs: lists with a tensor for each parameter, and then the coefficients. If the
// parameters are master weights, their copies in half precision follow.
class Operands {
 public:
  Operands(const Call& call, int lists, int coefficients) : inputs_(call.inputs) {
    const int64_t tensors = std::ssize(inputs_) - coefficients;
    // Only master weights have gradients of another dtype than their own.
    has_copies_ = !is_half(inputs_[0].dtype) && is_half(inputs_[tensors / (lists + 1)].dtype);
    count_ = tensors / (lists + has_copies_);
    coefficients_ = inputs_.subspan(lists * count_, coefficients);
  }

  int64_t count() const { return count_; }
  const Array& at(int list, int64_t index) const { return inputs_[list * count_ + index]; }
  const Array* copy_of(int64_t index) const {
    return has_copies_ ? &inputs_.last(count_)[index] : nullptr;
  }
  float coefficient(int index) const { return with_plain_nan(*coefficients_[index].data()); }
  bool has_float32_coefficients() const {
    return std::ranges::all_of(coefficients_,
                               [](const Array& x) { return x.dtype == DType::kFloat32; });
  }

 private:
  std::span<const Array> inputs_, coefficients_;
  bool has_copies_;
  int64_t count_;
};

Operands sgd_operands(const Call& call) { return {call, 2, 2}; }
Operands momentum_operands(const Call& call) { return {call, 3, 3}; }
Operands adam_operands(const Call& call) {
  return {call, call.attributes.flag("amsgrad") ? 7 : 6, 6};
}

template <auto kOperands>
bool accepts(const Call& call) {
  return Float32::all_inputs(call) && kOperands(call).has_float32_coefficients();
}

// Calls `update(offset, lanes, param, grad)`, which returns the new values of parameter `index`.
// `update` captures by value, so that its coefficients stay in registers across its stores.
// A rule that has no state does not mind the order of the elements.
template <bool kHasState = true, class Update>
void update_parameter(const Operands& in, int64_t index, float l2, const Update& update) {
  const Updated parameter(in.at(0, index));
  std::optional<Updated> narrow;
  if (const Array* half = in.copy_of(index)) narrow.emplace(*half);
  const Array gradient = contiguous(in.at(1, index));
  const int64_t count = gradient.numel();
  // Threads split at cache lines, and so never share one.
  constexpr int64_t kLine = kAlignment / sizeof(uint16_t);
  const bool decays = l2 != 0;
  visit_storage(gradient.dtype, [&]<class T> {
    T* const params = (narrow ? *narrow : parameter).data<T>();
    float* const masters = Half<T> && narrow ? parameter.data() : nullptr;
    const T* const grads = gradient.data<T>();
    const auto run = [&](int64_t first, int64_t last) __attribute__((flatten)) {
      const FlushSubnormals flush;
      const int64_t begin = first * kLine, end = std::min(last * kLine, count);
      if constexpr (Half<T> && !kHasState) {
        const auto next = [=](int64_t offset, auto lanes) {
          const Vec param = load_wide(params + begin + offset, lanes);
          const Vec grad = load_wide(grads + begin + offset, lanes);
          return update(0, lanes, param, decays ? grad + l2 * param : grad);
        };
        if (!masters) return store_parts<Ties::kToEven>(params + begin, end - begin, next);
      }
      store_each(params + begin, end - begin, [=](int64_t offset, auto lanes) {
        const int64_t i = begin + offset;
        const Vec param = masters ? load(masters + i, lanes) : load_wide(params + i, lanes);
        const Vec grad = load_wide(grads + i, lanes);
        const Vec value = update(i, lanes, param, decays ? grad + l2 * param : grad);
        if (masters) store(masters + i, value, lanes);
        return value;
      });
    };
    parallel_for(ceil_div(count, kLine), kMemoryGrain / 2 / kLine, run);
  });
}

void sgd_update(const Call& call) {
  const Operands in = sgd_operands(call);
  const float rate = in.coefficient(0), l2 = in.coefficient(1);
  for (int64_t p = 0; p < in.count(); ++p) {
    update_parameter<false>(
        in, p, l2, [=](int64_t, auto, Vec param, Vec grad) { return param - rate * grad; });
  }
}

void momentum_update(const Call& call) {
  const Operands in = momentum_operands(call);
  const float rate = in.coefficient(0), l2 = in.coefficient(1), momentum = in.coefficient(2);
  const bool nesterov = call.attributes.flag("nesterov");
  for (int64_t p = 0; p < in.count(); ++p) {
    const Updated state(in.at(2, p));
    float* const velocities = state.data();
    update_parameter(in, p, l2, [=](int64_t i, auto lanes, Vec param, Vec grad) {
      const Vec velocity = momentum * load(velocities + i, lanes) + grad;
      store(velocities + i, velocity, lanes);
      return param - rate * (nesterov ? grad + momentum * velocity : velocity);
    });
  }
}

void adam_update(const Call& call) {
  const bool amsgrad = call.attributes.flag("amsgrad");
  const bool epsilon_hat = call.attributes.flag("epsilon_hat");
  const Operands in = adam_operands(call);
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
    update_parameter(in, p, l2, [=](int64_t i, auto lanes, Vec param, Vec grad) {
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

float sum_of_squares(const auto* values, int64_t count) {
  Vec sums[4] = {};
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    for (int part = 0; part < 4; ++part) {
      const Vec value = load_wide(values + i + part * kLanes, kLanes);
      sums[part] += value * value;
    }
  }
  for_each_vector(count - i, [&](int64_t offset, auto lanes) {
    const Vec value = load_wide(values + i + offset, lanes);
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
        visit_storage(dense.dtype, [&]<class T> {
          sums[block] =
              sum_of_squares(dense.data<T>() + begin, std::min(kNormBlock, count - begin));
        });
      }
    });
    total = std::accumulate(sums.begin(), sums.end(), total);
  }
  // The squares left float32's range, which the norm need not have. The body uses float64.
  if (std::isinf(total)) throw BadData{};
  *call.outputs[0].data() = static_cast<float>(std::sqrt(total));
}

void scale_all(const Call& call) {
  const float factor = with_plain_nan(*call.inputs.back().data());
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const Array dense = contiguous(call.inputs[i]);
    visit_storage(dense.dtype, [&]<class T> {
      parallel_for(dense.numel(), kMemoryGrain, [&](int64_t begin, int64_t end) {
        store_parts<Ties::kToEven>(call.outputs[i].data<T>() + begin, end - begin,
                                   [factor, x = dense.data<T>() + begin](int64_t at, auto lanes) {
                                     return load_wide(x + at, lanes) * factor;
                                   });
      });
    });
  }
}

bool has_float32_factor(const Call& call) {
  return Float32::all_inputs(call) && call.inputs.back().dtype == DType::kFloat32;
}

const Registration kRegistrations[] = {
    {"sgd_update", {sgd_update, accepts<sgd_operands>}},
    {"momentum_update", {momentum_update, accepts<momentum_operands>}},
    {"adam_update", {adam_update, accepts<adam_operands>}},
    {"joint_norm",
     {joint_norm,
      [](const Call& call) { return call.inputs.empty() || Float32::all_inputs(call); }}},
    {"scale_all", {scale_all, has_float32_factor}},
};

}  // namespace
}  // namespace sampan
