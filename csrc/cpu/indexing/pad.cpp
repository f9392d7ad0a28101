// Ops that shift the rows of a tensor or cut them off: padding, rolling and triangles.
#include <vector>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/creation.h"
#include "cpu/half/registers.h"
#include "cpu/thread_buffer.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int64_t kOutside = -1;

// Where each element of a padded tensor comes from. Axes after the last padded one count as one
// element of it, so channels-last images have long rows too.
class Padding {
 public:
  Padding(const Dims& shape, const Attributes& attributes, std::string_view mode) {
    const auto before = attributes.integers("before"), after = attributes.integers("after");
    const auto is_padded = [&](int axis) { return before[axis] > 0 || after[axis] > 0; };
    int first = 0, last = shape.size() - 1;
    while (last > 0 && !is_padded(last)) --last;
    while (first < last && !is_padded(first)) ++first;
    const auto sources = [&](int axis) {
      const int64_t size = shape[axis];
      std::vector<int64_t> from;
      for (int64_t i = -before[axis]; i < size + after[axis]; ++i) {
        from.push_back(0 <= i && i < size    ? i
                       : mode == "reflect"   ? size - 1 - std::abs(size - 1 - std::abs(i))
                       : mode == "replicate" ? std::clamp<int64_t>(i, 0, size - 1)
                       : mode == "circular"  ? (i % size + size) % size
                                             : kOutside);
      }
      return from;
    };
    planes = shape.product(0, first), plane_size = shape.product(first, shape.size());
    const int64_t block = shape.product(last + 1, shape.size());
    length = shape[last] * block, left = before[last] * block;
    width = length + left + after[last] * block;
    const std::vector<int64_t> columns = sources(last);
    for (int64_t i = 0; i < std::ssize(columns); ++i) {
      for (int64_t j = 0; j < block && (i < before[last] || i >= before[last] + shape[last]); ++j) {
        border.push_back(
            {i * block + j, columns[i] == kOutside ? kOutside : columns[i] * block + j});
      }
    }
    for (int axis = first; axis < last; ++axis) {
      const std::vector<int64_t> positions = sources(axis);
      for (int64_t row : std::exchange(rows, {})) {
        for (int64_t at : positions) {
          rows.push_back(row == kOutside || at == kOutside ? kOutside : row * shape[axis] + at);
        }
      }
    }
  }

  int64_t planes, plane_size;
  // A row of `length` elements lies `left` into one of `width`.
  int64_t length, left, width;
  // The source of each padded row of a plane, and of each element that a row gains.
  std::vector<int64_t> rows = {0};
  std::vector<std::array<int64_t, 2>> border;
};

void pad_with(const Call& call, std::string_view mode, const Array& value) {
  const Array input = contiguous(call.inputs[0]);
  const Padding padding(input.shape, call.attributes, mode);
  const int64_t rows = std::ssize(padding.rows), width = padding.width;
  visit_item_size(input.dtype, [&]<class T> {
    const T fill = *value.data<T>();
    parallel_for(padding.planes * rows, kMemoryGrain / width, [&](int64_t begin, int64_t end) {
      T* out = call.outputs[0].data<T>() + begin * width;
      for (int64_t plane = begin / rows, row = begin % rows; begin < end; ++begin, out += width) {
        if (padding.rows[row] == kOutside) {
          std::fill_n(out, width, fill);
        } else {
          const T* x =
              input.data<T>() + plane * padding.plane_size + padding.rows[row] * padding.length;
          std::memcpy(out + padding.left, x, padding.length * sizeof(T));
          for (const auto& [to, from] : padding.border) out[to] = from == kOutside ? fill : x[from];
        }
        if (++row == rows) row = 0, ++plane;
      }
    });
  });
}

void pad(const Call& call) {
  pad_with(call, "constant", scalar(call.attributes.real("value"), call.outputs[0].dtype));
}

bool can_pad(const Call& call) { return call.inputs[0].rank() > 0 && can_fill(call); }

void pad_border(const Call& call) {
  pad_with(call, call.attributes.text("mode"), Array::shared_zeros({}, call.outputs[0].dtype));
}

template <class T>
void fold_borders(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]);
  const Padding padding(call.outputs[0].shape, call.attributes, call.attributes.text("mode"));
  const int64_t padded_size = std::ssize(padding.rows) * padding.width;
  parallel_for(padding.planes, kMemoryGrain / padded_size, [&](int64_t plane, int64_t end) {
    // Half precision adds up a plane in the cache.
    float* const buffer = Half<T> ? thread_buffer(padding.plane_size) : nullptr;
    for (const T* grad = gradient.data<T>() + plane * padded_size; plane < end; ++plane) {
      T* const result = call.outputs[0].data<T>() + plane * padding.plane_size;
      float* const out = Half<T> ? buffer : reinterpret_cast<float*>(result);
      std::fill_n(out, padding.plane_size, 0.0f);
      for (int64_t row : padding.rows) {
        float* target = out + row * padding.length;
        const T* inside = grad + padding.left;
        for_each_vector(padding.length, [=](int64_t i, auto lanes) {
          store(target + i, load(target + i, lanes) + load_wide(inside + i, lanes), lanes);
        });
        for (const auto& [from, to] : padding.border) target[to] += load_one(grad + from);
        grad += padding.width;
      }
      if (Half<T>)
        find_conversion(DType::kFloat32, gradient.dtype)(out, result, padding.plane_size);
    }
  });
}

void pad_border_grad(const Call& call) {
  visit_storage(call.inputs[0].dtype, [&]<class T> { fold_borders<T>(call); });
}

// Each rolled axis cuts the tensor in two, and the parts change places.
void roll_from(int axis, const Dims& shifts, const Array& x, const Array& out) {
  while (axis < x.rank() && shifts[axis] == 0) ++axis;
  if (axis == x.rank()) return copy(x, out);
  const int64_t moved = shifts[axis], rest = x.shape[axis] - moved;
  roll_from(axis + 1, shifts, x.narrowed(axis, 0, rest), out.narrowed(axis, moved, rest));
  roll_from(axis + 1, shifts, x.narrowed(axis, rest, moved), out.narrowed(axis, 0, moved));
}

void roll(const Call& call) {
  const Array& x = call.inputs[0];
  const auto axes = call.attributes.integers("axes"), given = call.attributes.integers("shifts");
  Dims shifts = Dims::filled(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = x.shape[axes[i]];
    shifts[axes[i]] = (shifts[axes[i]] + given[i] % size + size) % size;
  }
  roll_from(0, shifts, x, call.outputs[0]);
}

template <bool kIsLower>
void triangle(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t rows = input.shape[input.rank() - 2], columns = input.shape.back();
  const int64_t diagonal = std::clamp(call.attributes.integer("diagonal"), -rows, columns);
  const int64_t size = item_size(input.dtype), bytes = columns * size;
  parallel_for(input.numel() / columns, kMemoryGrain / columns, [&](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      const int64_t cut = std::clamp<int64_t>(row % rows + diagonal + kIsLower, 0, columns) * size;
      const int64_t kept = row * bytes + (kIsLower ? 0 : cut),
                    length = kIsLower ? cut : bytes - cut;
      char* out = call.outputs[0].data<char>();
      std::memcpy(out + kept, input.data<char>() + kept, length);
      std::memset(out + row * bytes + (kIsLower ? cut : 0), 0, bytes - length);
    }
  });
}

bool has_float32_grad(const Call& call) {
  return Float32::first_input(call) && call.outputs[0].dtype == call.inputs[0].dtype;
}

const Registration kRegistrations[] = {
    {"pad", {pad, can_pad}},
    {"pad_border", {pad_border, any_dtype}},
    {"pad_border_grad", {pad_border_grad, has_float32_grad}},
    {"roll", {roll, any_dtype}},
    {"tril", {triangle<true>, any_dtype}},
    {"triu", {triangle<false>, any_dtype}},
};

}  // namespace
}  // namespace sampan
