#include "runtime/kernel.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "runtime/adapter.h"
#include "runtime/platform.h"

namespace sampan {
namespace {

// Highest priority first. Recipes and plans keep pointers to the kernels, which a map never moves.
using Candidates = std::multimap<int, Kernel, std::greater<>>;
struct Table : std::map<std::string, Candidates> {
  Adapter adapter = nullptr;
};

std::map<std::string, Table> tables_by_library;
Table* current = &tables_by_library[""];
std::atomic<bool> is_tile_unit_chosen = false;

}  // namespace

const Attributes::Value& Attributes::find(std::string_view name) const {
  for (const auto& [key, value] : values_) {
    if (key == name) return value;
  }
  throw std::logic_error("The op has no attribute named " + std::string(name) + ".");
}

double Attributes::real(std::string_view name) const {
  const Value& value = find(name);
  const int64_t* whole = std::get_if<int64_t>(&value);
  return whole ? static_cast<double>(*whole) : std::get<double>(value);
}

bool all_float32(const Call& call) {
  const auto fits = [](const Array& array) { return array.dtype == DType::kFloat32; };
  return std::ranges::all_of(call.inputs, fits) && std::ranges::all_of(call.outputs, fits);
}

Registration::Registration(std::string_view op, Kernel kernel, int priority) {
  (*current)[std::string(op)].emplace(priority, kernel);
}

AdapterRegistration::AdapterRegistration(Adapter adapter) { current->adapter = adapter; }

void load_kernels(const std::string& path) {
  Table* const previous = std::exchange(current, &tables_by_library[path]);
  try {
    platform::load_library(path);
  } catch (...) {
    current = previous;
    throw;
  }
}

bool choose_tile_unit(bool is_wanted) {
  if (is_wanted && !platform::request_tile_unit()) return false;
  is_tile_unit_chosen = is_wanted;
  return true;
}

bool uses_tile_unit() { return is_tile_unit_chosen.load(std::memory_order_relaxed); }

const Kernel* find_kernel(const std::string& op, const Call& call) {
  const auto found = current->find(op);
  if (found == current->end()) return nullptr;
  const Candidates::value_type* best = nullptr;
  for (const auto& candidate : found->second) {
    if (best && candidate.first < best->first) break;
    if (!candidate.second.accepts(call)) continue;
    if (best) throw std::logic_error(op + ": two kernels of one priority accept the same call.");
    best = &candidate;
  }
  const Kernel* kernel = best ? &best->second : nullptr;
  return current->adapter ? current->adapter(op, call, kernel) : kernel;
}

const Kernel* find_kernel(const std::string& op) {
  const auto found = current->find(op);
  if (found == current->end()) return nullptr;
  for (const auto& [priority, kernel] : found->second) {
    if (kernel.map_loop) return &kernel;
  }
  return &found->second.begin()->second;
}

std::vector<std::string> kernel_names() {
  std::vector<std::string> names;
  for (const auto& entry : *current) names.push_back(entry.first);
  return names;
}

// The features tested here are the ones that CMakeLists.txt turns on for each library. Every
// processor that has AVX2 and FMA also has F16C.
std::vector<std::string> supported_instruction_sets() {
#if defined(__x86_64__)
  std::vector<std::string> sets;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    if (platform::has_tile_unit()) sets.push_back("amx");
    sets.push_back("avx512");
  }
  if (avx2) sets.push_back("avx2");
  sets.push_back("baseline");
  return sets;
#elif defined(__aarch64__)
  return {"neon"};
#else
  return {"baseline"};
#endif
}

}  // namespace sampan
