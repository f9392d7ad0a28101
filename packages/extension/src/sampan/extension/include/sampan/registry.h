// Declares operators, and answers the host's requests about them.
#pragma once

#include <deque>
#include <functional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "tensor.h"

namespace sampan_abi {

struct Function {
  int64_t arity = -1;  // While there is no function.
  std::function<Value(const std::vector<Value>&)> call{};
};

template <class Result, class... Parameters, size_t... kAt>
Value invoke(Result (*function)(Parameters...), [[maybe_unused]] const std::vector<Value>& given,
             std::index_sequence<kAt...>) {
  std::tuple<std::decay_t<Parameters>...> arguments{
      from_value<std::decay_t<Parameters>>(given.at(kAt))...};
  Value result = Value::list({});
  if constexpr (std::is_void_v<Result>) {
    std::apply(function, arguments);
  } else {
    result = to_value(std::apply(function, arguments));
  }
  // The arguments go back too, since an in-place kernel may have assigned to them.
  return Value::list({result, Value::list({to_value(std::get<kAt>(arguments))...})});
}

template <class Result, class... Parameters>
Function wrap(Result (*function)(Parameters...)) {
  return {sizeof...(Parameters), [function](const std::vector<Value>& given) {
            return invoke(function, given, std::index_sequence_for<Parameters...>());
          }};
}

// An operator, or for a `level` of 1 or 2 its gradient or that one's.
struct Declaration {
  using Names = std::vector<std::string>;

  Declaration& Inputs(Names names) { return inputs = std::move(names), *this; }
  Declaration& Outputs(Names names) { return outputs = std::move(names), *this; }
  Declaration& Attrs(Names names) { return attributes = std::move(names), *this; }
  Declaration& SetKernelFn(Function function) { return functions[0] = function, *this; }
  Declaration& SetInferShapeFn(Function function) { return functions[1] = function, *this; }
  Declaration& SetInferDtypeFn(Function function) { return functions[2] = function, *this; }

  Declaration& SetInplaceMap(const std::unordered_map<std::string, std::string>& pairs) {
    for (const auto& [input, output] : pairs) in_place.push_back({input, output});
    return *this;
  }

  Value describe() const {
    const Words arities{functions[0].arity, functions[1].arity, functions[2].arity};
    return Value::list({to_value(name), to_value(level), to_value(inputs), to_value(outputs),
                        to_value(attributes), to_value(in_place), to_value(arities)});
  }

  std::string name;
  int level;
  Names inputs{}, outputs{}, attributes{};
  std::vector<Names> in_place{};
  Function functions[3]{};
};

inline std::deque<Declaration>& declarations() {
  static std::deque<Declaration> all;
  return all;
}

inline Declaration& declare(const char* name, int level) {
  return declarations().emplace_back(Declaration{name, level});
}

// An empty request is for the declarations, and [operator, function, arguments] for a call.
inline Value serve(const Value& request) {
  if (const auto& parts = request.items; !parts.empty()) {
    return declarations().at(parts.at(0).word).functions[parts.at(1).word].call(parts.at(2).items);
  }
  Value all = Value::list({});
  for (const Declaration& each : declarations()) all.items.push_back(each.describe());
  return all;
}

}  // namespace sampan_abi

#define SAMPAN_EXPORT extern "C" inline __attribute__((used, visibility("default")))

SAMPAN_EXPORT int sampan_abi_version() { return SAMPAN_ABI_VERSION; }

SAMPAN_EXPORT void sampan_attach(sampan_abi::Endpoint host) { sampan_abi::host = host; }

SAMPAN_EXPORT const int64_t* sampan_request(const int64_t* message) {
  using namespace sampan_abi;
  static thread_local Words reply;
  Value answer;
  try {
    answer = Value::list({to_value(true), serve(unpack(message))});
  } catch (const std::exception& error) {
    answer = Value::list({to_value(false), Value::text(error.what())});
  } catch (...) {
    answer = Value::list({to_value(false), Value::text("It threw what is no std::exception.")});
  }
  return (reply = pack(std::move(answer))).data();
}

namespace paddle {
inline std::string Grad(const std::string& name) { return name + "@GRAD"; }
inline std::string Vec(const std::string& name) { return name + "@VECTOR"; }
inline std::string Optional(const std::string& name) { return name + "@OPTIONAL"; }
}  // namespace paddle

#define SAMPAN_DECLARE(name, level) \
  [[maybe_unused]] static auto& sampan_op_##level##_##name = ::sampan_abi::declare(#name, level)
#define PD_BUILD_OP(name) SAMPAN_DECLARE(name, 0)
#define PD_BUILD_GRAD_OP(name) SAMPAN_DECLARE(name, 1)
#define PD_BUILD_DOUBLE_GRAD_OP(name) SAMPAN_DECLARE(name, 2)
#define PD_KERNEL(...) ::sampan_abi::wrap(&__VA_ARGS__)
#define PD_INFER_SHAPE(...) PD_KERNEL(__VA_ARGS__)
#define PD_INFER_DTYPE(...) PD_KERNEL(__VA_ARGS__)
