#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace weft::detail {

/// This process's place in its job, as the launcher tells it.
struct Job {
  int rank = 0;
  int size = 1;
  int local_size = 1;      ///< How many of the ranks are on this host.
  std::string name{};      ///< The same in all of them.
  pid_t launcher_pid = 0;  ///< The process that started the ranks of this host, or 0.
  bool apart = false;      ///< This rank is in another network namespace than that process.
  bool spawned = false;    ///< Another job asked for this one.
  std::uint64_t id = 0;    ///< Tells this job from others. The engine derives it from the name.
};

}  // namespace weft::detail
