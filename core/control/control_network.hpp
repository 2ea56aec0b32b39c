#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/job.hpp"
#include "core/base/reactor.hpp"
#include "core/base/wire.hpp"
#include "core/transport/transport.hpp"

// How processes reach each other before any channel exists. The engine is given one from outside, and uses it only on
// the service thread.

namespace weft::detail {

/// No control message is longer, or carries more descriptors.
inline constexpr std::size_t control_message_bytes = 4096;
inline constexpr std::size_t control_message_descriptors = 8;

/// Continues a sentence that starts with a peer's name.
[[nodiscard]] inline std::string version_mismatch(std::uint32_t theirs) {
  return fmt::format("speaks version {} of the wire protocol, and this process version {}", theirs, wire_version);
}

/// An ordered stream of messages to a process that has proved it may take part. No call blocks, or runs a handler.
class ControlLink {
 public:
  virtual ~ControlLink() = default;

  /// Queues a message, also while the link is being made. Descriptors cross only to the same host.
  virtual void send(Greeting message) = 0;

  /// Closes once the peer is sure to get everything that was sent, and then calls `on_closed`.
  virtual void finish() = 0;

  /// Closes now. No handler is called again, so that one may hand the link to `Reactor::dispose`.
  virtual void close() noexcept = 0;

  /// Valid once a message has arrived.
  [[nodiscard]] virtual PeerFacts facts() const = 0;

  std::function<void(Greeting message)> on_message;
  /// The link could not be made, or has ended. All that had arrived has been handed over.
  std::function<void(std::string why)> on_closed;
};

/// Where processes from outside the job call. Destroying it stops that, and leaves the links that it has handed on.
class Door {
 public:
  virtual ~Door() = default;

  /// What to `call`.
  [[nodiscard]] virtual std::string address() const = 0;
};

class ControlNetwork {
 public:
  using Acceptor = std::function<void(std::unique_ptr<ControlLink> link)>;

  virtual ~ControlNetwork() = default;

  /// Starts to listen, and returns what others need to dial this process: printable, with no space or '='.
  [[nodiscard]] virtual std::string listen(Reactor& reactor, const Job& job, std::uint64_t own_id, Acceptor accept) = 0;

  /// A link to the process of that id, with an empty address only on this host. A failure is reported to `on_closed`,
  /// in a later turn.
  [[nodiscard]] virtual std::unique_ptr<ControlLink> dial(std::uint64_t id, std::string_view address) = 0;

  /// From now on listens for other hosts too, and returns an address as `listen` does. Throws if it cannot.
  [[nodiscard]] virtual std::string widen() { return {}; }

  // For clients and servers, which not every network serves. Addresses are numeric, with commas between them.

  /// Accepts links from callers that have the secret. Throws if it cannot, or may not.
  [[nodiscard]] virtual std::unique_ptr<Door> open_door(std::string_view /*addresses*/, std::string_view /*secret*/,
                                                        const Acceptor& /*accept*/) {
    decline();
  }

  /// A link to a door. A failure is reported as by `dial`.
  [[nodiscard]] virtual std::unique_ptr<ControlLink> call(std::string_view /*addresses*/, std::string_view /*secret*/) {
    decline();
  }

 private:
  [[noreturn]] static void decline() { fail(Errc::unreachable, "this network links only the ranks of a job"); }
};

}  // namespace weft::detail
