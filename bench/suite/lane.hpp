#pragma once

#include <chrono>
#include <memory>
#include <vector>
#include <weft/worker.hpp>

#include "bench/harness/payload.h"
#include "bench/suite/plan.hpp"

namespace weft::bench {

/// A buffer for each operation of a window.
class Slots {
 public:
  Slots(const Plan& plan, int count, std::size_t size);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<char> operator[](int slot) const { return {memory_.get() + slot * size_, size_}; }
  [[nodiscard]] std::span<char> all() const { return {memory_.get(), count_ * size_}; }

 private:
  std::unique_ptr<char, void (*)(void*)> memory_;
  int count_;
  std::size_t size_;
};

/// One thread's part in a plan, with its buffers. Wrong data throws.
class Lane {
 public:
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  virtual ~Lane() = default;

  /// Checks the two ends of each message.
  void run(std::uint64_t rounds) { run_between_meetings(rounds, false); }

  /// One round that checks every byte.
  void verify() { run_between_meetings(1, true); }

  /// Runs a ping-pong, and returns to rank 0 half of each round trip's time, in nanoseconds.
  std::vector<double> time_each_trip(std::uint64_t rounds);

  [[nodiscard]] Worker& worker() { return worker_; }
  [[nodiscard]] Style style() const { return plan_.style; }

  /// Rank 0 posts the first operation of a round.
  [[nodiscard]] bool leads() const { return leads_; }

  /// The clock is read once a trip, just after the send, while this side would only be waiting for the answer.
  void sent() {
    if (next_moment_ != nullptr) [[unlikely]]
      *next_moment_++ = std::chrono::steady_clock::now();
  }

  /// Runs the worker's user code until that sets `finished`.
  void progress_until(const bool& finished);

 protected:
  Lane(const Worker& worker, const Plan& plan, int thread);

  /// The other rank starts its rounds after this side's `prepare`, and has ended them before this side's `conclude`.
  virtual void prepare() {}
  virtual void run_rounds(std::uint64_t rounds) = 0;
  virtual void conclude() {}

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Endpoint& peer() const { return peer_; }
  [[nodiscard]] Tag tag() const { return tag_; }
  [[nodiscard]] std::uint64_t first_number() const { return first_number_; }

  /// The buffers for what `rank` sends in a round: rank 0 a window, and rank 1 its answer.
  [[nodiscard]] Slots slots_for(int rank) const;

  void write(std::span<char> data, std::uint64_t number) const {
    payload_write(data.data(), data.size(), number, whole_);
  }

  void check(const void* data, std::size_t size, std::uint64_t number) const {
    if (!payload_holds(static_cast<const char*>(data), size, number, whole_)) report_wrong_data(number);
  }

  /// Checks a window whose first message has `number`.
  void check(const Slots& slots, std::uint64_t number) const {
    for (int slot = 0; slot < slots.count(); ++slot) check(slots[slot].data(), slots.size(), number + slot);
  }

  [[noreturn, gnu::cold]] void report_wrong_data(std::uint64_t number) const;

 private:
  void run_between_meetings(std::uint64_t rounds, bool whole);
  void meet();

  Worker worker_;
  Plan plan_;
  Endpoint peer_;
  Tag tag_;
  Tag meeting_tag_;
  std::uint64_t first_number_;
  bool leads_;
  bool whole_ = false;
  std::chrono::steady_clock::time_point* next_moment_ = nullptr;
};

// One for each file of lanes.
std::unique_ptr<Lane> make_message_lane(const Worker& worker, const Plan& plan, int thread);
std::unique_ptr<Lane> make_active_lane(const Worker& worker, const Plan& plan, int thread);
std::unique_ptr<Lane> make_one_sided_lane(const Worker& worker, const Plan& plan, int thread);

}  // namespace weft::bench
