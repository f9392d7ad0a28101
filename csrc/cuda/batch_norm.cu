// Batch norm of T, whose groups are channels. Each direction takes two launches: one leaves a pair
// of sums for each split of a channel, and the other adds those up and writes the result.
#include "moments.h"
#include "teams.h"

struct Sums {
  double first, second;

  INLINE void leave(const Groups& groups, const Team& team, Sums* parts) const {
    const Sums total{team.sum(first), team.sum(second)};
    if (team.is_leader()) parts[team.group * groups.splits + team.split] = total;
  }

  INLINE static Sums collect(const Groups& groups, const Team& team, const Sums* parts) {
    double first = 0, second = 0;
    for (Index split = team.lane; team.is_live && split < groups.splits; split += team.lanes) {
      const Sums part = parts[team.group * groups.splits + split];
      first += part.first, second += part.second;
    }
    return {team.sum(first), team.sum(second)};
  }
};

// Sums the distances from the channel's first element, and their squares. A thread adds in float
// around its own first element, so that nothing large cancels, and converts the sums once.
KERNEL batch_norm_sums(Groups groups, const T* __restrict__ x, Sums* parts) {
  const Team team(groups);
  const float origin = widen(x[team.start]);
  const float pivot = team.first < team.end ? widen(x[team.offset(team.first)]) : origin;
  float sum = 0, squares = 0;
  Index count = 0;
  _Pragma("unroll 4") FOR_MEMBER(m, team) {
    const auto pack = load_wide(x + team.offset(m));
    FOR_PACK(k) sum += pack.of[k] - pivot, squares += (pack.of[k] - pivot) * (pack.of[k] - pivot);
    count += kPack;
  }
  const double shift = double{pivot} - origin;
  Sums{sum + count * shift, squares + shift * (2.0 * sum + count * shift)}.leave(groups, team,
                                                                                 parts);
}

KERNEL batch_norm(Groups groups, const T* __restrict__ x, const Sums* parts, const float* weight,
                  const float* bias, T* y, float* statistics, double epsilon) {
  const Team team(groups);
  const Sums sums = Sums::collect(groups, team, parts);
  if (!team.is_live) return;
  const double size = groups.members * kPack, distance = sums.first / size;
  const double origin = widen(x[team.start]);
  const float mean = origin + distance, rest = origin - mean + distance;
  const float variance = larger(sums.second / size - distance * distance, 0.0);
  if (team.lane == 0 && team.split == 0) {
    statistics[team.group] = mean, statistics[groups.count + team.group] = rest;
    statistics[2 * groups.count + team.group] = variance;
  }
  const Moments moments{mean, rest, 1 / sqrtf(variance + static_cast<float>(epsilon))};
  const float scale = weight ? weight[team.group] : 1, shift = bias ? bias[team.group] : 0;
  _Pragma("unroll 4") FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto pack = load_wide(x + at);
    store_each(y + at, [&](int k) { return moments.standardized(pack.of[k]) * scale + shift; });
  }
}

KERNEL batch_norm_grad_sums(Groups groups, const T* __restrict__ dy, const T* __restrict__ x,
                            const float* statistics, Sums* parts, double epsilon) {
  const Team team(groups);
  const auto moments =
      Moments::load(statistics, groups.count, team.is_live ? team.group : 0, epsilon);
  float sum = 0, product = 0;
  _Pragma("unroll 4") FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto grads = load_wide(dy + at), pack = load_wide(x + at);
    FOR_PACK(k) sum += grads.of[k], product += grads.of[k] * moments.standardized(pack.of[k]);
  }
  Sums{sum, product}.leave(groups, team, parts);
}

KERNEL batch_norm_grad(Groups groups, const T* __restrict__ dy, const T* __restrict__ x,
                       const float* weight, const float* statistics, const Sums* parts, T* dx,
                       float* dweight, float* dbias, double epsilon) {
  const Team team(groups);
  const Sums sums = Sums::collect(groups, team, parts);
  if (!team.is_live) return;
  if (team.lane == 0 && team.split == 0) {
    dbias[team.group] = sums.first, dweight[team.group] = sums.second;
  }
  const auto moments = Moments::load(statistics, groups.count, team.group, epsilon);
  const double size = groups.members * kPack;
  const float mean = sums.first / size, product = sums.second / size;
  const float scale = moments.scale * (weight ? weight[team.group] : 1);
  _Pragma("unroll 4") FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto grads = load_wide(dy + at), pack = load_wide(x + at);
    store_each(dx + at, [&](int k) {
      return scale * (grads.of[k] - mean - moments.standardized(pack.of[k]) * product);
    });
  }
}
