// Shares memory with other libraries. The structs follow the DLPack 1.0 specification.
#include "python/dlpack.h"

#include <algorithm>
#include <set>

#include "python/tensor.h"

namespace sampan {
namespace {

struct ElementType {
  uint8_t code, bits;
  uint16_t lanes;
  bool operator==(const ElementType&) const = default;
};

struct Description {
  void* data;
  int32_t device_type, device_id;
  int32_t rank;
  ElementType element;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char *kFresh = "dltensor", *kUsed = "used_dltensor";

  Description tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char *kFresh = "dltensor_versioned", *kUsed = "used_dltensor_versioned";

  uint32_t major = 1, minor = 0;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags = 0;
  Description tensor;
};

constexpr int32_t kHostDevice = 1;
constexpr uint64_t kReadOnlyFlag = 1;

ElementType element_type(DType dtype) {
  enum : uint8_t { kSigned = 0, kUnsigned = 1, kFloat = 2, kBFloat = 4, kComplex = 5, kBool = 6 };
  if (dtype == DType::kFloat8E4M3FN) return {10, 8, 1};
  if (dtype == DType::kFloat8E5M2) return {12, 8, 1};
  const uint8_t code = dtype == DType::kBool       ? kBool
                       : dtype == DType::kUInt8    ? kUnsigned
                       : dtype == DType::kBFloat16 ? kBFloat
                       : is_complex(dtype)         ? kComplex
                       : is_differentiable(dtype)  ? kFloat
                                                   : kSigned;
  return {code, static_cast<uint8_t>(8 * item_size(dtype)), 1};
}

DType dtype_of(ElementType element) {
  for (int code = 0; code < std::ssize(kDTypes); ++code) {
    if (element_type(to_dtype(code)) == element) return to_dtype(code);
  }
  throw py::buffer_error(py::str("from_dlpack: no dtype has type code {}, {} bits and {} lanes.")
                             .format(element.code, element.bits, element.lanes));
}

// The storages that a capsule has shared, whose versions may miss writes. The GIL guards them.
std::set<std::weak_ptr<Storage>, std::owner_less<>> exported;

void note_export(const std::shared_ptr<Storage>& storage) {
  static size_t next_sweep = 0;
  if (exported.size() >= next_sweep) {
    std::erase_if(exported, [](const auto& each) { return each.expired(); });
    next_sweep = 2 * exported.size() + 1;
  }
  exported.insert(storage);
}

template <class Managed>
py::capsule lend(const Array& array, int32_t device_type, int32_t device_id) {
  note_export(array.storage);
  auto* kept = new Array(array);
  auto* managed = new Managed{};
  managed->tensor = {kept->address,
                     device_type,
                     device_id,
                     kept->rank(),
                     element_type(kept->dtype),
                     kept->shape.begin(),
                     kept->strides.begin(),
                     0};
  managed->context = kept;
  managed->deleter = [](Managed* self) {
    delete static_cast<Array*>(self->context);
    delete self;
  };
  // A consumer renames the capsule when it takes over the duty to call the deleter.
  return py::capsule(managed, Managed::kFresh, [](PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, Managed::kFresh)) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kFresh));
    unused->deleter(unused);
  });
}

// Returns the tensor, and whether it must be copied before it can be used as any other.
template <class Managed>
py::tuple borrow(py::capsule capsule, const py::object& find_device) {
  auto* managed = capsule.get_pointer<Managed>();
  bool is_read_only = false;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1) {
      throw py::buffer_error("from_dlpack: version " + std::to_string(managed->major) +
                             " of DLPack is not supported.");
    }
    is_read_only = managed->flags & kReadOnlyFlag;
  }
  const Description& source = managed->tensor;
  const int device = source.device_type == kHostDevice
                         ? kCpu
                         : find_device(source.device_type, source.device_id).cast<int>();
  Dims shape;
  for (int axis = 0; axis < source.rank; ++axis) shape.push_back(source.shape[axis]);
  Array array = Array::describe(shape, dtype_of(source.element));
  for (int axis = 0; source.strides && axis < source.rank; ++axis) {
    array.strides[axis] = source.strides[axis];
  }
  array.address = static_cast<char*>(source.data) + source.byte_offset;
  array.device = device;

  capsule.set_name(Managed::kUsed);
  array.storage = std::make_shared<Storage>(std::shared_ptr<void>(managed, [](Managed* self) {
    if (self->deleter) self->deleter(self);
  }));
  const int alignment = item_size(array.dtype) / (is_complex(array.dtype) ? 2 : 1);
  const bool is_misaligned = reinterpret_cast<uintptr_t>(array.address) % alignment != 0;
  return py::make_tuple(make_tensor(std::move(array)), is_read_only || is_misaligned);
}

}  // namespace

void bind_dlpack(py::module_& module) {
  module.def("to_capsule", [](const TensorRef& tensor, bool versioned, int32_t type, int32_t id) {
    const Array& array = data_of(tensor);
    return versioned ? lend<Versioned>(array, type, id) : lend<Unversioned>(array, type, id);
  });
  module.def("any_exported", [](const py::list& tensors) {
    for (size_t at = 0; !exported.empty() && at < tensors.size(); ++at) {
      if (exported.contains(data_of(tensors[at].cast<TensorRef>()).storage)) return true;
    }
    return false;
  });
  // `find` turns DLPack's type and number of a device other than the host into Sampan's.
  module.def("from_capsule", [](const py::capsule& capsule, const py::object& find) {
    if (PyCapsule_IsValid(capsule.ptr(), Versioned::kFresh))
      return borrow<Versioned>(capsule, find);
    if (PyCapsule_IsValid(capsule.ptr(), Unversioned::kFresh))
      return borrow<Unversioned>(capsule, find);
    throw py::value_error("from_dlpack: the capsule is not DLPack's, or has been used already.");
  });
}

}  // namespace sampan
