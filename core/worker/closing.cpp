#include "core/worker/closing.hpp"

#include "core/worker/composite.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/timeline.hpp"
#include "core/worker/timers.hpp"

namespace weft::detail {
namespace {

void enter(WorkerCore& worker, Phase phase) noexcept { worker.phase.store(phase, std::memory_order_relaxed); }

void start_flushing(WorkerCore& worker) noexcept {
  enter(worker, Phase::flushing);
  // Nobody waits for a detached receive, but its sender may: it stays to the end.
  worker.operations.for_each([](Operation& operation) {
    if (operation.at() == Stage::posted && !is_detached(operation)) withdraw(operation, Errc::closed);
    if (operation.at() == Stage::running) operation.composite->close();
    if (operation.at() != Stage::finished || !operation.message) return;
    operation.role == Role::active ? turn_down(*operation.message, Errc::peer_closed) : reject_claimed(operation);
  });
  for (auto& [id, space] : worker.spaces) discard_arrivals(*space);
  for (auto& [key, link] : worker.links) {
    link.owes_fin = true;
    link.listening = false;
    reconsider(link);
  }
}

bool all_finished(WorkerCore& worker) noexcept {
  bool finished = true;
  for (auto& [key, link] : worker.links) {
    if (link.state == Link::State::open) finished &= link.channel->finish();
  }
  return finished;
}

}  // namespace

void start_next_phase(WorkerCore& worker) noexcept {
  if (worker.running()) return start_flushing(worker);
  if (worker.phase.load(std::memory_order_relaxed) < Phase::finishing) enter(worker, Phase::finishing);
}

bool try_end_phase(WorkerCore& worker) noexcept {
  if (worker.transfers != 0 || !worker.busy_links.empty() || !worker.due.empty()) return false;
  const Phase phase = worker.phase.load(std::memory_order_relaxed);
  if (phase == Phase::flushing) {
    enter(worker, Phase::flushed);
    return true;
  }
  if (phase != Phase::finishing || !all_finished(worker)) return false;
  enter(worker, Phase::finished);
  return true;
}

bool try_close(WorkerCore& worker) noexcept {
  bool stopped = true;
  for (auto& [key, link] : worker.links) {
    if (link.state == Link::State::down) continue;
    link.state = Link::State::stopping;
    link.error = Errc::closed;
    link.reason.clear();
    link.listening = false;
    reconsider(link);
    stopped &= try_tear_down(link);
  }
  if (!stopped) return false;
  enter(worker, Phase::closed);
  worker.operations.for_each([](Operation& operation) {
    if (operation.at() == Stage::posted) withdraw(operation, Errc::closed);
    if (operation.at() == Stage::running) operation.composite->close();
  });
  Composite::advance_all(worker);
  for (auto& [key, link] : worker.links) clear_inbox(link);
  if (worker.timers) worker.timers->set_alarm(*worker.commons.clock);
  if (worker.timeline) worker.timeline->flush();
  worker.busy_links.clear();
  worker.open_ports.clear();
  worker.ports.clear();
  worker.mailbox.collect([](Letter&) {});
  worker.armed.store(false);
  return true;
}

void on_fin(Link& link) noexcept {
  link.listening = false;
  link.error = Errc::peer_closed;
  bool stranded = false;
  link.worker.operations.for_each([&](Operation& operation) {
    if (operation.at() != Stage::posted || operation.pattern.source != &link) return;
    operation.space->patient ? void(stranded = true) : withdraw(operation, Errc::peer_closed);
  });
  // A sleeper may now have nothing left to wait for.
  if (stranded) link.worker.wake_sleepers();
}

bool is_stranded(const Operation& operation) noexcept {
  const Link* source = operation.pattern.source;
  return operation.at() == Stage::posted && (operation.sends() || (source && source->error == Errc::peer_closed));
}

}  // namespace weft::detail
