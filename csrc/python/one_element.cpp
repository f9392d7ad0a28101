#include "python/one_element.h"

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

}  // namespace

void bind_one_element(pybind11::module_& module) {
  module.def("convert_one_element_arrays", [] {
    const pybind11::object ndarray = pybind11::module_::import("numpy").attr("ndarray");
    auto* type = reinterpret_cast<PyTypeObject*>(ndarray.ptr());
    LenientConversion<&PyNumberMethods::nb_float>::install(type);
    LenientConversion<&PyNumberMethods::nb_int>::install(type);
  });
}

}  // namespace sampan
