#include "bench/suite/benchmarks.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <algorithm>
#include <weft/active.hpp>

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

// An iteration is a one-way message or an operation. The rates are worked out here from the wall clock, because Google
// Benchmark would use CPU time, or else add a suffix to the name.
void measure(benchmark::State& state, Pair* pair, Plan plan) {
  const auto per_round = plan.items_per_round();
  plan.rounds = (state.max_iterations + per_round - 1) / per_round;
  const auto items = static_cast<benchmark::IterationCount>(plan.rounds * per_round);
  auto measurement = pair->drive(plan, [&] { state.KeepRunningBatch(items); });

  const double rate = static_cast<double>(items) / measurement.seconds;
  state.counters["items_per_second"] = rate;
  if (plan.operation != Operation::timer) state.counters["bytes_per_second"] = rate * static_cast<double>(plan.size);
  report_percentiles(state, std::move(measurement.latencies_ns));
  if (plan.operation == Operation::to_self && plan.threads > 1) {
    const int workers = std::exchange(plan.threads, 1);
    state.counters["times_one_worker"] = workers * pair->drive(plan).seconds / measurement.seconds;
  }
}

using Sizes = std::vector<std::size_t>;

/// The benchmarks that differ only in size and style. A name is `name/SIZE`, then `suffix`, then the style.
struct Family {
  std::string name;
  Plan plan;
  Sizes sizes;
  Sizes selected{};  ///< The sizes that a run with no options shows.
  std::string suffix{};
};

Plan ping_pong(Operation operation) { return {.operation = operation, .answer = Answer::same}; }
Plan windows(Operation operation, int window) { return {.operation = operation, .window = window}; }
Plan flood(Operation operation) { return {.operation = operation, .window = rate_window, .answer = Answer::none}; }

std::vector<Family> message_families() {
  using enum Operation;
  const Sizes long_sizes{64 * kib, 256 * kib, mib, 16 * mib};
  std::vector<Family> families{
      {"tag/latency", ping_pong(tag), {0, 8, 64, 256, kib, 4 * kib, 16 * kib, 64 * kib, mib}, {8, kib, 64 * kib}},
      {"tag/rate", windows(tag, rate_window), {8, 64, 256, kib, 4 * kib, 16 * kib}, {8, 256, 4 * kib}},
      {"tag/flood", flood(tag), {8}},
      {"tag/bandwidth", windows(tag, bandwidth_window), long_sizes, {mib, 16 * mib}},
      {"tag/bandwidth", {.window = bandwidth_window, .shared_memory = true}, long_sizes, {mib}, "/allocate"},
      {"am/latency", ping_pong(invoke), {8, kib, 64 * kib}, {8}},
      {"am/rate", windows(invoke, rate_window), {8, kib}, {8}},
      {"am/flood", flood(invoke), {8}},
      {"am/bandwidth", windows(invoke, bandwidth_window), {mib}, {mib}},
  };
  for (const auto& [name, operation] : {std::pair<std::string, Operation>{"call", call},
                                        {"stream", stream},
                                        {"gather", gather},
                                        {"owned", owned},
                                        {"unsized", unsized}}) {
    const bool shown = operation == call || operation == stream;
    const Plan latency = operation == call ? windows(call, 1) : ping_pong(operation);
    families.push_back({name + "/latency", latency, {8, kib, 64 * kib}, shown ? Sizes{8} : Sizes{}});
    families.push_back({name + "/rate", windows(operation, rate_window), {8, kib}, shown ? Sizes{8} : Sizes{}});
    families.push_back({name + "/bandwidth", windows(operation, bandwidth_window), {mib}});
  }
  return families;
}

void add_remote_families(std::vector<Family>& families) {
  using enum Operation;
  const auto add = [&](const std::string& name, Plan plan, const Sizes& sizes, const Sizes& selected = {}) {
    plan.shared_memory = true;
    families.push_back({name, plan, sizes, selected});
    plan.shared_memory = false;
    families.push_back({name, plan, sizes, selected, "/heap"});
  };
  for (const auto& [name, operation] : {std::pair<std::string, Operation>{"put", put}, {"get", get}}) {
    add(name + "/latency", windows(operation, 1), {8, 64 * kib});
    add(name + "/rate", windows(operation, rate_window), {8, kib}, {8});
    add(name + "/bandwidth", windows(operation, bandwidth_window), {mib}, {mib});
  }
  for (const auto& [name, operation] :
       {std::pair<std::string, Operation>{"fetch_add", fetch_add}, {"swap", swap}, {"compare_swap", compare_swap}}) {
    add(name + "/latency", windows(operation, 1), {8});
    add(name + "/rate", windows(operation, rate_window), {8}, operation == fetch_add ? Sizes{8} : Sizes{});
  }
  add("fence/rate", windows(fenced_put, rate_window), {8});
  add("flush/latency", windows(flush, 1), {8});
}

void add_thread_families(std::vector<Family>& families, const std::vector<int>& counts) {
  const auto add = [&](const char* name, const Plan& plan) {
    families.push_back(
        {name, plan, {8}, {8}, fmt::format("/{}:{}", plan.shared_worker ? "sharing" : "workers", plan.threads)});
  };
  for (const bool shared : {false, true})
    for (const int threads : counts)
      add("threads/rate", {.window = rate_window, .threads = threads, .shared_worker = shared});
  add("threads/self", {.operation = Operation::to_self});
  for (const int threads : counts)
    if (threads > 1) add("threads/self", {.operation = Operation::to_self, .threads = threads});
}

Sizes sizes_of(const Family& family, const Sweep& sweep) {
  const Operation operation = family.plan.operation;
  const Sizes& own = sweep.all ? family.sizes : family.selected;
  const bool fixed = operation >= Operation::fetch_add;
  Sizes sizes = sweep.sizes.empty() || own.empty() || fixed ? own : sweep.sizes;
  // With no answer, nothing would keep a long payload from a buffer that is still in use.
  if (operation == Operation::invoke && family.plan.answer == Answer::none)
    std::erase_if(sizes, [](std::size_t size) { return size > max_inline_bytes; });
  if (operation == Operation::stream) std::erase(sizes, 0);
  return sizes;
}

std::vector<Style> styles_of(const Family& family, std::size_t size, const Sweep& sweep) {
  using enum Style;
  if (family.name.starts_with("threads")) return {wait};
  if (sweep.all && family.name == "tag/latency") return {wait, callback, await, epoll};
  const auto operation = family.plan.operation;
  const bool headline = size == 8 && family.suffix.empty() &&
                        (operation == Operation::tag || operation == Operation::invoke || operation == Operation::put ||
                         operation == Operation::fetch_add);
  if (sweep.all || headline) return {wait, callback, await};
  return {wait};
}

}  // namespace

void register_benchmarks(Pair* pair, const Sweep& sweep) {
  constexpr std::array style_suffixes{"", "/callback", "/await", "/epoll"};
  auto families = message_families();
  add_remote_families(families);
  families.push_back({"timer/latency", windows(Operation::timer, 1), {0, 100}});
  families.push_back({"timer/rate", windows(Operation::timer, rate_window), {0}});
  families.push_back({"task/rate", windows(Operation::task, rate_window), {0}});
  add_thread_families(families, sweep.threads);

  for (const Family& family : families)
    for (const std::size_t size : sizes_of(family, sweep))
      for (const Style style : styles_of(family, size, sweep)) {
        Plan plan = family.plan;
        plan.size = size;
        plan.style = style;
        const auto name =
            fmt::format("{}/{}{}{}", family.name, size, family.suffix, style_suffixes[static_cast<int>(style)]);
        benchmark::RegisterBenchmark(name.c_str(), measure, pair, plan);
      }
}

}  // namespace weft::bench
