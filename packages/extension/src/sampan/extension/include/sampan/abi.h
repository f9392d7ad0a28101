// All that a library of operators and its host know of each other.
//
// The library exports `sampan_abi_version`, `sampan_attach` and `sampan_request`. Either side asks
// the other with a message, which is an array of 64-bit words: its length, then one Value. The
// answer is a message with [true, result] or [false, error text], and lasts until the thread's next
// request. A message from the library ends with the handles of the tensors that it has let go of.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#define SAMPAN_ABI_VERSION 1

namespace sampan_abi {

using Words = std::vector<int64_t>;
using Endpoint = const int64_t* (*)(const int64_t*);

inline Endpoint host = nullptr;

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  throw std::runtime_error(text.str());
}

// Never destroyed, since a tensor in a static variable may outlive everything else.
inline Words& released() {
  static thread_local Words* handles = new Words;
  return *handles;
}

// A dense tensor that the host keeps alive for as long as this lives.
struct Lent {
  int64_t handle = 0, dtype = 0;
  void* data = nullptr;
  Words shape;
  ~Lent() { released().push_back(handle); }
};

struct Value {
  // After this word come: nothing; one word, for the next four; a count and a word for each byte;
  // a count and the items; and a tensor's handle, followed from the host by its address, dtype,
  // rank and sizes.
  enum Kind : int64_t { kNone, kBool, kInt, kFloat, kDType, kText, kList, kTensor };

  Kind kind = kNone;
  int64_t word = 0;
  std::vector<Value> items{};
  std::shared_ptr<Lent> tensor{};

  static Value list(std::vector<Value> items) { return {kList, 0, std::move(items)}; }

  static Value text(const std::string& bytes) {
    Value value{kText};
    for (unsigned char byte : bytes) value.items.push_back({kInt, byte});
    return value;
  }

  std::string text() const {
    std::string bytes;
    for (const Value& item : items) bytes += static_cast<char>(item.word);
    return bytes;
  }

  static Value read(const int64_t*& at) {
    Value value{static_cast<Kind>(*at++)};
    if (value.kind == kText || value.kind == kList) {
      for (int64_t left = *at++; left > 0; --left) {
        value.items.push_back(value.kind == kText ? Value{kInt, *at++} : read(at));
      }
    } else if (value.kind == kTensor) {
      Lent& lent = *(value.tensor = std::make_shared<Lent>());
      lent.handle = at[0], lent.data = reinterpret_cast<void*>(at[1]), lent.dtype = at[2];
      lent.shape.assign(at + 4, at + 4 + at[3]);
      at += 4 + at[3];
    } else if (value.kind != kNone) {
      value.word = *at++;
    }
    return value;
  }

  void write(Words& words) const {
    words.push_back(kind);
    if (kind == kText || kind == kList) {
      words.push_back(static_cast<int64_t>(items.size()));
      for (const Value& item : items)
        kind == kText ? words.push_back(item.word) : item.write(words);
    } else if (kind != kNone) {
      words.push_back(kind == kTensor ? tensor->handle : word);
    }
  }
};

inline Value unpack(const int64_t* message) { return Value::read(++message); }

inline Words pack(Value value) {
  Words words{0};
  value.write(words);
  value = {};  // So that this message already gives up the tensors that only it holds.
  words.insert(words.end(), released().begin(), released().end());
  released().clear();
  words[0] = static_cast<int64_t>(words.size());
  return words;
}

// Calls the host's function that is named first in `request`, on the rest.
inline Value ask(std::vector<Value> request) {
  if (!host) fail("Tensors cannot be made before the library is loaded.");
  Value answer = unpack(host(pack(Value::list(std::move(request))).data()));
  if (!answer.items.at(0).word) fail(answer.items.at(1).text());
  return answer.items.at(1);
}

}  // namespace sampan_abi
