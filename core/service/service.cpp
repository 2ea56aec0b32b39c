#include "core/service/service.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>

#include "core/base/delay.hpp"
#include "core/base/hash.hpp"
#include "core/os/random.hpp"
#include "core/worker/closing.hpp"
#include "core/worker/timeline.hpp"

namespace weft::detail {
namespace {

/// Another thread that is still inside a worker says nothing when it ends a phase of the shutdown, or leaves.
constexpr Duration recheck_delay = std::chrono::milliseconds{2};

/// A worker stays once it is made, so a client's or a server's letter makes only these.
constexpr int workers_made_for_guests = 8;

bool is_client_or_server(GuestBook& guests, PeerKey key) {
  const auto guest = is_guest(key) ? guests.find(key) : nullptr;
  return is_guest(key) && !(guest && guest->company);
}

void deliver(WorkerCore& worker, Letter letter) {
  worker.mailbox.post(std::move(letter));
  worker.wakeup.event.signal();
}

}  // namespace

Service::Service(Commons& commons, WorkerTable& workers, std::unique_ptr<Launcher> launcher,
                 std::unique_ptr<ControlNetwork> network)
    : commons_{commons},
      workers_{workers},
      reactor_{*commons.clock},
      launcher_{std::move(launcher)},
      network_{std::move(network)},
      rounds_{reactor_, workers},
      retry_{reactor_},
      witness_{reactor_, commons, rounds_, [this] { return standing(); }} {
  commons.caretaker = this;
  reactor_.watch(doorbell_.fd().get(), EPOLLIN, [this] {
    doorbell_.clear();
    mailbox_.collect([this](Letter& letter) {
      if (peers_) peers_->forward(std::move(letter));
    });
  });
  reactor_.watch(errands_.fd(), EPOLLIN, [this] { errands_.run(); });
  launcher_->connect(reactor_, [this](Job job) { join(std::move(job)); });
}

void Service::join(Job job) {
  job_ = std::move(job);
  job_.id = job_.size == 1 ? random_id() : stable_hash(job_.name);
  commons_.self = static_cast<PeerKey>(job_.rank);
  commons_.core_share = core_share(job_.local_size);
  if (commons_.settings.delay_seed != 0) seed_delays(commons_.settings.delay_seed, commons_.self);
  if (!commons_.settings.trace_dir.empty())
    commons_.trace = std::make_shared<TraceFile>(commons_.settings.trace_dir, job_);
  for (const auto& choice : commons_.transports) choice.transport->start(job_);
  peers_.emplace(reactor_, *launcher_, *network_, commons_.guests, job_,
                 std::chrono::seconds{commons_.settings.late_peer_warning_s},
                 [this](Letter letter) { post(std::move(letter)); });
  id_ = peers_->id();
  switchboard_.emplace(reactor_, *network_, *peers_);
  peers_->on_inquiry = [this](std::unique_ptr<ControlLink> link) { witness_.answer(std::move(link)); };
  reception_.emplace(reactor_, *network_, *peers_);
  calls_.emplace(reactor_, *network_, *peers_);
  launcher_->publish(peers_->record(), [this] { launcher_->barrier([this] { state_ = State::running; }); });
}

Standing Service::standing() const noexcept {
  using enum Standing::Stage;
  return {.job = job_.id,
          .rank = job_.rank,
          .size = job_.size,
          .stage = state_ == State::joining   ? starting
                   : state_ == State::running ? running
                                              : ending,
          .awake_threads = static_cast<std::uint32_t>(ThreadRecord::awake.load(std::memory_order_relaxed)),
          .program = {program_invocation_short_name}};
}

void Service::tell_all(const Letter& letter) {
  std::shared_ptr<void> hold;
  if (letter.kind == Letter::Kind::part)
    hold = {this, [this, key = letter.peer](void*) { forward({.kind = Letter::Kind::parted, .peer = key}); }};
  for (WorkerCore* worker : rounds_.workers()) {
    Letter copy{.kind = letter.kind, .peer = letter.peer, .error = letter.error, .hold = hold};
    copy.greeting.bytes = letter.greeting.bytes;
    deliver(*worker, std::move(copy));
  }
}

void Service::close_doors() {
  errands_.close();
  errands_.run();
  calls_.reset();
  reception_.reset();
  switchboard_->close_all();
}

void Service::post(Letter letter) {
  if (letter.kind > Letter::Kind::broken) return tell_all(letter);
  try {
    if (letter.worker >= workers_made_for_guests && !workers_.has(letter.worker) &&
        is_client_or_server(commons_.guests, letter.peer))
      fail(Errc::unreachable, fmt::format("it has no worker {}", letter.worker));
    WorkerCore& worker = workers_.get(letter.worker);
    deliver(worker, std::move(letter));
  } catch (const std::system_error& error) {
    if (letter.kind == Letter::Kind::broken) return;  // NOLINT(bugprone-use-after-move): making the worker threw
    forward({.kind = Letter::Kind::broken,
             .peer = letter.peer,
             .worker = letter.worker,
             .remote_worker = letter.remote_worker,
             .error = Errc::unreachable,
             .greeting = {.bytes = error.what(), .descriptors = {}}});
  }
}

void Service::forward(Letter letter) {
  mailbox_.post(std::move(letter));
  doorbell_.signal();
}

void Service::resume_ticking() noexcept {
  if (rounds_.resume_ticking()) doorbell_.signal();
}

void Service::hasten() noexcept {
  if (rounds_.hasten()) doorbell_.signal();
}

void Service::leave(Departure how) noexcept {
  departure_.store(how, std::memory_order_relaxed);
  doorbell_.signal();
}

void Service::turn(bool block) {
  reactor_.turn(block && !more_to_do_);
  more_to_do_ = state_ < State::closing && rounds_.run();
  while (advance()) more_to_do_ = true;
}

bool Service::advance() {
  const auto enter = [this](State next) {
    delay_point();
    state_ = next;
    return true;
  };
  switch (state_) {
    case State::running: {
      const Departure how = departure_.load(std::memory_order_relaxed);
      if (how == Departure::none) return false;
      rounds_.hurry();
      close_doors();
      if (how == Departure::orderly) peers_->part_from_all();
      return enter(how == Departure::orderly ? State::flushing : State::closing);
    }
    case State::flushing:
      if (!all_reach(Phase::flushed) || peers_->has_guests()) return false;
      enter(State::meeting);
      launcher_->barrier([this] { state_ = State::finishing; });
      return true;
    case State::meeting:
      // A peer may yet address a worker that is new here, and must hear that it is closing.
      static_cast<void>(all_reach(Phase::flushed));
      return false;
    case State::finishing:
      if (!all_reach(Phase::finished)) return false;
      peers_->say_goodbye();
      return enter(State::parting);
    case State::parting:
      if (!peers_->all_closed()) return false;
      enter(State::finalizing);
      launcher_->finalize([this] { state_ = State::closing; });
      return true;
    case State::closing:
      if (!close_workers()) return false;
      // No turn may follow: the doors and the launcher's look-ups have handlers that lead to the peers.
      switchboard_.reset();
      peers_.reset();
      network_.reset();
      mailbox_.collect([](Letter&) {});
      return enter(State::stopped);
    default: return false;
  }
}

bool Service::all_reach(Phase phase) {
  const auto& workers = rounds_.workers();
  close_letters_.resize(workers.size());
  bool reached = true;
  for (std::size_t i = 0; i < workers.size(); ++i) {
    for (int& sent = close_letters_[i]; sent < (phase == Phase::flushed ? 1 : 2); ++sent) {
      deliver(*workers[i], {.kind = Letter::Kind::close});
      more_to_do_ = true;
    }
    reached &= workers[i]->phase.load(std::memory_order_relaxed) >= phase;
  }
  if (!reached) retry_.start(recheck_delay, [] {});
  return reached;
}

bool Service::close_workers() {
  bool closed = true;
  for (WorkerCore* worker : rounds_.workers()) {
    if (!worker->gate.try_visit()) {
      closed = false;
      continue;
    }
    closed &= try_close(*worker);
    worker->gate.unlock(false);
  }
  if (!closed) retry_.start(recheck_delay, [] {});
  return closed;
}

}  // namespace weft::detail
