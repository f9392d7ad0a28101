#include "python/dispatch/mode.h"

#include <utility>

namespace sampan {
namespace {

// The mode that a thread takes when it first needs one.
PyObject* first_mode = nullptr;

PyObject*& thread_mode() {
  thread_local struct {
    PyObject* mode;
    bool is_chosen;
  } own{};
  if (!own.is_chosen) {
    Py_XINCREF(first_mode);
    own = {first_mode, true};
  }
  return own.mode;
}

py::object swap(PyObject*& slot, py::object mode) {
  PyObject* previous = std::exchange(slot, mode.is_none() ? nullptr : mode.release().ptr());
  return or_none(py::reinterpret_steal<py::object>(previous));
}

// Every layer call asks, and pybind11 would take several times as long.
PyObject* get_mode(PyObject*, PyObject*) {
  PyObject* mode = thread_mode();
  return Py_NewRef(mode ? mode : Py_None);
}

}  // namespace

PyObject* current_mode() { return thread_mode(); }

py::object proxy_of(py::handle tensor) {
  const auto mode = py::reinterpret_borrow<py::object>(thread_mode());
  if (!mode) return {};
  static const py::handle name = PyUnicode_InternFromString("proxy_for");
  const py::object hook = py::getattr(mode, name, py::none());
  if (hook.is_none()) return {};
  py::object proxy = hook(tensor);
  return proxy.is_none() ? py::object() : proxy;
}

void bind_mode(py::module_& module) {
  static PyMethodDef functions[] = {{"get_mode", get_mode, METH_NOARGS, nullptr}, {}};
  if (PyModule_AddFunctions(module.ptr(), functions) < 0) throw py::error_already_set();
  module.def("set_first_mode", [](py::object mode) { return swap(first_mode, std::move(mode)); });
  module.def("set_mode", [](py::object mode) { return swap(thread_mode(), std::move(mode)); });
}

}  // namespace sampan
