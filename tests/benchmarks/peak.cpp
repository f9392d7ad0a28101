// Prints the GFLOP/s of threads that do nothing but fused multiply-adds on the widest vectors.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

using Vec = float __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));
constexpr long kSums = 12, kSteps = 4'000'000;
volatile float source = 0.5f, sink;

void work() {
  Vec sums[kSums];
  for (Vec& sum : sums) sum = Vec{} + source;
  const Vec factor = Vec{} + source;
  for (long step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = sum * factor + factor;
  }
  for (const Vec& sum : sums) {
    for (size_t lane = 0; lane < sizeof(Vec) / sizeof(float); ++lane) sink = sum[lane];
  }
}

int main(int, char** arguments) {
  const int count = std::atoi(arguments[1]);
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; ++i) threads.emplace_back(work);
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", 2e-9 * count * kSteps * kSums * sizeof(Vec) / sizeof(float) / time.count());
}
