#include "bench/suite/pair.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <barrier>
#include <chrono>
#include <optional>
#include <thread>

#include "bench/suite/lane.hpp"

namespace weft::bench {
namespace {

constexpr Tag control_tag{~std::uint64_t{1}};
constexpr std::uint64_t most_timed_trips = 200'000;

// The main worker has index 0 and is never shared, so that no benchmark changes what a later one finds.
constexpr int event_loop_index = 1;
constexpr int shared_index = 2;

std::unique_ptr<Lane> make_lane(const Worker& worker, const Plan& plan, int thread) {
  switch (plan.operation) {
    case Operation::tag:
    case Operation::to_self:
    case Operation::gather:
    case Operation::owned:
    case Operation::unsized:
    case Operation::stream: return make_message_lane(worker, plan, thread);
    case Operation::invoke:
    case Operation::call: return make_active_lane(worker, plan, thread);
    default: return make_one_sided_lane(worker, plan, thread);
  }
}

// Only the scheduler's choices depend on it, so a refusal is no error.
void allow_cores(const cpu_set_t& cores) { sched_setaffinity(0, sizeof cores, &cores); }

}  // namespace

Pair::Pair(const Context& context) : context_{context}, worker_{context} {
  sched_getaffinity(0, sizeof own_cores_, &own_cores_);
  auto arrival = worker_.receive(one(cores_of_both_), control_tag);
  worker_.peer(1 - worker_.rank()).send(one(own_cores_), control_tag).wait();
  arrival.wait();
  CPU_OR(&cores_of_both_, &cores_of_both_, &own_cores_);
}

Measurement Pair::drive(const Plan& plan, const std::function<void()>& mark) {
  if (!plan.alone()) {
    worker_.peer(1).send(one(plan), control_tag).wait();
    return run(plan, mark);
  }
  // Rank 1 sleeps through this one, and lends its cores.
  allow_cores(cores_of_both_);
  auto measurement = run(plan, mark);
  allow_cores(own_cores_);
  return measurement;
}

void Pair::dismiss() {
  const Plan none;
  worker_.peer(1).send(one(none), control_tag).wait();
}

void Pair::follow() {
  for (Plan plan;;) {
    worker_.receive(one(plan), control_tag, {.from = 0}).wait();
    if (plan.rounds == 0) return;
    run(plan, [] {});
  }
}

Measurement Pair::run(const Plan& plan, const std::function<void()>& mark) {
  using Clock = std::chrono::steady_clock;
  std::optional<Worker> shared;
  if (plan.shared_worker) shared.emplace(context_, WorkerOptions{.index = shared_index});
  if (plan.style == Style::epoll) shared.emplace(context_, WorkerOptions{.index = event_loop_index});
  Measurement measurement;
  std::vector<Clock::time_point> moments;
  std::barrier together{plan.threads, [&]() noexcept { moments.push_back(Clock::now()); }};

  const auto work = [&](int thread) {
    try {
      const auto worker = shared ? *shared : thread == 0 ? worker_ : Worker{context_, {.index = shared_index + thread}};
      const auto lane = make_lane(worker, plan, thread);
      lane->verify();
      lane->run(plan.rounds / 16 + 1);
      together.arrive_and_wait();
      if (thread == 0) mark();
      lane->run(plan.rounds);
      together.arrive_and_wait();
      if (thread == 0) mark();
      if (thread == 0 && plan.ping_pong())
        measurement.latencies_ns = lane->time_each_trip(std::min(plan.rounds, most_timed_trips));
      lane->verify();
    } catch (const std::exception& error) {
      // The other threads and the other rank are waiting for this one.
      context_.abort(1, fmt::format("weft-bench: rank {}: {}", context_.rank(), error.what()));
    }
  };
  {
    std::vector<std::jthread> others;
    for (int thread = 1; thread < plan.threads; ++thread) others.emplace_back(work, thread);
    work(0);
  }
  measurement.seconds = std::chrono::duration<double>{moments[1] - moments[0]}.count();
  return measurement;
}

}  // namespace weft::bench
