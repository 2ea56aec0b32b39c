#pragma once

#include <memory>
#include <vector>
#include <weft/worker.hpp>

#include "bench/suite/plan.hpp"

namespace weft::bench {

/// One thread's part in a plan, with its buffers. Wrong data throws.
class Lane {
 public:
  Lane(const Group& group, const Plan& plan, int thread);

  /// Checks the two ends of each message.
  void run(std::uint64_t rounds) { run_rounds(rounds, false); }

  /// One round that checks every byte.
  void verify() { run_rounds(1, true); }

  /// Runs a ping-pong, and returns half of each round trip's time, in nanoseconds.
  std::vector<double> time_each_trip(std::uint64_t rounds);

 private:
  using Memory = std::unique_ptr<char, void (*)(void*)>;
  static Memory allocate_messages(const Plan& plan);

  void run_rounds(std::uint64_t rounds, bool whole);
  void ping_pong(std::uint64_t rounds, bool whole, auto after_send);
  void send_windows(std::uint64_t rounds, bool whole);
  void receive_windows(std::uint64_t rounds, bool whole);
  void send_to_self(std::uint64_t rounds, bool whole);

  Group group_;
  Plan plan_;
  int other_;
  Tag tag_;
  std::uint64_t number_;  // Of the next message.
  Memory out_;
  Memory in_;
  std::vector<Request> requests_;
};

}  // namespace weft::bench
