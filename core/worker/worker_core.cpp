#include "core/worker/worker_core.hpp"

#include <sys/epoll.h>

#include <unordered_set>

#include "core/worker/closing.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/credit.hpp"
#include "core/worker/event_loop.hpp"
#include "core/worker/parting.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/sleeping.hpp"
#include "core/worker/timeline.hpp"
#include "core/worker/timers.hpp"

namespace weft::detail {
namespace {

class Recycler final : public Observer {
  void finished(Operation& operation) noexcept override { recycle(operation); }
};

Recycler recycler;

}  // namespace

WorkerCore::WorkerCore(Commons& shared, int number)
    : gate{shared.membarrier.process}, commons{shared}, index{number}, ports(shared.transports.size() + 1) {
  space_cache.fill(&no_space);
  if (shared.trace) timeline = std::make_unique<Timeline>(*shared.trace);
  active = find_space(MatchIds::active);
  replies = find_space(MatchIds::replies);
  puts = find_space(MatchIds::puts);
  streams = find_space(MatchIds::streams);
  replies->retired = true;  // So that the reply to a call that was given up is dropped.
  wakeup.set.watch(wakeup.event.fd().get(), EPOLLIN);
}

WorkerCore::~WorkerCore() {
  for (auto& [id, space] : spaces) discard_arrivals(*space);
}

Link& WorkerCore::link(PeerKey peer, int remote_worker) {
  const auto [place, added] = links.try_emplace({peer, remote_worker}, *this, peer, remote_worker);
  Link& found = place->second;
  if (added) {
    found.home = own_route(found, *find_space(MatchIds::world));
    open_account(found);
    found.owes_fin = !running();
    if (is_guest(peer)) greet_guest(found);
  }
  return found;
}

Space* WorkerCore::load_space(std::uint32_t id) {
  auto place = spaces.find(id);
  if (place == spaces.end()) {
    if (!commons.match_ids.live(id)) return nullptr;
    place = spaces.emplace(id, std::make_unique<Space>(id)).first;
  }
  return timeline ? place->second.get() : space_cache[id % space_cache.size()] = place->second.get();
}

bool WorkerCore::do_chores() noexcept {
  bool moved = false;
  if (mailbox.has_mail()) {
    mailbox.collect([&](Letter& letter) {
      moved = true;
      letter.kind == Letter::Kind::close ? start_next_phase(*this) : read_letter(*this, letter);
    });
  }
  if (!busy_links.empty()) moved |= push_busy_links();
  if (has_chores) {
    if (timers) timers->expire(*commons.clock);
    moved |= Composite::advance_all(*this);
    has_chores = timers && !timers->empty();
  }
  if (!running()) moved |= try_end_phase(*this);
  return moved;
}

void WorkerCore::wake_sleepers() noexcept {
  for (const Seat& seat : sleepers) seat.sleeper->wake();
}

bool WorkerCore::push_busy_links() noexcept {
  bool moved = false;
  withheld_since.store(never, std::memory_order_relaxed);
  for (Port* port : open_ports) port->gather();
  for (auto next = busy_links.begin(); next != busy_links.end();) {
    Link& busy = *next;
    moved |= busy.state == Link::State::stopping ? try_tear_down(busy) : push(busy);
    ++next;
    if (!has_work(busy)) {
      busy.busy = false;
      unlink<void>(busy);
    }
  }
  for (Port* port : open_ports) moved |= port->flush();
  return moved;
}

void cancel(Operation& operation) noexcept {
  if (operation.at() == Stage::posted) return withdraw(operation, Errc::cancelled);
  if (operation.at() == Stage::running) return operation.composite->cancel();
  if (operation.sends()) cancel_send(operation);
}

void finish(Operation& operation, Errc error) noexcept {
  if (operation.at() >= Stage::queued) {
    --operation.worker->transfers;
    --operation.pattern.source->transfers;
  }
  if (std::exchange(operation.exposed, false) && operation.pattern.source->channel)
    operation.pattern.source->channel->conceal(operation.exposure);
  operation.cancelling = false;
  operation.arrangement.reset();
  if (operation.staged)
    operation.worker->blocks.deallocate(std::exchange(operation.staged, nullptr), operation.capacity + 1);
  if (error == no_error && operation.receives() && operation.size > operation.capacity) error = Errc::truncated;
  operation.error = error;
  complete(operation);
}

void recycle(Operation& operation) noexcept {
  if (operation.message) {
    operation.observer = &recycler;
    return receive_claimed(operation, nullptr, 0);
  }
  operation.error = no_error;
  operation.worker->operations.give_back(operation);
}

void detach(Operation& operation) noexcept {
  if (operation.at() == Stage::finished) return recycle(operation);
  operation.observer = &recycler;
}

bool is_detached(const Operation& operation) noexcept { return operation.observer == &recycler; }

std::vector<std::unique_ptr<Space>> retire(WorkerCore& worker, Space& space) {
  space.retired = true;
  discard_arrivals(space);
  worker.retired_spaces.push_back(&space);

  // Looking through the pool now and then spares every request a count. Each look is paid for by many retirements.
  std::vector<std::unique_ptr<Space>> unused;
  if (worker.retired_spaces.size() < 16 + (worker.operations.size() / 32)) return unused;
  std::unordered_set<const Space*> needed;
  worker.operations.for_each([&](const Operation& operation) {
    if (operation.space->retired) needed.insert(operation.space);
  });
  std::erase_if(worker.retired_spaces, [&](Space* ended) {
    if (needed.contains(ended)) return false;
    Space*& cached = worker.space_cache[ended->id % worker.space_cache.size()];
    if (cached == ended) cached = &worker.no_space;
    unused.push_back(std::move(worker.spaces.extract(ended->id).mapped()));
    return true;
  });
  return unused;
}

}  // namespace weft::detail
