// Lets any float32 kernel serve float16 and bfloat16, through a twin that widens and narrows.
#include "runtime/adapter.h"

#include "cpu/cast.h"
#include "cpu/half/blocks.h"

namespace sampan {
namespace {

struct Original {
  const Kernel* kernel;
  const Cut* cut;
};

// A kernel is plain functions, so each twin has its own, which know their place in this table.
// Dispatch fills it, under the GIL.
constexpr size_t kMostTwins = 128;
Original originals[kMostTwins];

bool is_narrow(const Array& array) { return is_half(array.dtype); }

// Returns what `ask` says of the call in float32.
[[gnu::always_inline]] inline auto in_float32(const Call& call, const auto& ask) {
  std::vector<Array> inputs(call.inputs.begin(), call.inputs.end());
  std::vector<Array> outputs(call.outputs.begin(), call.outputs.end());
  for (Array& array : inputs) array.dtype = compute_dtype(array.dtype);
  for (Array& array : outputs) array.dtype = compute_dtype(array.dtype);
  return ask(Call{inputs, outputs, call.attributes});
}

[[gnu::noinline]] bool accepts(const Original& original, const Call& call) {
  return in_float32(call, original.kernel->accepts);
}

[[gnu::noinline]] void run(const Original& original, const Call& call) {
  if (original.cut && run_in_blocks(call, *original.cut, *original.kernel)) return;
  run_in_float32(call, original.kernel->run);
}

constexpr auto kTwins = []<size_t... kAt>(std::index_sequence<kAt...>) {
  return std::array{Kernel{[](const Call& call) { run(originals[kAt], call); },
                           [](const Call& call) { return accepts(originals[kAt], call); }}...};
}(std::make_index_sequence<kMostTwins>{});

const Kernel* find_twin(const std::string& op, const Call& call, const Kernel* found) {
  // An op that has no outputs writes to its inputs, and must not get copies of them.
  if (call.outputs.empty() || std::ranges::none_of(call.inputs, is_narrow)) return found;
  const Cut* const cut = find_cut(op);
  if (found && !cut) return found;
  const Kernel* kernel = in_float32(call, [&](const Call& wide) { return find_kernel(op, wide); });
  if (!kernel || kernel->sizes_outputs) return found;
  for (size_t at = 0; at < kMostTwins; ++at) {
    if (!originals[at].kernel) originals[at] = {kernel, cut};
    if (originals[at].kernel == kernel) return &kTwins[at];
  }
  return found;
}

const AdapterRegistration kRegistration{find_twin};

}  // namespace
}  // namespace sampan
