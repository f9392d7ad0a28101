#include "python/one_element.h"

#include <algorithm>

#include "python/tensor.h"

namespace sampan {
namespace {

// Wraps one of ndarray's conversion slots. It acts only where NumPy has raised TypeError.
template <unaryfunc PyNumberMethods::* kSlot>
class LenientConversion {
 public:
  static void install(PyTypeObject* type) {
    if (strict_) return;
    strict_ = type->tp_as_number->*kSlot;
    type->tp_as_number->*kSlot = convert;
  }

 private:
  static PyObject* convert(PyObject* array) {
    PyObject* number = strict_(array);
    if (number || !PyErr_ExceptionMatches(PyExc_TypeError)) return number;
    PyErr_Clear();
    // Only an array of one element takes the shape (). Any other gets NumPy's error again.
    const auto scalar = pybind11::reinterpret_steal<pybind11::object>(
        PyObject_CallMethod(array, "reshape", "(())"));
    PyErr_Clear();
    const bool is_array = scalar && Py_TYPE(scalar.ptr()) == Py_TYPE(array);
    return strict_(is_array ? scalar.ptr() : array);
  }

  static inline unaryfunc strict_ = nullptr;
};

// Wraps ndarray's subscripts. NumPy asks a tensor for `__index__` just as a list does, and would
// drop the axis for any that answers.
class TensorSubscripts {
 public:
  static void install(py::handle ndarray, py::function convert) {
    if (convert_) return;
    convert_ = convert.release().ptr();
    PyMappingMethods& slots = *reinterpret_cast<PyTypeObject*>(ndarray.ptr())->tp_as_mapping;
    get_ = replace(slots.mp_subscript, ndarray.attr("__getitem__"), get);
    set_ = replace(slots.mp_ass_subscript, ndarray.attr("__setitem__"), set);
  }

 private:
  // Subclasses such as memmap reach the slot through its method.
  template <class Slot>
  static Slot replace(Slot& slot, const py::object& method, Slot wrapper) {
    if (Py_IS_TYPE(method.ptr(), &PyWrapperDescr_Type)) {
      void*& wrapped = reinterpret_cast<PyWrapperDescrObject*>(method.ptr())->d_wrapped;
      if (wrapped == reinterpret_cast<void*>(slot)) wrapped = reinterpret_cast<void*>(wrapper);
    }
    return std::exchange(slot, wrapper);
  }

  static bool is_tensor(PyObject* item) {
    return PyType_HasFeature(Py_TYPE(item), Py_TPFLAGS_HEAPTYPE) && TensorRef::is_instance(item);
  }

  static bool has_tensor(PyObject* key) {
    if (!PyTuple_Check(key)) return is_tensor(key);
    PyObject** items = PySequence_Fast_ITEMS(key);
    return std::any_of(items, items + PyTuple_GET_SIZE(key), is_tensor);
  }

  static py::object converted(PyObject* key) {
    return py::reinterpret_steal<py::object>(PyObject_CallOneArg(convert_, key));
  }

  static PyObject* get(PyObject* array, PyObject* key) {
    if (!has_tensor(key)) return get_(array, key);
    const py::object plain = converted(key);
    return plain ? get_(array, plain.ptr()) : nullptr;
  }

  static int set(PyObject* array, PyObject* key, PyObject* value) {
    if (!has_tensor(key)) return set_(array, key, value);
    const py::object plain = converted(key);
    return plain ? set_(array, plain.ptr(), value) : -1;
  }

  static inline PyObject* convert_ = nullptr;
  static inline binaryfunc get_ = nullptr;
  static inline objobjargproc set_ = nullptr;
};

}  // namespace

void bind_one_element(pybind11::module_& module) {
  module.def("convert_one_element_arrays", [] {
    const pybind11::object ndarray = pybind11::module_::import("numpy").attr("ndarray");
    auto* type = reinterpret_cast<PyTypeObject*>(ndarray.ptr());
    LenientConversion<&PyNumberMethods::nb_float>::install(type);
    LenientConversion<&PyNumberMethods::nb_int>::install(type);
  });
  module.def("convert_array_subscripts", [](py::function convert) {
    TensorSubscripts::install(py::module_::import("numpy").attr("ndarray"), std::move(convert));
  });
}

}  // namespace sampan
