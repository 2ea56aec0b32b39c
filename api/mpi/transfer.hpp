#pragma once

#include "api/mpi/communicator.hpp"
#include "api/mpi/datatype.hpp"
#include "api/mpi/status.hpp"

// A point-to-point call has two paths. The plain one, inline, takes a predefined type and a known peer, and only tests
// that all is well. Everything else goes out of line to the checked one, which also names what is wrong.
// The checked one is handed a copy of the arguments, so that the plain one can keep its own in registers.

namespace weft::mpi {

enum class SendMode : unsigned char { standard, synchronous, buffered };

/// What the standard calls the arguments of one direction.
struct TransferNames {
  BufferNames buffer;
  const char* tag = "tag";
};

/// The arguments of a send.
struct Outgoing {
  TypedBuffer buffer;
  int dest;
  int tag;

  /// Whether the plain path will do, where `to` is what `known_peer` makes of the destination.
  [[nodiscard, gnu::always_inline]] bool is_plain(Endpoint to) const noexcept {
    return to && tag >= 0 && buffer.is_plain();
  }
  [[gnu::always_inline]] Request post_plain(Endpoint to) const { return to.send(buffer.plain(), to_tag(tag)); }

  void check(const Communicator& on, const TransferNames& names = {}) const;

  /// Starts a send that `check` has passed.
  Request post(const Communicator& on, SendMode mode) const;
};

/// The arguments of a receive.
struct Incoming {
  TypedBuffer buffer;
  int source;
  int tag;

  /// Whether the plain path will do, where `from` is what `known_peer` makes of the source.
  [[nodiscard, gnu::always_inline]] bool is_plain(Endpoint from) const noexcept {
    return (likely(bool{from}) || source == MPI_ANY_SOURCE) && (likely(tag >= 0) || tag == MPI_ANY_TAG) &&
           buffer.is_plain();
  }
  [[gnu::always_inline]] Request post_plain(const Communicator& on, Source from) const {
    return on.group.receive(buffer.plain(), to_tag(tag), {.from = from});
  }

  void check(const Communicator& on, const TransferNames& names = {}) const;

  /// Starts a receive that `check` has passed.
  [[nodiscard]] MPI_Request post(const Communicator& on) const;
};

/// Checks whom a receive or a probe listens to.
void check_selection(const Communicator& on, int source, int tag, const char* tag_name = "tag");

}  // namespace weft::mpi
