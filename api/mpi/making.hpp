#pragma once

#include <functional>
#include <optional>
#include <span>
#include <weft/grouping.hpp>

#include "api/mpi/communicator.hpp"

// For the functions that make communicators.

namespace weft::mpi {

const CommunicatorObject& intracommunicator(MPI_Comm comm, const char* name = "comm");
const CommunicatorObject& intercommunicator(MPI_Comm comm, const char* name = "comm");

/// Threads that each have a communicator should not meet, so a threaded program's take the workers in turn.
GroupOptions placement();

/// A new handle, with the error handler of `parent`.
MPI_Comm add_communicator(Group group, const Communicator& parent);
MPI_Comm add_communicator(Bridge bridge, const Communicator& parent);

/// Splits either kind. Gives MPI_COMM_NULL to a process that is left out.
MPI_Comm split_communicator(const Communicator& parent, std::optional<int> color, int key);

/// Throws for a predefined one, or if a delete callback fails. `last_words` runs after the callbacks.
void free_communicator(MPI_Comm* comm, void (*last_words)(const Communicator&) = nullptr);

/// Throws `error_class` unless `rank`, an argument of that name, is a rank of the group.
void check_member(const Group& group, int rank, const char* name, int error_class = MPI_ERR_RANK);

/// Collective. Only the root runs `check`, on arguments that only it gives, and all throw what that throws.
void check_at_root(const Group& group, int root, const std::function<void()>& check);

/// The members of an MPI group, as ranks of `group`. Throws if one is not in that.
std::vector<int> ranks_within(const Group& group, MPI_Group members);

/// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_members(const Group& one, const Group& other);

}  // namespace weft::mpi
