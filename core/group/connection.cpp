#include <future>
#include <weft/connection.hpp>
#include <weft/worker.hpp>

#include "core/group/group_access.hpp"
#include "core/group/group_state.hpp"
#include "core/os/resolve.hpp"
#include "core/worker/parting.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace detail {
namespace {

void hand_to(Engine& engine, Errands::Errand errand) {
  if (engine.forked() || !engine.service().run(std::move(errand)))
    fail(Errc::closed, "cannot listen, accept or connect");
}

/// Has the service thread make a call, and waits for what it returns or throws.
template <class Call>
auto ask(Engine& engine, Call call) {
  const auto task = std::make_shared<std::packaged_task<decltype(call(engine.service()))(Service&)>>(std::move(call));
  auto result = task->get_future();
  hand_to(engine, [task, &service = engine.service()] { (*task)(service); });
  return result.get();
}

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
      ask(*engine, [this](Service& service) { service.reception().close(*lobby); });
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
  const Time now = std::chrono::steady_clock::now();
  const Time deadline = timeout < never - now ? now + std::max(timeout, Duration{0}) : never;
  // Another thread may get there first, or the client may hang up.
  while (state_->await_client(deadline)) {
    auto guest =
        ask(*state_->engine, [&](Service& service) { return service.reception().admit(*state_->lobby, worker.index); });
    if (guest)
      return Connection{std::make_shared<ConnectionState>(state_->engine, worker, std::move(guest), state_->lobby)};
  }
  return std::nullopt;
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
  const auto order = std::make_shared<CallOrder>();
  order->addresses = make_numeric(address);
  order->written = address;
  order->secret = options.secret;
  order->worker = group.worker.index;
  order->timeout = options.timeout;
  auto result = order->result.get_future();
  hand_to(*group.engine, [order, &service = group.engine->service()] { service.calls().start(std::move(*order)); });
  return Connection{std::make_shared<ConnectionState>(group.engine, group.worker, result.get(), nullptr)};
}

}  // namespace weft
