#pragma once

#include <mpi.h>

#include <memory>
#include <weft/group.hpp>

#include "api/mpi/handle_table.hpp"

namespace weft {
class Context;
}

namespace weft::mpi {

/// A copy keeps all that an operation needs after MPI_Comm_free.
struct Communicator {
  Group group;
  std::shared_ptr<ErrorSink> sink;  ///< Also the group's attachment, which is how a failed request finds it.

  [[nodiscard]] bool has_rank(int rank) const noexcept {
    return static_cast<unsigned>(rank) < static_cast<unsigned>(group.size());
  }
};

/// Empty unless the library is running, so that a look-up checks that too.
inline constinit HandleTable<MPI_Comm, Communicator> communicators;

[[noreturn, gnu::cold]] void reject_communicator(MPI_Comm comm);

inline const Communicator& communicator(MPI_Comm comm) {
  const Communicator* found = communicators.find(comm);
  if (!found) reject_communicator(comm);
  return *found;
}

/// Where the errors of a call on `comm` go, which may be null or invalid. Null unless the library is running.
std::shared_ptr<ErrorSink> sink_for(MPI_Comm comm);

/// Makes MPI_COMM_WORLD and MPI_COMM_SELF.
void open_communicators(const Context& context);
void close_communicators();

}  // namespace weft::mpi
