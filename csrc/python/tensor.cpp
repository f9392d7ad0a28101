#include "python/tensor.h"

#include <pybind11/numpy.h>

#include "python/autograd/tape.h"
#include "python/dispatch/mode.h"

namespace sampan {
namespace {

Dims checked_shape(py::handle sizes) {
  const Dims shape = to_dims(sizes);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    throw py::value_error(py::str("The shape {} has a negative size.").format(sizes));
  }
  return shape;
}

// Defines a method that a mode's proxy for the tensor answers, if there is one.
template <class... Args, class Body>
void proxied_method(const char* name, Body body) {
  TensorRef::method(name, [name, body](const TensorRef& self, const Args&... args) -> py::object {
    if (const py::object proxy = proxy_of(self)) return proxy.attr(name)(args...);
    if constexpr (std::is_void_v<decltype(body(self, args...))>) {
      body(self, args...);
      return py::none();
    } else {
      return body(self, args...);
    }
  });
}

// Gives a property the text that `help` shows.
void document(const char* name, const char* text) {
  const py::object descriptor = py::handle(reinterpret_cast<PyObject*>(TensorRef::type)).attr(name);
  reinterpret_cast<PyGetSetDescrObject*>(descriptor.ptr())->d_getset->doc = text;
}

py::array numpy_view(const TensorRef& self, const py::dtype& dtype) {
  const Array& array = data_of(self);
  if (array.device != kCpu) return self.attr("_download")(dtype);
  if (dtype.itemsize() != item_size(array.dtype)) {
    throw py::value_error("NumPy can only view a tensor with a dtype of the same size.");
  }
  std::vector<py::ssize_t> strides;
  for (int64_t stride : array.strides) strides.push_back(stride * dtype.itemsize());
  using Owner = std::shared_ptr<Storage>;
  const py::capsule owner(new Owner(array.storage), [](void* p) { delete static_cast<Owner*>(p); });
  return py::array(dtype, {array.shape.begin(), array.shape.end()}, std::move(strides),
                   array.address, owner);
}

// A vector of all that a tensor's storage holds. Borrowed memory has no known ends, so there it
// reaches from the tensor's lowest address to its highest.
TensorRef whole_memory(const TensorRef& self) {
  Array whole = data_of(self);
  int64_t count = whole.storage->bytes / item_size(whole.dtype);
  if (!whole.storage->lender) {
    whole.address = whole.storage->block.data();
  } else if (whole.numel() > 0) {
    count = 1;
    for (int axis = 0; axis < whole.rank(); ++axis) {
      const int64_t reach = (whole.shape[axis] - 1) * whole.strides[axis];
      count += std::abs(reach);
      whole = whole.shifted(std::min<int64_t>(reach, 0));
    }
  }
  whole.shape = Dims::filled(1, count);
  whole.strides = Dims::filled(1, 1);
  return make_tensor(std::move(whole));
}

void bind_layout() {
  using Self = const TensorRef&;
  TensorRef::property("_shape", [](Self self) { return to_tuple(self->array.shape); });
  TensorRef::property("_strides", [](Self self) { return to_tuple(self->array.strides); });
  TensorRef::property("_dtype_code", [](Self self) { return static_cast<int>(self->array.dtype); });
  TensorRef::property("_device", [](Self self) { return self->array.device; });
  TensorRef::property("ndim", [](Self self) { return self->array.rank(); });
  document("ndim", "The number of dimensions.\n\n>>> paddle.zeros([2, 3]).ndim\n2");
  TensorRef::method("is_contiguous", [](Self self) { return self->array.is_contiguous(); });
  TensorRef::method("_describe", [](Self self, py::handle shape, int dtype) {
    self->array = {};
    self->array.shape = to_dims(shape);
    self->array.strides = Dims::filled(self->array.rank(), 0);
    self->array.dtype = to_dtype(dtype);
  });
}

void bind_memory() {
  using Self = const TensorRef&;
  TensorRef::method("data_ptr",
                    [](Self self) { return reinterpret_cast<uintptr_t>(self->array.address); });
  TensorRef::property("inplace_version",
                      [](Self self) { return self->array ? self->array.storage->version : 0; });
  TensorRef::property("_edits",
                      [](Self self) { return self->array ? self->array.storage->edits : 0; });
  TensorRef::method("_back_up_saved",
                    [](Self self) { Backup::copy_all(self->array.storage.get()); });
  proxied_method("_count_edit", [](Self self) {
    if (self->array) ++self->array.storage->edits;
  });
  TensorRef::method("_is_initialized", [](Self self) { return static_cast<bool>(self->array); });
  TensorRef::method("_is_exclusive", [](Self self) { return data_of(self).is_exclusive(); });
  TensorRef::method("_is_shared_buffer_with", [](Self self, Self other) {
    return self->array && self->array.storage == other->array.storage;
  });
  proxied_method<TensorRef>("_use_layout_of",
                            [](Self self, Self view) { self->array = view->array; });
  proxied_method<TensorRef>("_use_memory_of", [](Self self, Self other) {
    self->array = other->array;
    self->base = {};
  });
  TensorRef::method("_alias", [](Self self) { return make_tensor(self->array); });
  TensorRef::method("_whole_memory", whole_memory);
  proxied_method<py::dtype>("_numpy_view", numpy_view);
  TensorRef::property("_proxy", [](Self self) { return or_none(proxy_of(self)); });
}

void bind_history() {
  using Self = const TensorRef&;
  TensorRef::property(
      "stop_gradient",
      [](Self self) {
        if (const py::object proxy = proxy_of(self))
          return proxy.attr("stop_gradient").cast<bool>();
        follow_base(self);
        return self->stop_gradient;
      },
      [](Self self, const py::object& given) {
        if (const py::object proxy = proxy_of(self))
          return py::setattr(proxy, "stop_gradient", given);
        const bool value = py::bool_(given);
        follow_base(self);
        // A view that is told to differ from its base no longer shares its history.
        if (std::exchange(self->stop_gradient, value) != value) self->base = {};
      });
  document("stop_gradient",
           "Whether the tensor takes no gradient. Set it to freeze a parameter, or to train one.\n"
           "\n"
           ">>> x = paddle.ones([2])\n"
           ">>> x.stop_gradient = False\n"
           ">>> (x * 2).stop_gradient\n"
           "False");
  TensorRef::property("_node", [](Self self) {
    follow_base(self);
    return or_none(self->node);
  });
  TensorRef::property("_output", [](Self self) { return self->output; });
  TensorRef::property("_base", [](Self self) { return or_none(self->base); });
  proxied_method("_require_node", [](Self self) {
    follow_base(self);
    return require_node(*self);
  });
  proxied_method<TensorRef>("_use_history_of", [](Self self, Self other) {
    self->node = other->node;
    self->output = other->output;
    self->stop_gradient = other->stop_gradient;
    self->epoch = self->base ? TensorRef::unbox(self->base).epoch : self->epoch + 1;
  });
}

}  // namespace

TensorRef make_tensor(Array array) {
  TensorRef tensor = TensorRef::make(TensorRef::usual_type);
  tensor->array = std::move(array);
  return tensor;
}

void follow_base(py::handle object) {
  Tensor& view = TensorRef::unbox(object);
  if (!view.base) return;
  const Tensor& base = TensorRef::unbox(view.base);
  if (base.array.storage != view.array.storage) {
    view.base = {};
  } else if (view.epoch != base.epoch) {
    const GradMode recording(true);
    object.attr("_rederive")();
  }
}

const Array& data_of(py::handle tensor) {
  const Array& array = TensorRef::unbox(tensor).array;
  if (!array) throw py::value_error("The tensor holds no data: it is not initialized.");
  return array;
}

Dims to_dims(py::handle sizes) {
  Dims dims;
  for (py::handle size : sizes) {
    const int64_t value = PyLong_AsLongLong(size.ptr());
    if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
    dims.push_back(value);
  }
  return dims;
}

py::tuple to_tuple(const Dims& dims) {
  py::tuple tuple(dims.size());
  for (int axis = 0; axis < dims.size(); ++axis) tuple[axis] = dims[axis];
  return tuple;
}

DType to_dtype(int code) {
  if (code < 0 || code >= std::ssize(kDTypes)) {
    throw py::value_error("There is no dtype with the code " + std::to_string(code) + ".");
  }
  return static_cast<DType>(code);
}

void bind_tensor(py::module_& module) {
  TensorRef::define(module, "sampan.kernels._native.TensorBase");
  TensorRef::usual_type = TensorRef::type;
  bind_layout();
  bind_memory();
  bind_history();

  module.def("set_tensor_class", [](py::type subclass) {
    auto* type = reinterpret_cast<PyTypeObject*>(subclass.ptr());
    if (!PyType_IsSubtype(type, TensorRef::type)) {
      throw py::type_error("The tensor class must derive from TensorBase.");
    }
    TensorRef::usual_type = type;
    subclass.release();
  });
  module.def("shared_zeros", [](py::handle shape, int dtype) {
    return make_tensor(Array::shared_zeros(checked_shape(shape), to_dtype(dtype)));
  });
  module.def("allocate", [](py::handle shape, int dtype) {
    return make_tensor(Array::empty(checked_shape(shape), to_dtype(dtype)));
  });
}

}  // namespace sampan
