// What a backend's kernel does for one signature and layout, in a form that dispatch can repeat.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "python/boxed.h"
#include "runtime/array.h"

namespace sampan {

// A list of calls, such as those of a driver's launch function, with holes for addresses.
//
// A hole names a buffer. These are numbered: the op's inputs, its outputs, one block of scratch
// memory, the frame, and then the `ptr` of what each provider returns, such as the current stream.
// The frame is host memory that is filled afresh for each run, and holds the parameters of kernels.
class Launches {
 public:
  // `allocate` takes a number of bytes, and returns their owner, whose `ptr` is their address.
  // A hole is (position, buffer, offset, size). It gets the buffer's address plus the offset or, if
  // it has a size, that many bytes from there. A call is (function, arguments, holes).
  Launches(int device, py::object allocate, py::handle providers, size_t scratch_bytes,
           std::string frame, py::handle frame_holes, py::handle calls, py::object kept);

  // Allocates the outputs, and makes the calls.
  void run(std::span<const Array> inputs, std::span<Array> outputs) const;

 private:
  struct Hole {
    size_t position, buffer;
    int64_t offset;
    size_t size;
  };
  struct Step {
    py::object function;
    py::tuple arguments;
    std::vector<Hole> holes;
  };

  static std::vector<Hole> to_holes(py::handle holes);

  int device_;
  py::object allocate_, kept_;
  std::vector<py::object> providers_;
  size_t scratch_bytes_;
  std::string frame_;
  std::vector<Hole> frame_holes_;
  std::vector<Step> steps_;
};

// The launches of one signature, by the strides and the alignment of the inputs and, if the op
// `mutates` any, by whether they may overlap.
class LaunchCache {
 public:
  std::shared_ptr<const Launches> find(std::span<const Array> inputs, bool mutates) const;
  void add(std::span<const Array> inputs, bool mutates, std::shared_ptr<const Launches> launches);

 private:
  std::vector<std::pair<std::vector<int64_t>, std::shared_ptr<const Launches>>> entries_;
};

void bind_launches(py::module_& module);

}  // namespace sampan
