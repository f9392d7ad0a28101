#include "runtime/memo.h"

#include "runtime/platform.h"

namespace sampan {
namespace {

std::mutex mutex;

[[maybe_unused]] const bool kHasForkHandlers = [] {
  platform::at_fork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return true;
}();

}  // namespace

std::mutex& memo_mutex() { return mutex; }

}  // namespace sampan
