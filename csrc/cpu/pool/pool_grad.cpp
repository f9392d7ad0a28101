// Spreads the gradients of pooled values back over their windows. Windows may overlap, so each
// channel belongs to one thread.
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/half/registers.h"
#include "cpu/pool/windows.h"
#include "cpu/rows.h"
#include "cpu/thread_buffer.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

template <class T>
void unpool(const Call& call) {
  const Array values = contiguous(call.inputs[0]), indices = contiguous(call.inputs[1]);
  const Array& output = call.outputs[0];
  const int64_t channels = output.shape.product(0, 2);
  const int64_t size = output.numel() / channels, count = values.numel() / channels;
  parallel_for(channels, kMemoryGrain / size, [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) {
      T* const target = output.data<T>() + channel * size;
      const T* const sources = values.data<T>() + channel * count;
      const int32_t* const positions = indices.data<int32_t>() + channel * count;
      std::fill_n(target, size, T{});
      for (int64_t i = 0; i < count; ++i) {
        if (positions[i] >= 0 && positions[i] < size) {
          target[positions[i]] += sources[i];
        } else if (positions[i] != -1) {
          throw BadData{};
        }
      }
    }
  });
}

// Gives each gradient to the first maximum of its 2x2 window, where NaN counts as the largest.
template <class T>
[[gnu::always_inline]] inline void route_vector(const T* grad, const T* x, T* dx, int64_t i,
                                                auto lanes, int64_t width) {
  const int64_t low = std::min<int64_t>(2 * lanes, kLanes), high = 2 * lanes - low;
  // In whole vectors, a pair of bfloat16 is a lane, and needs neither shuffles nor rounding.
  constexpr bool kIsPaired = std::is_same_v<T, BFloat16> && std::is_class_v<decltype(lanes)>;
  Vec corners[4];
  for (int row = 0; row < 2; ++row) {
    const T* pairs = x + row * width + 2 * i;
    if constexpr (kIsPaired) {
      const auto [even, odd] = load_step(pairs);
      corners[2 * row] = even, corners[2 * row + 1] = odd;
    } else {
      const Vec a = load_wide(pairs, low), b = load_wide(pairs + low, high);
      corners[2 * row] = alternate_lanes<0>(a, b), corners[2 * row + 1] = alternate_lanes<1>(a, b);
    }
  }
  const Vec peak =
      max_or_nan(max_or_nan(corners[0], corners[1]), max_or_nan(corners[2], corners[3]));
  Vec left = load_wide(grad + i, lanes);
  for (Vec& corner : corners) {
    const IntVec is_peak = (corner == peak) | (corner != corner);
    corner = is_peak ? left : Vec{};
    left = is_peak ? Vec{} : left;
  }
  for (int row = 0; row < 2; ++row) {
    T* pairs = dx + row * width + 2 * i;
    const Vec even = corners[2 * row], odd = corners[2 * row + 1];
    if constexpr (kIsPaired) {
      const detail::Words both = detail::Words(even) >> 16 | detail::Words(odd);
      std::memcpy(pairs, &both, sizeof both);
    } else {
      store_narrow(pairs, interleave_lanes<0>(even, odd), low);
      store_narrow(pairs + low, interleave_lanes<1>(even, odd), high);
    }
  }
}

template <class T>
void route_to_maxima(const T* grad, const T* x, T* dx, int64_t count, int64_t width) {
  if (count < kLanes) return route_vector(grad, x, dx, 0, count, width);
  // The last vector overlaps the one before.
  for (int64_t i = 0; i < count; i += kLanes) {
    route_vector(grad, x, dx, std::min(i, count - kLanes), std::integral_constant<int, kLanes>{},
                 width);
  }
}

void max_pool_grad(const Call& call) {
  const Array pooled = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const int64_t count = pooled.shape[3], width = 2 * count;
  visit_storage(input.dtype, [&]<class T> {
    parallel_for(
        pooled.numel() / count, kMemoryGrain / (2 * width), [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            route_to_maxima(pooled.data<T>() + row * count, input.data<T>() + 2 * row * width,
                            call.outputs[0].data<T>() + 2 * row * width, count, width);
          }
        });
  });
}

// Whether 2x2 windows tile the images. Other windows go through their maxima's positions.
bool halves_images(const Call& call) {
  const Dims &y = call.inputs[0].shape, &x = call.inputs[1].shape;
  if (!float32_or_half<kGradientOperands>(call) || x.size() != 4 || x[2] != 2 * y[2] ||
      x[3] != 2 * y[3])
    return false;
  const PoolingWindows windows(x, y, call.attributes);
  const auto is_halved = [](const PoolingAxis& axis) {
    return axis.span == 2 && axis.stride == 2 && axis.padding_before == 0;
  };
  return is_halved(windows.height) && is_halved(windows.width);
}

// Turns a row of pooled gradients into what each input row under it receives.
class RowSpreader {
 public:
  explicit RowSpreader(const PoolingAxis& width) : width_(width), line_(width.size + kLanes) {
    if (!width.is_dense()) return;
    starts_.resize(width.span + std::max(width.count() * width.stride,
                                         width.padding_before + width.size + kLanes));
  }

  const float* spread(const auto* pooled, float divisor) {
    width_.is_dense() ? spread_dense(pooled, divisor) : spread_sparse(pooled, divisor);
    return line_.data();
  }

 private:
  // Puts each share where its window starts. An element then sums the `span` places up to its own.
  void spread_dense(const auto* pooled, float divisor) {
    const int64_t span = width_.span, stride = width_.stride;
    float* const starts = starts_.data() + span;
    for_each_vector(width_.count(), [&](int64_t x, auto lanes) {
      const Vec shares =
          load_wide(pooled + x, lanes) / (divisor * load(width_.divisors.data() + x, lanes, 1));
      for (int lane = 0; lane < lanes; ++lane) starts[(x + lane) * stride] = shares[lane];
    });
    for (int64_t x = 0; x < width_.size; x += kLanes) {
      Vec sum = {};
      for (int64_t tap = 0; tap < span; ++tap)
        sum += load(starts + width_.padding_before + x - tap);
      store(line_.data() + x, sum);
    }
  }

  void spread_sparse(const auto* pooled, float divisor) {
    std::ranges::fill(line_, 0);
    for (int64_t x = 0; x < width_.count(); ++x) {
      const float share = load_one(pooled + x) / (divisor * width_.divisors[x]);
      const auto [begin, end] = width_.windows[x];
      for (int64_t i = begin; i < end; ++i) line_[i] += share;
    }
  }

  const PoolingAxis& width_;
  std::vector<float> line_, starts_;
};

// Whether each position lies in exactly one window.
bool is_tiled(const PoolingAxis& axis) {
  int64_t covered = 0;
  for (const auto [begin, end] : axis.windows) {
    if (begin != std::exchange(covered, end)) return false;
  }
  return covered == axis.size;
}

template <class T>
void spread_averages(const Call& call) {
  const Array pooled = contiguous(call.inputs[0]);
  const Array& output = call.outputs[0];
  const PoolingWindows windows = averaging_windows(output.shape, pooled.shape, call.attributes);
  const PoolingAxis& width = windows.width;
  const int64_t size = windows.input_size(), rows = windows.output_rows();
  const bool has_one_term = is_tiled(windows.depth) && is_tiled(windows.height);
  parallel_for(output.shape.product(0, 2), kMemoryGrain / size, [&](int64_t begin, int64_t end) {
    if (windows.is_global()) {
      const float divisor = windows.divisor({}) * width.divisors[0];
      for (int64_t channel = begin; channel < end; ++channel) {
        T share;
        store_narrow(&share, splat(load_one(pooled.data<T>() + channel) / divisor), 1);
        std::fill_n(output.data<T>() + channel * size, size, share);
      }
      return;
    }
    RowSpreader spreader(width);
    const T* source = pooled.data<T>() + begin * rows * width.count();
    // Half precision adds up a channel in the cache.
    float* const buffer = Half<T> && !has_one_term ? thread_buffer(size) : nullptr;
    windows.for_each_row(begin * rows, end * rows, [&](const PoolingWindows::Row& row) {
      T* const channel = output.data<T>() + row.channel * size;
      const float* const line = spreader.spread(source, windows.divisor(row));
      source += width.count();
      if (has_one_term) {
        const T* first = nullptr;
        return windows.for_each_source(row, [&](int64_t offset) {
          if (first) return copy_bytes(first, channel + offset, width.size * sizeof(T));
          store_each(channel + offset, width.size, [=](int64_t x, auto) { return load(line + x); });
          if (Half<T>) first = channel + offset;
        });
      }
      float* const sums = Half<T> ? buffer : reinterpret_cast<float*>(channel);
      if (row.z == 0 && row.y == 0) std::fill_n(sums, size, 0.0f);
      windows.for_each_source(row, [&](int64_t offset) {
        for_each_vector(width.size, [&, target = sums + offset](int64_t x, auto lanes) {
          store(target + x, load(target + x, lanes) + load(line + x), lanes);
        });
      });
      if (Half<T> && row.z * windows.height.count() + row.y == rows - 1) {
        find_conversion(DType::kFloat32, output.dtype)(sums, channel, size);
      }
    });
  });
}

void avg_pool_grad(const Call& call) {
  visit_storage(call.inputs[0].dtype, [&]<class T> { spread_averages<T>(call); });
}

// Asked of the output, since the input that lends its shape may be of another dtype.
template <class T>
bool gives(const Call& call) {
  return call.outputs[0].dtype == kDTypeOf<T>;
}

bool can_spread(const Call& call) {
  const Array& out = call.outputs[0];
  return call.inputs[0].dtype == out.dtype &&
         fits_pooling_kernels(Array::describe(out.shape, compute_dtype(out.dtype)));
}

const Registration kRegistrations[] = {
    {"unpool", {unpool<float>, gives<float>}},
    {"unpool", {unpool<double>, gives<double>}},
    {"max_pool_grad", {max_pool_grad, halves_images}},
    {"avg_pool_grad", {avg_pool_grad, can_spread}},
};

}  // namespace
}  // namespace sampan
