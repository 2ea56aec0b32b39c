#include <boost/algorithm/string/erase.hpp>
#include <weft/connection.hpp>
#include <weft/worker.hpp>

#include "core/engine/asking.hpp"
#include "core/group/group_access.hpp"
#include "core/group/group_state.hpp"
#include "core/group/handles.hpp"
#include "core/os/resolve.hpp"
#include "core/worker/parting.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace detail {
namespace {

/// The slot of a future whose value comes from attempts.
struct ConnectionSlot final : Slot<Connection> {
  using Attempt = std::function<std::optional<Connection>(const std::shared_ptr<Attempts::Bell>&)>;

  static Future<Connection> start(WorkerCore& worker, Attempt attempt) {
    auto slot = std::make_unique<ConnectionSlot>();
    slot->attempt = [&self = *slot, attempt = std::move(attempt)](const std::shared_ptr<Attempts::Bell>& bell) {
      try {
        self.connection = attempt(bell);
      } catch (const std::system_error& error) {
        self.failure = std::make_unique<Failure>();
        self.failure->code = error.code();
        self.failure->message = boost::erase_last_copy(std::string{error.what()}, ": " + error.code().message());
      }
      return self.connection || self.failure;
    };
    const Hold hold{worker};
    if (!worker.running()) fail(Errc::closed, "cannot accept or connect");
    Request request{to_handle(&Composite::launch<Attempts>(worker, *worker.replies, worker, slot->attempt))};
    return {std::move(request), std::move(slot)};
  }

  Connection take(const Envelope&) override { return *std::move(connection); }

  Attempts::Attempt attempt;
  std::optional<Connection> connection;
};

/// The outcome of a call, on its way from the service thread. A guest that nobody takes is disconnected.
class Dialling {
 public:
  explicit Dialling(Service& service) noexcept : service_{service} {}
  Dialling(const Dialling&) = delete;
  ~Dialling() {
    if (!outcome_ || !*outcome_) return;
    Guest& guest = ***outcome_;
    guest.closing = guest.dropped = true;
    service_.run([&service = service_, key = guest.key] { service.peers().forget(key); });
  }

  static std::shared_ptr<Dialling> start(const GroupState& group, std::string_view address,
                                         const ConnectOptions& options) {
    Service& service = group.engine->service();
    auto dialling = std::make_shared<Dialling>(service);
    CallOrder order{.written = std::string{address},
                    .addresses = make_numeric(address),
                    .secret = std::string{options.secret},
                    .worker = group.worker.index,
                    .timeout = options.timeout,
                    .on_end = [dialling](Outcome outcome) { dialling->end(std::move(outcome)); }};
    hand_to(*group.engine, [order = std::move(order), &service]() mutable { service.calls().start(std::move(order)); });
    return dialling;
  }

  /// Without a bell it waits. With one it returns null if the call goes on, and rings later.
  std::shared_ptr<Guest> take(const std::shared_ptr<Attempts::Bell>& bell) {
    std::unique_lock lock{mutex_};
    bell_ = bell;
    ended_.wait(lock, [&] { return bell || outcome_; });
    return outcome_ ? std::exchange(outcome_, std::nullopt)->value() : nullptr;
  }

 private:
  using Outcome = Result<std::shared_ptr<Guest>>;

  void end(Outcome outcome) {
    const std::lock_guard lock{mutex_};
    outcome_ = std::move(outcome);
    ended_.notify_all();
    if (const auto bell = bell_.lock()) bell->ring();
  }

  Service& service_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::optional<Outcome> outcome_;
  std::weak_ptr<Attempts::Bell> bell_;
};

}  // namespace

struct ConnectionState {
  ConnectionState(std::shared_ptr<Engine> owner, WorkerCore& carrier, std::shared_ptr<Guest> peer,
                  std::shared_ptr<Lobby> origin) noexcept
      : engine{std::move(owner)}, worker{carrier}, guest{std::move(peer)}, lobby{std::move(origin)} {}
  ConnectionState(const ConnectionState&) = delete;

  ~ConnectionState() {
    guest->dropped.store(true, std::memory_order_relaxed);
    close(&Peers::forget);
  }

  /// The connection's own worker knows at once, and the others hear from the service thread.
  void close(void (Peers::*step)(PeerKey)) const noexcept {
    if (engine->forked()) return;
    if (!guest->closing.exchange(true, std::memory_order_relaxed)) {
      const Hold hold{worker};
      if (worker.running()) part_from(worker, guest->key, nullptr);
    }
    if (lobby) {
      const std::lock_guard lock{lobby->mutex};
      lobby->departed.erase(guest->key);
    }
    Service& service = engine->service();
    service.run([&service, step, key = guest->key] { (service.peers().*step)(key); });
  }

  [[nodiscard]] Route* route() const {
    const Hold hold{worker};
    return &route_to_guest(worker, guest->key, std::nullopt);
  }

  const std::shared_ptr<Engine> engine;
  WorkerCore& worker;
  const std::shared_ptr<Guest> guest;
  const std::shared_ptr<Lobby> lobby;  ///< Null in a client.
};

struct ListenerState {
  ListenerState(std::shared_ptr<Engine> owner, WorkerCore& listening, std::shared_ptr<Lobby> opened) noexcept
      : engine{std::move(owner)}, worker{listening}, lobby{std::move(opened)} {}
  ListenerState(const ListenerState&) = delete;
  ~ListenerState() { close(); }

  void close() const noexcept {
    try {
      ask(*engine, [this](Service& service) { return service.reception().close(*lobby), Nothing{}; });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the shutdown closes it
    }
  }

  /// Returns false if the deadline passes first.
  [[nodiscard]] bool await_client(Time deadline) const {
    if (engine->forked()) fail(Errc::closed, "cannot accept");
    std::unique_lock lock{lobby->mutex};
    while (!lobby->closed && lobby->waiting == 0) {
      if (std::chrono::steady_clock::now() >= deadline) return false;
      lobby->changed.wait_until(lock, deadline);
    }
    if (lobby->closed) fail(Errc::closed, "the listener is closed");
    return true;
  }

  const std::shared_ptr<Engine> engine;
  WorkerCore& worker;
  const std::shared_ptr<Lobby> lobby;
};

}  // namespace detail

using namespace detail;

Connection::Connection(std::shared_ptr<ConnectionState> state) : Endpoint{state->route()}, state_{std::move(state)} {}

void Connection::close() const noexcept { state_->close(&Peers::part); }

std::optional<Failure> Connection::ending() const {
  const Guest& guest = *state_->guest;
  if (!guest.ended.load(std::memory_order_acquire)) return std::nullopt;
  return Failure{.code = guest.error, .message = guest.reason, .envelope = {}, .attachment = {}};
}

const std::string& Listener::address() const noexcept { return state_->lobby->address; }

Connection Listener::accept(AcceptOptions options) const { return *accept_for(Duration::max(), options); }

std::optional<Connection> Listener::accept_for(std::chrono::nanoseconds timeout, AcceptOptions options) const {
  const GroupState* chosen = options.worker ? &GroupAccess::state(*options.worker) : nullptr;
  if (chosen && chosen->engine != state_->engine) fail(Errc::invalid_argument, "the worker is of another context");
  WorkerCore& worker = chosen ? chosen->worker : state_->worker;
  const Time deadline = deadline_after(std::chrono::steady_clock::now(), timeout);
  // Another thread may get there first, or the client may hang up.
  while (state_->await_client(deadline)) {
    auto guest =
        ask(*state_->engine, [&](Service& service) { return service.reception().admit(*state_->lobby, worker.index); });
    if (guest)
      return Connection{std::make_shared<ConnectionState>(state_->engine, worker, std::move(guest), state_->lobby)};
  }
  return std::nullopt;
}

Future<Connection> Listener::next_client(AcceptOptions options) const {
  const auto chosen = options.worker ? std::optional{*options.worker} : std::nullopt;
  return ConnectionSlot::start(state_->worker, [self = *this, chosen](const std::shared_ptr<Attempts::Bell>& bell) {
    Lobby& lobby = *self.state_->lobby;
    if (const std::lock_guard lock{lobby.mutex}; true) {
      std::erase_if(lobby.bells, [](const auto& waiter) { return waiter.expired(); });
      lobby.bells.push_back(bell);
    }
    return self.try_accept({.worker = chosen ? &*chosen : nullptr});
  });
}

std::vector<int> Listener::departed() const {
  Lobby& lobby = *state_->lobby;
  std::unique_lock lock{lobby.mutex};
  const auto candidates = lobby.departed;
  lock.unlock();
  std::vector<int> ids;
  for (const auto& [key, index] : candidates) {
    WorkerCore& worker = state_->engine->workers().get(index);
    if (const Hold hold{worker}; !has_seen_off(worker, key)) continue;
    const std::lock_guard again{lobby.mutex};
    if (lobby.departed.erase(key) != 0) ids.push_back(static_cast<int>(key));
  }
  return ids;
}

void Listener::close() const noexcept { state_->close(); }

Listener Worker::listen(std::string_view address, const ListenOptions& options) const {
  const GroupState& group = GroupAccess::state(*this);
  const std::string addresses = make_numeric(address);
  auto lobby =
      ask(*group.engine, [&](Service& service) { return service.reception().open(addresses, options.secret); });
  return Listener{std::make_shared<ListenerState>(group.engine, group.worker, std::move(lobby))};
}

Connection Worker::connect(std::string_view address, const ConnectOptions& options) const {
  const GroupState& group = GroupAccess::state(*this);
  auto guest = Dialling::start(group, address, options)->take(nullptr);
  return Connection{std::make_shared<ConnectionState>(group.engine, group.worker, std::move(guest), nullptr)};
}

Future<Connection> Worker::dial(std::string_view address, const ConnectOptions& options) const {
  const GroupState& group = GroupAccess::state(*this);
  // A pair, so that the engine surely outlives the other.
  const std::pair kept{group.engine, Dialling::start(group, address, options)};
  return ConnectionSlot::start(
      group.worker, [kept, &worker = group.worker](const auto& bell) -> std::optional<Connection> {
        auto guest = kept.second->take(bell);
        if (!guest) return std::nullopt;
        return Connection{std::make_shared<ConnectionState>(kept.first, worker, std::move(guest), nullptr)};
      });
}

}  // namespace weft
