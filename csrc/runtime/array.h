#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "runtime/allocator.h"
#include "runtime/api.h"
#include "runtime/dims.h"
#include "runtime/dtype.h"

namespace sampan {

// The host. Other values number GPUs from 0.
inline constexpr int kCpu = -1;

class Memo;

// Memory that views share.
struct Storage {
  explicit Storage(size_t bytes) : block(bytes), bytes(bytes) {}
  explicit Storage(std::shared_ptr<void> lender) : lender(std::move(lender)), is_shared(true) {}

  Block block;
  size_t bytes = 0;              // Those of the block that hold elements.
  std::shared_ptr<void> lender;  // Keeps borrowed memory alive.
  bool is_shared = false;        // Whether others use that memory too.
  uint64_t version = 0;          // Counts every write.
  uint64_t edits = 0;            // Counts those by in-place ops, which the tape must notice.
  std::shared_ptr<Memo> memo;    // Only on memory that stays the same while this storage lives.
};

// A strided window on storage. It knows nothing of Python or of gradients.
struct SAMPAN_API Array {
  std::shared_ptr<Storage> storage;
  void* address = nullptr;
  Dims shape;
  Dims strides;  // In elements; may be zero or negative.
  DType dtype = DType::kFloat32;
  int device = kCpu;

  // A contiguous array with no memory behind it.
  static Array describe(const Dims& shape, DType dtype);
  // A contiguous array of uninitialised host memory.
  static Array empty(const Dims& shape, DType dtype = DType::kFloat32);
  // Zeros that take no memory, as every element is the same one. Never write to them.
  static Array shared_zeros(const Dims& shape, DType dtype);

  // Gives a described array its memory.
  void allocate();

  // False for an optional input that was left out.
  explicit operator bool() const { return storage != nullptr; }

  template <class T = float>
  T* data() const {
    return static_cast<T*>(address);
  }
  int rank() const { return shape.size(); }
  int64_t numel() const { return shape.product(); }
  bool is_contiguous() const;
  // Whether it is contiguous, and no other array or library sees its memory.
  bool is_exclusive() const {
    return storage.use_count() == 1 && !storage->is_shared && is_contiguous();
  }
  // Whether a zero stride makes several elements share an address.
  bool repeats_elements() const;

  // Views.
  Array shifted(int64_t elements) const;
  Array narrowed(int64_t axis, int64_t start, int64_t length) const;
  Array swapped(int64_t first_axis, int64_t second_axis) const;
  Array broadcast_to(const Dims& target) const;
  // Empty when no strides can express the new shape.
  std::optional<Array> reshaped(const Dims& target) const;
};

}  // namespace sampan
