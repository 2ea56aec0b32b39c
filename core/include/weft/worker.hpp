#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>
#include <weft/connection.hpp>
#include <weft/context.hpp>
#include <weft/counter.hpp>
#include <weft/export.hpp>
#include <weft/group.hpp>

namespace weft {

/// Worker indices run from 0 to `max_workers - 1`. The MPI library uses the last eight.
inline constexpr int max_workers = 1024;

struct WorkerOptions {
  /// The worker's index, by which peers address it. The default is the lowest that no Worker of this process has, so
  /// threads that make workers at the same time should each name one.
  std::optional<int> index;
};

/// Owns all that its messages touch, so threads on different workers never meet. Any thread may use any worker; one
/// that has a worker to itself pays for no lock. As a Group it is the workers that have its index, one in each process
/// of the job. Messages that arrive for an index before its Worker exists, or between two of them, are kept.
class WEFT_API Worker : public Group {
 public:
  explicit Worker(const Context& context, WorkerOptions options = {});

  using Group::peer;

  /// Any worker of any process of the job, this process included, or of the peer whose `Connection::id` is `rank`.
  [[nodiscard]] Endpoint peer(int rank, int worker) const;

  /// The sender of a message that this worker received. Throws `Errc::peer_closed` if its Connection is no more.
  [[nodiscard]] Endpoint peer(const Envelope& envelope) const { return peer(envelope.source, envelope.worker); }

  /// The far end of a connection, for this worker, which need not be the connection's own.
  [[nodiscard]] Endpoint peer(const Connection& connection) const { return peer(connection.id()); }

  /// Lets clients connect at "host:port" or "[IPv6]:port". Port 0 takes a free one.
  [[nodiscard]] Listener listen(std::string_view address, const ListenOptions& options = {}) const;

  /// Connects to a listener, at any one of several addresses if there are commas, and waits to be accepted.
  [[nodiscard]] Connection connect(std::string_view address, const ConnectOptions& options = {}) const;

  /// A new group with this process as its only member.
  [[nodiscard]] Group self() const;

  /// What the transports that this worker has used have done for it so far.
  [[nodiscard]] std::vector<Counter> counters() const;
};

}  // namespace weft
