#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include <weft/endpoint.hpp>
#include <weft/export.hpp>
#include <weft/request.hpp>

namespace weft {

class Worker;

namespace detail {
struct ConnectionState;
struct ListenerState;
}  // namespace detail

struct ListenOptions {
  std::string secret{};  ///< What clients must know. It may be empty only on loopback.
};

struct ConnectOptions {
  /// The call copies it. It is a view because g++ 12 destroys the members of an aggregate twice within a `co_await`.
  std::string_view secret{};
  std::chrono::nanoseconds timeout = std::chrono::seconds{60};  ///< For reaching the server and being accepted.
};

struct AcceptOptions {
  const Worker* worker = nullptr;  ///< The worker that the client will talk to. The default is the one that listens.
};

/// The tie between a client and a server, and the endpoint of the worker at its far end. It is a shared handle. The
/// last copy closes the connection and frees all that belongs to it, and no endpoint of its peer may be used after
/// that.
class WEFT_API Connection : public Endpoint {
 public:
  /// Stands for the peer wherever a Worker takes or gives a rank, as in `Envelope::source`. No rank is so high.
  [[nodiscard]] int id() const noexcept { return rank(); }

  /// Disconnects, without waiting. Sends that were posted still finish. Receives that name the peer and later sends
  /// fail with `Errc::peer_closed`, and messages from it that were not received are dropped.
  void close() const noexcept;

  /// Why the connection has ended, or nothing while it lasts. The peer's last messages may still wait to be received.
  [[nodiscard]] std::optional<Failure> ending() const;

 private:
  friend class Listener;
  friend class Worker;
  explicit Connection(std::shared_ptr<detail::ConnectionState> state);

  std::shared_ptr<detail::ConnectionState> state_;
};

/// Where clients connect. It is a shared handle, and the last copy closes it. Its connections outlive it.
class WEFT_API Listener {
 public:
  /// What a client passes to `connect`: numeric, with the port. For a wildcard, the host's addresses with commas.
  [[nodiscard]] const std::string& address() const noexcept;

  /// Waits for a client. Throws `Errc::closed` once the listener is closed.
  [[nodiscard]] Connection accept(AcceptOptions options = {}) const;
  [[nodiscard]] std::optional<Connection> accept_for(std::chrono::nanoseconds timeout,
                                                     AcceptOptions options = {}) const;
  [[nodiscard]] std::optional<Connection> try_accept(AcceptOptions options = {}) const {
    return accept_for({}, options);
  }

  /// `accept` as a future of the listener's worker, for callbacks, coroutines and event loops.
  Future<Connection> next_client(AcceptOptions options = {}) const;

  /// The ids of accepted connections whose clients have disconnected or died, each once, and only when the worker that
  /// it was accepted for has no message of that client left. A server then drops them.
  [[nodiscard]] std::vector<int> departed() const;

  /// Gives up the port, hangs up on clients that wait, and ends every `accept`.
  void close() const noexcept;

 private:
  friend class Worker;
  explicit Listener(std::shared_ptr<detail::ListenerState> state) noexcept : state_{std::move(state)} {}

  std::shared_ptr<detail::ListenerState> state_;
};

}  // namespace weft
