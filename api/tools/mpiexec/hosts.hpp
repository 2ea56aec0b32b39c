#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::mpiexec {

struct Host {
  std::string name;
  int slots = 1;
};

/// `a,b:4`.
std::vector<Host> parse_host_list(std::string_view list);

/// Rows of `name:4` (MPICH) or `name slots=4` (Open MPI). Errors name the file and the row.
std::vector<Host> read_host_file(const std::string& path);

/// Decided without name lookup, which may be slow or broken.
bool is_this_host(std::string_view name);

}  // namespace weft::mpiexec
