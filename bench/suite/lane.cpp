#include "bench/suite/lane.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <cstdlib>
#include <weft/memory.hpp>

#include "bench/compare/fd.hpp"

namespace weft::bench {
namespace {

constexpr std::uint64_t meeting_bit = std::uint64_t{1} << 32;

std::unique_ptr<char, void (*)(void*)> allocate_pages(std::size_t least_bytes, bool shared) {
  constexpr std::size_t page_bytes = 4096;
  const std::size_t bytes = (least_bytes / page_bytes + 1) * page_bytes;
  if (shared) return {static_cast<char*>(weft::allocate(bytes)), weft::deallocate};
  auto* memory = static_cast<char*>(std::aligned_alloc(page_bytes, bytes));
  if (memory == nullptr) throw std::bad_alloc{};
  return {memory, std::free};
}

void loop_on_epoll(Worker& worker, const bool& finished) {
  const compare::Fd epoll{epoll_create1(EPOLL_CLOEXEC), "epoll_create1"};
  epoll_event event{.events = EPOLLIN, .data = {}};
  compare::checked(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, worker.fd(), &event), "epoll_ctl");
  while (!finished)
    if (!worker.progress() && !finished) epoll_wait(epoll.get(), &event, 1, -1);
}

}  // namespace

Slots::Slots(const Plan& plan, int count, std::size_t size)
    : memory_{allocate_pages(count * size, plan.shared_memory)}, count_{count}, size_{size} {}

Lane::Lane(const Worker& worker, const Plan& plan, int thread)
    : worker_{worker},
      plan_{plan},
      peer_{worker.peer(plan.alone() ? worker.rank() : 1 - worker.rank())},
      tag_{static_cast<std::uint64_t>(thread)},
      meeting_tag_{meeting_bit | thread},
      first_number_{payload_number(0, thread)},
      leads_{worker.rank() == 0} {}

Slots Lane::slots_for(int rank) const {
  if (rank == 0 || plan_.ping_pong()) return {plan_, plan_.window, plan_.size};
  // A stream has no empty message.
  return {plan_, plan_.answer == Answer::none ? 0 : 1, plan_.operation == Operation::stream ? 1U : 0U};
}

void Lane::report_wrong_data(std::uint64_t number) const {
  throw std::runtime_error{fmt::format("received wrong data in message {:#x} of {} bytes", number, plan_.size)};
}

void Lane::progress_until(const bool& finished) {
  if (plan_.style == Style::epoll) return loop_on_epoll(worker_, finished);
  while (!finished) worker_.progress();
}

void Lane::meet() {
  Request arrival = worker_.receive({}, meeting_tag_, {.from = peer_});
  peer_.send({}, meeting_tag_).wait();
  arrival.wait();
}

void Lane::run_between_meetings(std::uint64_t rounds, bool whole) {
  whole_ = whole;
  prepare();
  meet();
  run_rounds(rounds);
  meet();
  conclude();
}

std::vector<double> Lane::time_each_trip(std::uint64_t rounds) {
  std::vector<std::chrono::steady_clock::time_point> moments(rounds + 1);
  if (leads_) next_moment_ = moments.data();
  run(moments.size());
  next_moment_ = nullptr;
  std::vector<double> halves_ns(rounds);
  for (std::size_t trip = 0; trip < rounds; ++trip)
    halves_ns[trip] = std::chrono::duration<double, std::nano>{moments[trip + 1] - moments[trip]}.count() / 2;
  return halves_ns;
}

}  // namespace weft::bench
