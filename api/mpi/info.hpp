#pragma once

#include <mpi.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::mpi {

struct InfoEntry {
  std::string key;
  std::string value;
};

MPI_Info make_info(std::vector<InfoEntry> entries);

/// Throws unless `info` is an info object or MPI_INFO_NULL.
void check_hints(MPI_Info info);

/// The value of a key in an info object or MPI_INFO_NULL, without blanks around it.
std::optional<std::string> hint(MPI_Info info, std::string_view key);

/// Adds to MPI_INFO_ENV what only MPI_Init knows.
void describe_job(int size, const char* thread_level);

}  // namespace weft::mpi
