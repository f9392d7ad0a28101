// Python types around plain C++ structs.
//
// Each op makes a tensor and a tape node. As pybind11 classes those two would cost more than the
// rest of a small op, so their allocation and properties use CPython's slots. Their methods
// use pybind11.
#pragma once

#include <pybind11/pybind11.h>

#include <new>
#include <span>
#include <stdexcept>
#include <vector>

namespace sampan {

namespace py = pybind11;

// Runs the body of a raw slot, turning C++ exceptions into Python ones as pybind11 would.
template <class Body>
PyObject* guarded(const Body& body) {
  try {
    return body().release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// A reference to a Python object that holds a T. T lists the Python objects that it owns in
// `for_each_reference`, which shows them to the garbage collector.
template <class T>
class Boxed : public py::object {
 public:
  struct Layout {
    PyObject header;
    T value;
  };

  static inline PyTypeObject* type = nullptr;
  // The Python subclass of most instances, which spares them a search of its bases.
  static inline PyTypeObject* usual_type = nullptr;

  static bool is_instance(PyObject* object) {
    return Py_IS_TYPE(object, usual_type) || PyObject_TypeCheck(object, type);
  }
  PYBIND11_OBJECT_DEFAULT(Boxed, py::object, is_instance)

  static T& unbox(py::handle object) { return reinterpret_cast<Layout*>(object.ptr())->value; }
  T& operator*() const { return unbox(*this); }
  T* operator->() const { return &unbox(*this); }

  static Boxed make(PyTypeObject* subtype = type) {
    PyObject* object = create(subtype, nullptr, nullptr);
    if (!object) throw py::error_already_set();
    return py::reinterpret_steal<Boxed>(object);
  }

  static void define(py::module_& module, const char* qualified_name,
                     std::vector<PyType_Slot> slots = {}, unsigned flags = 0) {
    slots.push_back({Py_tp_new, reinterpret_cast<void*>(create)});
    slots.push_back({Py_tp_dealloc, reinterpret_cast<void*>(destroy)});
    slots.push_back({Py_tp_traverse, reinterpret_cast<void*>(traverse)});
    slots.push_back({Py_tp_clear, reinterpret_cast<void*>(clear)});
    slots.push_back({0, nullptr});
    flags |= Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC;
    PyType_Spec spec{qualified_name, sizeof(Layout), 0, flags, slots.data()};
    type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    if (!type) throw py::error_already_set();
    module.attr(type_object().attr("__name__")) = type_object();
  }

  template <class Function>
  static void method(const char* name, Function function) {
    type_object().attr(name) =
        py::cpp_function(function, py::name(name), py::is_method(type_object()));
  }

  // The accessors are lambdas with no captures.
  template <class Getter, class Setter = std::nullptr_t>
  static void property(const char* name, Getter, Setter = nullptr) {
    static_assert(std::is_empty_v<Getter>);
    static PyGetSetDef definition{name, get<Getter>, nullptr, nullptr, nullptr};
    if constexpr (!std::is_null_pointer_v<Setter>) definition.set = set<Setter>;
    type_object().attr(name) =
        py::reinterpret_steal<py::object>(PyDescr_NewGetSet(type, &definition));
  }

 private:
  static py::handle type_object() { return reinterpret_cast<PyObject*>(type); }

  template <class Getter>
  static PyObject* get(PyObject* object, void*) {
    return guarded([&] {
      auto value = Getter{}(py::reinterpret_borrow<Boxed>(object));
      if constexpr (std::is_base_of_v<py::object, decltype(value)>) {
        return value;
      } else {
        return py::cast(value);
      }
    });
  }

  template <class Setter>
  static int set(PyObject* object, PyObject* value, void*) {
    const auto result = py::reinterpret_steal<py::object>(guarded([&] {
      if (!value) throw py::attribute_error("This attribute cannot be deleted.");
      Setter{}(py::reinterpret_borrow<Boxed>(object), py::reinterpret_borrow<py::object>(value));
      return py::none();
    }));
    return result ? 0 : -1;
  }

  static PyObject* create(PyTypeObject* subtype, PyObject*, PyObject*) {
    PyObject* object = subtype->tp_alloc(subtype, 0);
    if (object) new (&unbox(object)) T;
    return object;
  }

  // CPython's trashcan defers nested destruction, so a deep graph cannot overflow the stack.
  static void destroy(PyObject* object) {
    PyTypeObject* subtype = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    // clang-format off
    Py_TRASHCAN_BEGIN(object, destroy)
    unbox(object).~T();
    subtype->tp_free(object);
    Py_DECREF(subtype);
    Py_TRASHCAN_END
    // clang-format on
  }

  static int traverse(PyObject* object, visitproc visit, void* argument) {
    int status = visit(reinterpret_cast<PyObject*>(Py_TYPE(object)), argument);
    unbox(object).for_each_reference([&](const py::object& reference) {
      if (reference && status == 0) status = visit(reference.ptr(), argument);
    });
    return status;
  }

  static int clear(PyObject* object) {
    unbox(object).for_each_reference([](py::object& reference) { reference = py::object(); });
    return 0;
  }
};

inline py::object or_none(const py::object& object) { return object ? object : py::none(); }

// Calls a Python object without building a tuple.
inline py::object call_with(py::handle function, std::span<const py::object> arguments) {
  static_assert(sizeof(py::object) == sizeof(PyObject*));
  const auto* pointers = reinterpret_cast<PyObject* const*>(arguments.data());
  PyObject* result = PyObject_Vectorcall(function.ptr(), pointers, arguments.size(), nullptr);
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

}  // namespace sampan

template <class T>
struct pybind11::detail::handle_type_name<sampan::Boxed<T>> {
  static constexpr auto name = const_name(T::kName);
};
