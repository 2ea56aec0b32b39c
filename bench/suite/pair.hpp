#pragma once

#include <sched.h>
#include <functional>
#include <vector>
#include <weft/worker.hpp>

#include "bench/suite/plan.hpp"

namespace weft::bench {

struct Measurement {
  double seconds = 0;
  std::vector<double> latencies_ns;  ///< Of a ping-pong, from a second pass, so that the mean pays for no clock.
};

/// The two ranks of a benchmark job. Rank 0 decides what runs and for how long, and rank 1 follows.
class Pair {
 public:
  explicit Pair(const Context& context);

  /// For rank 0. Runs a plan on both ranks, and calls `mark` as its timed part starts and again as that ends.
  Measurement drive(const Plan& plan, const std::function<void()>& mark = [] {});

  /// For rank 0. Lets rank 1 go.
  void dismiss();

  /// For rank 1. Returns when it is dismissed.
  void follow();

  [[nodiscard]] std::string_view transport() const { return worker_.peer(1 - worker_.rank()).transport(); }

 private:
  Measurement run(const Plan& plan, const std::function<void()>& mark);

  const Context& context_;
  Worker worker_;
  cpu_set_t own_cores_{};
  cpu_set_t cores_of_both_{};
};

}  // namespace weft::bench
