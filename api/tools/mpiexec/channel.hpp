#pragma once

#include <fcntl.h>

#include <array>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/fd.hpp"

namespace weft::mpiexec {

struct Channel {
  Fd read_end;
  Fd write_end;
};

inline Channel open_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

}  // namespace weft::mpiexec
