#include "bench/suite/benchmarks.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <algorithm>

namespace weft::bench {
namespace {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = kib * kib;
constexpr int rate_window = 64;
constexpr int bandwidth_window = 4;

void report_percentiles(benchmark::State& state, std::vector<double> latencies_ns) {
  std::ranges::sort(latencies_ns);
  // Each is given only if at least one trip lies beyond it.
  for (const auto& [name, one_in] : {std::pair{"p50_ns", 2U}, {"p99_ns", 100U}, {"p99.9_ns", 1000U}})
    if (const auto beyond = latencies_ns.size() / one_in; beyond > 0)
      state.counters[name] = latencies_ns[latencies_ns.size() - 1 - beyond];
}

// An iteration is a one-way message. The rates are worked out here from the wall clock, because Google Benchmark would
// use CPU time, or else add a suffix to the name.
void measure(benchmark::State& state, Pair* pair, Plan plan) {
  const auto per_round = plan.messages_per_round();
  plan.rounds = (state.max_iterations + per_round - 1) / per_round;
  const auto messages = static_cast<benchmark::IterationCount>(plan.rounds * per_round);
  auto measurement = pair->drive(plan, [&] { state.KeepRunningBatch(messages); });

  const double rate = static_cast<double>(messages) / measurement.seconds;
  state.counters["items_per_second"] = rate;
  state.counters["bytes_per_second"] = rate * static_cast<double>(plan.size);
  report_percentiles(state, std::move(measurement.latencies_ns));
  if (plan.pattern == Pattern::to_self && plan.threads > 1) {
    const int workers = std::exchange(plan.threads, 1);
    state.counters["times_one_worker"] = workers * pair->drive(plan).seconds / measurement.seconds;
  }
}

}  // namespace

void register_benchmarks(Pair* pair, const Sweep& sweep) {
  const auto add = [&](const char* family, const std::vector<std::size_t>& sizes, Plan plan,
                       const std::string& suffix) {
    for (const auto size : sweep.sizes.empty() ? sizes : sweep.sizes) {
      plan.size = size;
      benchmark::RegisterBenchmark(fmt::format("{}/{}{}", family, size, suffix).c_str(), measure, pair, plan);
    }
  };
  constexpr auto stream = Pattern::stream;
  const std::vector long_sizes{64 * kib, 256 * kib, mib, 16 * mib};

  add("tag/latency", {0, 8, 64, 256, kib, 4 * kib, 16 * kib, 64 * kib, mib}, {}, "");
  add("tag/rate", {8, 64, 256, kib, 4 * kib, 16 * kib}, {.pattern = stream, .window = rate_window}, "");
  add("tag/bandwidth", long_sizes, {.pattern = stream, .window = bandwidth_window}, "");
  add("tag/bandwidth", long_sizes, {.pattern = stream, .window = bandwidth_window, .shared_memory = true}, "/allocate");
  for (const bool shared : {false, true})
    for (const int threads : sweep.threads)
      add("threads/rate", {8}, {.pattern = stream, .window = rate_window, .threads = threads, .shared_worker = shared},
          fmt::format("/{}:{}", shared ? "sharing" : "workers", threads));
  add("threads/self", {8}, {.pattern = Pattern::to_self}, "/workers:1");
  for (const int threads : sweep.threads)
    if (threads > 1)
      add("threads/self", {8}, {.pattern = Pattern::to_self, .threads = threads}, fmt::format("/workers:{}", threads));
}

}  // namespace weft::bench
