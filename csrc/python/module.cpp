#include <pybind11/pybind11.h>

#include "cpu/conv/winograd/sizes.h"
#include "python/autograd/engine.h"
#include "python/autograd/tape.h"
#include "python/device.h"
#include "python/dispatch/launches.h"
#include "python/dispatch/op.h"
#include "python/dlpack.h"
#include "python/loading.h"
#include "python/one_element.h"
#include "python/plan.h"
#include "python/tensor.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"
#include "runtime/platform.h"

namespace sampan {
namespace {

py::list to_list(const std::vector<std::string>& names) {
  py::list list;
  for (const std::string& name : names) list.append(name);
  return list;
}

void bind_runtime(py::module_& module) {
  py::list dtypes;
  for (const DTypeInfo& dtype : kDTypes) dtypes.append(py::make_tuple(dtype.name, dtype.size));
  module.attr("DTYPES") = py::tuple(dtypes);
  module.attr("MAX_RANK") = kMaxRank;

  module.def("supported_instruction_sets", [] { return to_list(supported_instruction_sets()); });
  module.def("kernel_names", [] { return to_list(kernel_names()); });
  module.def("load_kernels", [](const py::bytes& path) {
    load_kernels(path);
    RecipeCache::invalidate_all();
  });
  module.def("choose_tile_unit", choose_tile_unit);
  module.def("has_dot_products", platform::has_dot_products);
  module.def("winograd_tiles",
             [](int64_t height, int64_t width, int64_t inputs, int64_t outputs, int lanes) {
               const winograd::Sizes sizes{1, height, width, inputs, outputs};
               return py::make_tuple(sizes.suit_floats(true, lanes) ? sizes.float_tile() : 0,
                                     sizes.suit_levels() ? 4 : 0);
             });
  module.def("thread_count", thread_count);
  module.def("set_thread_count", set_thread_count);
  module.def("swap_thread_limit", swap_thread_limit);
  module.def("memory_stats", [] {
    const MemoryStats stats = memory_stats();
    return py::make_tuple(stats.live, stats.peak, stats.cached);
  });
  module.def("empty_cache", empty_cache);
}

}  // namespace
}  // namespace sampan

PYBIND11_MODULE(_native, module) {
  sampan::bind_runtime(module);
  sampan::bind_tensor(module);
  sampan::bind_op(module);
  sampan::bind_plan(module);
  sampan::bind_tape(module);
  sampan::bind_walk(module);
  sampan::bind_device(module);
  sampan::bind_launches(module);
  sampan::bind_dlpack(module);
  sampan::bind_loading(module);
  sampan::bind_one_element(module);
}
