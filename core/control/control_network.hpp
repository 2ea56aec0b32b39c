#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/job.hpp"
#include "core/base/reactor.hpp"
#include "core/transport/transport.hpp"

// How processes reach each other before any channel exists. The engine is given one from outside, and uses it only on
// the service thread.

namespace weft::detail {

/// No control message is longer, or carries more descriptors.
inline constexpr std::size_t control_message_bytes = 4096;
inline constexpr std::size_t control_message_descriptors = 8;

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

class ControlNetwork {
 public:
  using Acceptor = std::function<void(std::unique_ptr<ControlLink> link)>;

  virtual ~ControlNetwork() = default;

  /// Starts to listen, and returns what others need to dial this process: printable, with no space or '='.
  [[nodiscard]] virtual std::string listen(Reactor& reactor, const Job& job, std::uint64_t own_id, Acceptor accept) = 0;

  /// A link to the process of that id. A failure is reported to `on_closed`, in a later turn.
  [[nodiscard]] virtual std::unique_ptr<ControlLink> dial(std::uint64_t id, std::string_view address) = 0;
};

}  // namespace weft::detail
