#pragma once

#include <string_view>

namespace weft {
class Context;
}

namespace weft::mpi {

/// Throws outside the time from MPI_Init to MPI_Finalize.
void require_running();

/// Throws likewise.
const Context& context();

/// Whether the program asked for MPI_THREAD_MULTIPLE. Only for a running library.
bool is_multithreaded() noexcept;

/// Ends the job, or this process if it is in none.
[[noreturn]] void abort_job(int status, std::string_view message) noexcept;

}  // namespace weft::mpi
