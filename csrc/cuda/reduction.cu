// Reduces each group of T to a Result, by way of Total. kKind is 0 for sums, 1 for maxima and 2 for
// minima. With kIsLogical an element counts as whether it is not zero.
#include "teams.h"

INLINE Total combine(Total a, Total b) {
  return kKind == 0 ? a + b : kKind == 1 ? larger(a, b) : smaller(a, b);
}

INLINE Total term(Wide<T> value) {
  return kIsLogical ? static_cast<Total>(value != 0) : static_cast<Total>(value);
}

// The result is [groups, splits].
KERNEL reduce(Groups groups, const T* __restrict__ x, Result* y, double divisor) {
  const Team team(groups);
  // An extreme is not changed by meeting an element twice.
  Total total = kKind == 0 ? 0 : term(widen(x[team.start]));
  _Pragma("unroll 4") FOR_MEMBER(m, team) {
    const auto pack = load_wide(x + team.offset(m));
    FOR_PACK(k) total = combine(total, term(pack.of[k]));
  }
  total = team.reduce(total, [](Total a, Total b) { return combine(a, b); });
  if constexpr (kIsFloating<Total>) total /= static_cast<Total>(divisor);
  if (team.is_leader()) y[team.group * groups.splits + team.split] = narrow<Result>(total);
}
