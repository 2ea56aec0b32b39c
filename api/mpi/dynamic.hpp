#pragma once

#include <mpi.h>

#include <atomic>

namespace weft::mpi {

/// What MPI_Comm_get_parent gives. It publishes nothing: the table of communicators does.
inline std::atomic<MPI_Comm> parent_communicator{MPI_COMM_NULL};

/// The last step of MPI_Init. It does nothing unless the job was spawned.
void meet_parents();

void close_ports();

}  // namespace weft::mpi
