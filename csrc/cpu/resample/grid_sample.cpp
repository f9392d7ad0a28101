// Samples images and volumes at the places of a grid. Coordinates are worked out for a vector of
// points at once. Channels that fill a vector are moved to the last axis, and fewer stay in planes.
#include <tuple>

#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int kMostAxes = 3, kMostCorners = 1 << kMostAxes;

Vec gather(const float* x, const int32_t* offsets) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return Vec{x[offsets[kLane]]...};
  }(std::make_integer_sequence<int, kLanes>{});
}

// The elements that each of kLanes points draws on.
struct Corners {
  int32_t pixels[kMostCorners][kLanes];
  float weights[kMostCorners][kLanes];
  // The weights' derivatives in each of the grid's coordinates, where they are asked for.
  Vec slopes[kMostCorners][kMostAxes];
};

class Sampler {
 public:
  Sampler(const Dims& shape, const Array& grid, const Attributes& attributes)
      : batch(shape[0]),
        channels(shape[1]),
        pixels(shape.product(2, shape.size())),
        axes(shape.size() - 2),
        points(grid.numel() / batch / axes),
        corners(attributes.text("mode") == "nearest" ? 1 : 1 << axes),
        shape_(shape),
        grid_(contiguous(grid)),
        is_aligned_(attributes.flag("align_corners")),
        is_reflected_(attributes.text("padding_mode") == "reflection"),
        is_clamped_(attributes.text("padding_mode") != "zeros") {}

  // Calls `body(point, lanes, corners)` for the vectors [begin, end) of an image's points. The
  // points are numbered through the batch.
  template <bool kHasSlopes = false, class Body>
  void for_each_vector(int64_t image, int64_t begin, int64_t end, const Body& body) const {
    Corners found;
    for (int64_t first = begin * kLanes; first < std::min(end * kLanes, points); first += kLanes) {
      const int64_t lanes = std::min<int64_t>(kLanes, points - first);
      locate<kHasSlopes>(image * points + first, lanes, found);
      body(image * points + first, lanes, found);
    }
  }

  // The same over everything, in parallel, with the image as the first argument.
  template <bool kHasSlopes = false, class Body>
  void run(const Body& body) const {
    const int64_t vectors = ceil_div(points, kLanes);
    const int64_t grain = kMemoryGrain / (kLanes * corners * (channels + kLanes));
    parallel_for(batch * vectors, grain, [&](int64_t begin, int64_t end) {
      for (int64_t image = begin / vectors; image * vectors < end; ++image) {
        for_each_vector<kHasSlopes>(image, std::max<int64_t>(begin - image * vectors, 0),
                                    end - image * vectors,
                                    [&](auto&&... arguments) { body(image, arguments...); });
      }
    });
  }

  const int64_t batch, channels, pixels, axes, points, corners;

 private:
  // The commonest sampler has its own copy, whose loops unroll and stay in registers.
  template <bool kHasSlopes>
  [[gnu::noinline]] void locate(int64_t first, int64_t lanes, Corners& found) const {
    if (axes == 2 && corners == 4) return locate<kHasSlopes>(first, lanes, 2, 4, found);
    locate<kHasSlopes>(first, lanes, axes, corners, found);
  }

  template <bool kHasSlopes>
  [[gnu::always_inline]] void locate(int64_t first, int64_t lanes, int axes, int corners,
                                     Corners& found) const {
    // Lanes past the end take the last point again.
    int32_t places[kLanes];
    store(places, min(lane_indices(), splat<IntVec>(lanes - 1)) * static_cast<int32_t>(axes));
    // For the neighbor below and the one above along each axis.
    IntVec offsets[kMostAxes][2];
    Vec weights[kMostAxes][2], slopes[kMostAxes][2];
    for (int32_t axis = 0, stride = 1; axis < axes; stride *= shape_[axes + 1 - axis++]) {
      const Vec fraction = gather(grid_.data() + first * axes + axis, places);
      const float last = shape_[axes + 1 - axis] - 1, span = is_aligned_ ? last : last + 1;
      Vec place = (fraction + 1) * (0.5f * span), slope = splat(0.5f * span);
      // A product that is fused with the sum after it could round to another neighbor.
      asm("" : "+m"(place));
      if (is_reflected_) {
        const float half = std::max(span, 1.0f);
        const Vec past = place - floor(place / (2 * half)) * (2 * half) - half;
        place = half - abs(past), slope = past > 0 ? -slope : slope;
      }
      place -= is_aligned_ ? 0 : 0.5f;
      if (is_clamped_) {
        slope = (place > 0) & (place < last) ? slope : Vec{};
        place = min(splat(last), max(Vec{}, place));
      }
      const Vec below = corners == 1 ? round(place) : floor(place);
      for (int side = 0; side < 2; ++side) {
        const Vec at = below + float(side), inside = min(max(at, Vec{}), splat(last));
        const Vec is_inside = inside == at ? splat(1) : Vec{};
        offsets[axis][side] = __builtin_convertvector(inside, IntVec) * stride;
        weights[axis][side] = is_inside * (corners == 1 ? splat(1)
                                           : side       ? place - below
                                                        : below + 1 - place);
        slopes[axis][side] = corners == 1 ? Vec{} : is_inside * (side ? slope : -slope);
      }
    }
    for (int corner = 0; corner < corners; ++corner) {
      IntVec pixel{};
      Vec weight = splat(1);
      for (int axis = 0; axis < axes; ++axis) {
        const int side = corner >> axis & 1;
        if constexpr (kHasSlopes) {
          for (int earlier = 0; earlier < axis; ++earlier)
            found.slopes[corner][earlier] *= weights[axis][side];
          found.slopes[corner][axis] = weight * slopes[axis][side];
        }
        pixel += offsets[axis][side], weight *= weights[axis][side];
      }
      store(found.pixels[corner], pixel), store(found.weights[corner], weight);
    }
  }

  Dims shape_;
  Array grid_;
  bool is_aligned_, is_reflected_, is_clamped_;
};

// A view with the channels last.
Array channels_last(Array x) {
  for (int axis = 1; axis + 1 < x.rank(); ++axis) x = x.swapped(axis, axis + 1);
  return x;
}

// Calls `body(offset, zero)` for each whole vector of channels, and then for each float that is
// left.
template <class Body>
[[gnu::always_inline]] inline void for_each_channel(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes <= end; begin += kLanes) body(begin, Vec{});
  for (int left = 0; left < kLanes - 1 && begin < end; ++left) body(begin++, 0.0f);
}

template <class T>
T read(const float* source, T) {
  T value;
  return std::memcpy(&value, source, sizeof value), value;
}

void write(float* target, auto value) { std::memcpy(target, &value, sizeof value); }

void sample_planes(const Sampler& sampler, const Array& input, float* out) {
  sampler.run([&](int64_t image, int64_t point, int64_t lanes, const Corners& found) {
    for (int64_t plane = image * sampler.channels; plane < (image + 1) * sampler.channels;
         ++plane) {
      Vec total{};
      for (int i = 0; i < sampler.corners; ++i) {
        total +=
            gather(input.data() + plane * sampler.pixels, found.pixels[i]) * load(found.weights[i]);
      }
      store(out + (plane - image) * sampler.points + point, total, lanes);
    }
  });
}

void scatter_planes(const Sampler& sampler, const Array& gradient, const Array& out) {
  fill_zero(out);
  parallel_for(
      sampler.batch, kMemoryGrain / (sampler.points * sampler.corners),
      [&](int64_t image, int64_t end) {
        for (; image < end; ++image) {
          sampler.for_each_vector(
              image, 0, sampler.points, [&](int64_t point, int64_t lanes, const Corners& found) {
                for (int i = 0; i < sampler.corners; ++i) {
                  for (int64_t plane = image * sampler.channels;
                       plane < (image + 1) * sampler.channels; ++plane) {
                    const Vec shares =
                        load(gradient.data() + (plane - image) * sampler.points + point, lanes) *
                        load(found.weights[i]);
                    float* dx = out.data() + plane * sampler.pixels;
#pragma GCC unroll 16
                    for (int lane = 0; lane < kLanes; ++lane)
                      dx[found.pixels[i][lane]] += shares[lane];
                  }
                }
              });
        }
      });
}

void grid_sample(const Call& call) {
  const Sampler sampler(call.inputs[0].shape, call.inputs[1], call.attributes);
  if (sampler.channels < kLanes)
    return sample_planes(sampler, contiguous(call.inputs[0]), call.outputs[0].data());
  const Array input = contiguous(channels_last(call.inputs[0])),
              target = channels_last(call.outputs[0]);
  const Array result = Array::empty(target.shape);
  const int64_t channels = sampler.channels, corners = sampler.corners;
  sampler.run([&](int64_t image, int64_t point, int64_t lanes, const Corners& found) {
    const float* x = input.data() + image * sampler.pixels * channels;
    float* out = result.data() + point * channels;
    for (int lane = 0; lane < lanes; ++lane, out += channels) {
      for_each_channel(0, channels, [&](int64_t at, auto total) {
        for (int i = 0; i < corners; ++i) {
          total += read(x + found.pixels[i][lane] * channels + at, total) * found.weights[i][lane];
        }
        write(out + at, total);
      });
    }
  });
  copy(result, target);
}

// Each task owns some channels of one image, and takes the points in order.
void grid_sample_grad(const Call& call) {
  const Sampler sampler(call.outputs[0].shape, call.inputs[2], call.attributes);
  if (sampler.channels < kLanes)
    return scatter_planes(sampler, contiguous(call.inputs[0]), call.outputs[0]);
  const Array gradient = contiguous(channels_last(call.inputs[0])),
              target = channels_last(call.outputs[0]);
  const Array result = Array::empty(target.shape);
  fill_zero(result);
  constexpr int64_t kOwned = 64;
  const int64_t channels = sampler.channels, parts = ceil_div(channels, kOwned);
  const int64_t grain = kMemoryGrain / (sampler.points * sampler.corners * kLanes);
  parallel_for(sampler.batch * parts, grain, [&](int64_t task, int64_t last_task) {
    for (; task < last_task; ++task) {
      const int64_t image = task / parts, begin = task % parts * kOwned;
      const int64_t end = std::min(begin + kOwned, channels);
      float* dx = result.data() + image * sampler.pixels * channels;
      sampler.for_each_vector(
          image, 0, sampler.points, [&](int64_t point, int64_t lanes, const Corners& found) {
            for (int lane = 0; lane < lanes; ++lane) {
              const float* dy = gradient.data() + (point + lane) * channels;
              for (int i = 0; i < sampler.corners; ++i) {
                float* to = dx + found.pixels[i][lane] * channels;
                const float weight = found.weights[i][lane];
                for_each_channel(begin, end, [=](int64_t at, auto type) {
                  write(to + at, read(to + at, type) + read(dy + at, type) * weight);
                });
              }
            }
          });
    }
  });
  copy(result, target);
}

void grid_sample_grid_grad(const Call& call) {
  const Sampler sampler(call.inputs[1].shape, call.inputs[2], call.attributes);
  const bool is_planar = sampler.channels < kLanes;
  const Array gradient = contiguous(is_planar ? call.inputs[0] : channels_last(call.inputs[0]));
  const Array input = contiguous(is_planar ? call.inputs[1] : channels_last(call.inputs[1]));
  const int64_t channels = sampler.channels, axes = sampler.axes;
  sampler.run<true>([&](int64_t image, int64_t point, int64_t lanes, const Corners& found) {
    float products[kMostCorners][kLanes];
    for (int i = 0; i < sampler.corners; ++i) {
      Vec total{};
      for (int64_t plane = image * channels; is_planar && plane < (image + 1) * channels; ++plane) {
        total += gather(input.data() + plane * sampler.pixels, found.pixels[i]) *
                 load(gradient.data() + (plane - image) * sampler.points + point, lanes);
      }
      store(products[i], total);
    }
    for (int lane = 0; !is_planar && lane < lanes; ++lane) {
      const float* dy = gradient.data() + (point + lane) * channels;
      for (int i = 0; i < sampler.corners; ++i) {
        const float* x = input.data() + (image * sampler.pixels + found.pixels[i][lane]) * channels;
        std::tuple<Vec, float> totals{};
        for_each_channel(0, channels, [&]<class T>(int64_t at, T type) {
          std::get<T>(totals) += read(x + at, type) * read(dy + at, type);
        });
        products[i][lane] = std::get<1>(totals) + sum_lanes(std::get<0>(totals));
      }
    }
    for (int axis = 0; axis < axes; ++axis) {
      Vec total{};
      for (int i = 0; i < sampler.corners; ++i) total += load(products[i]) * found.slopes[i][axis];
      for (int lane = 0; lane < lanes; ++lane) {
        call.outputs[0].data()[(point + lane) * axes + axis] = total[lane];
      }
    }
  });
}

// A pixel's number is an int32, and its coordinates are exact in float32.
template <size_t kImage>
bool accepts(const Call& call) {
  const Dims& shape = call.inputs[kImage].shape;
  return all_float32(call) && shape.product(2, shape.size()) <= INT32_MAX &&
         std::ranges::max(shape) <= 1 << 24;
}

const Registration kRegistrations[] = {
    {"grid_sample", {grid_sample, accepts<0>}},
    {"grid_sample_grad", {grid_sample_grad, accepts<1>}},
    {"grid_sample_grid_grad", {grid_sample_grid_grad, accepts<1>}},
};

}  // namespace
}  // namespace sampan
