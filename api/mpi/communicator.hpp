#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>
#include <weft/group.hpp>

#include "api/mpi/handle_table.hpp"

namespace weft {
class Context;
}

namespace weft::mpi {

/// The rest of an intercommunicator.
struct Inter {
  Group local;      ///< This side.
  Group both;       ///< Both sides in one group.
  int local_first;  ///< Where each side starts in `both`.
  int remote_first;
  int remote_size;
};

/// A copy keeps all that an operation needs after MPI_Comm_free.
struct Communicator {
  /// For messages. That of an intercommunicator has the remote side's size and peers, and this process's local rank.
  Group group;
  std::shared_ptr<ErrorSink> sink;       ///< Also the group's attachment, which is how a failed request finds it.
  std::shared_ptr<const Inter> inter{};  ///< Null for an intracommunicator.

  [[nodiscard]] bool has_rank(int rank) const noexcept {
    return static_cast<unsigned>(rank) < static_cast<unsigned>(group.size());
  }
  [[nodiscard]] const Group& local() const noexcept { return inter ? inter->local : group; }
  [[nodiscard]] const Group& everybody() const noexcept { return inter ? inter->both : group; }
};

struct Keyval;
struct Grid;

struct Attribute {
  int key;
  std::shared_ptr<const Keyval> keyval;
  void* value;
  bool leaving = false;  ///< Its delete callback is running.
};

/// What a handle names: a communicator, and what a program has noted on it.
struct CommunicatorObject : Communicator {
  explicit CommunicatorObject(Communicator made) noexcept : Communicator{std::move(made)} {}

  std::shared_ptr<const Grid> grid;  ///< Its Cartesian topology, if it has one. Constant once the handle is out.

  std::mutex mutex;                   ///< Guards the rest. No callback runs under it.
  std::vector<Attribute> attributes;  ///< In the order of their setting.
  std::string name;
  std::uint8_t assertions = 0;  ///< A bit for each of the `mpi_assert_` hints.
};

/// Empty unless the library is running, so that a look-up checks that too.
inline constinit HandleTable<MPI_Comm, CommunicatorObject> communicators;

[[noreturn, gnu::cold]] void reject_communicator(MPI_Comm comm, const char* name = "comm");

inline CommunicatorObject& communicator_object(MPI_Comm comm, const char* name = "comm") {
  CommunicatorObject* found = communicators.find(comm);
  if (!found) reject_communicator(comm, name);
  return *found;
}

inline const Communicator& communicator(MPI_Comm comm) { return communicator_object(comm); }

/// Where the errors of a call on `comm` go, which may be null or invalid. Null unless the library is running.
std::shared_ptr<ErrorSink> sink_for(MPI_Comm comm);

/// Makes MPI_COMM_WORLD and MPI_COMM_SELF.
void open_communicators(const Context& context);
void close_communicators();

/// Runs the copy callbacks of `from` for its duplicate. Throws if one fails.
void copy_attributes(MPI_Comm from, MPI_Comm to);

/// Runs the delete callbacks, the newest first. Throws if one fails, and leaves that attribute and the older ones.
void delete_attributes(MPI_Comm comm);

}  // namespace weft::mpi
