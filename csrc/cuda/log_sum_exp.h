// What softmax, cross-entropy and attention share.
#include "teams.h"

// The log-sum-exp of a group in two terms. Adding them would round `rest` away beside large logits.
struct Total {
  float largest, rest;

  INLINE float log_share(float x) const { return x - largest - rest; }
  // Only minus infinity gets less than exp(-64) of the largest share, so logarithms stay finite.
  INLINE float share(float x) const {
    const bool is_floored = x - largest < -64 && x != -infinity();
    return expf(is_floored ? -64 - rest : log_share(x));
  }
};

// One pass, which rescales the sum whenever the maximum grows (Milakov and Gimelshein, 2018).
// `load` gives a member's pack of floats.
template <class Load>
INLINE Total total_over(const Team& team, Load load) {
  float largest = -infinity(), sum = 0;
  FOR_MEMBER(m, team) {
    const auto pack = load(m);
    float next = largest;
    FOR_PACK(k) next = larger(next, pack.of[k]);
    if (next == -infinity()) continue;
    sum *= expf(largest - next), largest = next;
    FOR_PACK(k) sum += expf(pack.of[k] - largest);
  }
  const float overall = team.reduce(largest, [](float a, float b) { return larger(a, b); });
  return {overall, logf(team.sum(sum * expf(largest - overall)))};
}
