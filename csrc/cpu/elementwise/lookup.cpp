#include "cpu/elementwise/lookup.h"

#include <list>

#include "cpu/cast.h"
#include "cpu/elementwise/map.h"
#include "cpu/half/bits.h"
#include "cpu/half/registers.h"

namespace sampan {
namespace {

constexpr int64_t kValues = 1 << 16;
// A thread keeps the tables that it used last, which take at most 4 MiB.
constexpr size_t kMostTables = 16;

struct Table {
  MapLoop loop;
  DType dtype;
  std::string function;
  // The results, or for a Scaled function the factors, which must not be rounded yet.
  std::vector<uint16_t> results = {};
  std::vector<float> factors = {};
};

void fill(Table& table, size_t input_count, const Tabulated& function) {
  constexpr int64_t kTile = 1024;
  const bool is_scaled = input_count > 1;
  is_scaled ? table.factors.resize(kValues) : table.results.resize(kValues);
  for (int64_t first = 0; first < kValues; first += kTile) {
    uint16_t bits[kTile];
    float arguments[kTile], values[kTile];
    for (int64_t i = 0; i < kTile; ++i) bits[i] = first + i;
    find_conversion(table.dtype, DType::kFloat32)(bits, arguments, kTile);
    constexpr float kOne = 1;
    MapBlock block{{}, is_scaled ? &table.factors[first] : values, 1, kTile};
    block.inputs.fill({&kOne, 0, true});
    block.inputs[function.argument] = {arguments, 0, false};
    function.loop(block, function.function);
    if (is_scaled) continue;
    find_conversion(DType::kFloat32, table.dtype)(values, &table.results[first], kTile);
  }
}

const Table& find_table(DType dtype, size_t input_count, const Tabulated& function) {
  thread_local std::list<Table> tables;
  const std::string_view bytes(static_cast<const char*>(function.function), function.size);
  const auto found = std::ranges::find_if(tables, [&](const Table& table) {
    return table.loop == function.loop && table.dtype == dtype && table.function == bytes;
  });
  if (found != tables.end()) {
    tables.splice(tables.begin(), tables, found);
  } else {
    Table table{function.loop, dtype, std::string(bytes)};
    fill(table, input_count, function);
    tables.push_front(std::move(table));
    if (tables.size() > kMostTables) tables.pop_back();
  }
  return tables.front();
}

struct Lookup {
  const Table& table;
  size_t input_count, argument;
};

void copy_results(const MapBlock& block, const void* lookup) {
  const uint16_t* const results = static_cast<const Lookup*>(lookup)->table.results.data();
  const uint16_t* const x = static_cast<const uint16_t*>(block.inputs[0].first);
  uint16_t* const y = static_cast<uint16_t*>(block.output);
#pragma GCC unroll 8
  for (int64_t i = 0, length = block.length; i < length; ++i) y[i] = results[x[i]];
}

template <Half T>
[[gnu::flatten]] void scale_factors(const MapBlock& block, const void* lookup) {
  const auto [table, input_count, argument] = *static_cast<const Lookup*>(lookup);
  const auto input = [&](size_t i) { return static_cast<const T*>(block.inputs[i].first); };
  const T *x = input(argument), *scale = input(1 - argument);
  const T* const third = input_count > 2 ? input(2) : nullptr;
  const float* const factors = table.factors.data();
  store_each(static_cast<T*>(block.output), block.length, [=](int64_t i, auto lanes) {
    const Vec factor = [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
      return Vec{factors[kLane < lanes ? static_cast<uint16_t>(x[i + kLane]) : 0]...};
    }(std::make_integer_sequence<int, kLanes>{});
    const Vec first = load_wide(scale + i, lanes);
    return (third ? first * load_wide(third + i, lanes) : first) * factor;
  });
}

}  // namespace

bool look_up(std::span<const Array> inputs, const Array& output, const Tabulated& function) {
  // With fewer elements than the table, a call that has to fill it would lose much.
  if (output.numel() < kValues || !all_have_dtype(inputs, output.dtype)) return false;
  const Lookup lookup{find_table(output.dtype, inputs.size(), function), inputs.size(),
                      function.argument};
  const MapLoop loop = inputs.size() == 1                ? copy_results
                       : output.dtype == DType::kFloat16 ? scale_factors<Float16>
                                                         : scale_factors<BFloat16>;
  for_each_dense_block(InputBits(inputs), as_bits(output), kMemoryGrain, loop, &lookup);
  return true;
}

}  // namespace sampan
