#include "bench/suite/lane.hpp"

#include <fmt/core.h>
#include <chrono>
#include <cstdlib>
#include <weft/memory.hpp>

#include "bench/harness/payload.h"

namespace weft::bench {
namespace {

[[noreturn, gnu::cold]] void report_wrong_data(std::size_t size, std::uint64_t number) {
  throw std::runtime_error{fmt::format("received wrong data in message {:#x} of {} bytes", number, size)};
}

inline void check(const char* data, std::size_t size, std::uint64_t number, bool whole) {
  if (!payload_holds(data, size, number, whole)) report_wrong_data(size, number);
}

}  // namespace

Lane::Lane(const Group& group, const Plan& plan, int thread)
    : group_{group},
      plan_{plan},
      other_{plan.pattern == Pattern::to_self ? group.rank() : 1 - group.rank()},
      tag_{static_cast<std::uint64_t>(thread)},
      number_{payload_number(0, thread)},
      out_{allocate_messages(plan)},
      in_{allocate_messages(plan)},
      requests_(plan.window) {}

Lane::Memory Lane::allocate_messages(const Plan& plan) {
  constexpr std::size_t page_bytes = 4096;
  const std::size_t bytes = (plan.size * plan.window / page_bytes + 1) * page_bytes;
  if (plan.shared_memory) return {static_cast<char*>(weft::allocate(bytes)), weft::deallocate};
  Memory memory{static_cast<char*>(std::aligned_alloc(page_bytes, bytes)), std::free};
  if (!memory) throw std::bad_alloc{};
  return memory;
}

void Lane::ping_pong(std::uint64_t rounds, bool whole, auto after_send) {
  const auto peer = group_.peer(other_);
  const auto size = plan_.size;
  bool sends = group_.rank() == 0;
  for (const auto end = number_ + 2 * rounds; number_ != end; ++number_, sends = !sends) {
    if (sends) {
      payload_write(out_.get(), size, number_, whole);
      peer.send({out_.get(), size}, tag_).wait();
      after_send();
    } else {
      group_.receive({in_.get(), size}, tag_, {.from = peer}).wait();
      check(in_.get(), size, number_, whole);
    }
  }
}

void Lane::send_windows(std::uint64_t rounds, bool whole) {
  const auto peer = group_.peer(other_);
  const auto size = plan_.size;
  for (; rounds > 0; --rounds) {
    char* message = out_.get();
    auto number = std::exchange(number_, number_ + requests_.size());
    for (auto& request : requests_) {
      payload_write(message, size, number++, whole);
      request = peer.send({message, size}, tag_);
      message += size;
    }
    wait_all(requests_);
    group_.receive({}, tag_, {.from = peer}).wait();
  }
}

void Lane::receive_windows(std::uint64_t rounds, bool whole) {
  const auto peer = group_.peer(other_);
  const auto size = plan_.size;
  for (; rounds > 0; --rounds) {
    char* message = in_.get();
    for (auto& request : requests_) {
      request = group_.receive({message, size}, tag_, {.from = peer});
      message += size;
    }
    wait_all(requests_);
    peer.send({}, tag_).wait();
    const auto number = std::exchange(number_, number_ + requests_.size());
    for (std::size_t slot = 0; slot < requests_.size(); ++slot)
      check(in_.get() + slot * size, size, number + slot, whole);
  }
}

void Lane::send_to_self(std::uint64_t rounds, bool whole) {
  const auto self = group_.peer(other_);
  const auto size = plan_.size;
  for (const auto end = number_ + rounds; number_ != end; ++number_) {
    auto arrival = group_.receive({in_.get(), size}, tag_, {.from = self});
    payload_write(out_.get(), size, number_, whole);
    self.send({out_.get(), size}, tag_).wait();
    arrival.wait();
    check(in_.get(), size, number_, whole);
  }
}

void Lane::run_rounds(std::uint64_t rounds, bool whole) {
  switch (plan_.pattern) {
    case Pattern::ping_pong: return ping_pong(rounds, whole, [] {});
    case Pattern::stream: return group_.rank() == 0 ? send_windows(rounds, whole) : receive_windows(rounds, whole);
    case Pattern::to_self: return send_to_self(rounds, whole);
  }
}

// The clock is read once a trip, just after the send, while this side would only be waiting for the answer.
std::vector<double> Lane::time_each_trip(std::uint64_t rounds) {
  std::vector<std::chrono::steady_clock::time_point> sent(rounds + 1);
  ping_pong(sent.size(), false, [next = sent.begin()]() mutable { *next++ = std::chrono::steady_clock::now(); });
  std::vector<double> halves_ns(rounds);
  for (std::size_t trip = 0; trip < rounds; ++trip)
    halves_ns[trip] = std::chrono::duration<double, std::nano>{sent[trip + 1] - sent[trip]}.count() / 2;
  return halves_ns;
}

}  // namespace weft::bench
