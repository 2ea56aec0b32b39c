#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>

#include "api/tools/mpiexec/binding.hpp"
#include "api/tools/mpiexec/fd.hpp"
#include "api/tools/mpiexec/program.hpp"

namespace weft::mpiexec {

/// What sets one rank's process apart from the others of its program.
struct RankSetup {
  int rank;
  int size;
  bool spawned;
  int pmi_fd;
  int output_fd;
  int error_fd;
  Cpus cpus;  ///< Empty to inherit.
};

/// Starts ranks' processes. Make it before opening other descriptors: it reserves a low number for PMI_FD, and raises
/// the launcher's limit on them.
class Starter {
 public:
  explicit Starter(const sigset_t& inherited_mask);

  /// Throws LaunchError if that many ranks cannot fit the descriptor limit.
  void check_room(long long ranks, int descriptors_each) const;

  /// Returns once the program is running; throws LaunchError if it could not be.
  pid_t start(const Executable& executable, const RankSetup& setup);

 private:
  sigset_t inherited_mask_;
  rlimit inherited_limit_{};
  Fd null_;  ///< /dev/null, under the number that each rank's PMI socket takes over.
};

}  // namespace weft::mpiexec
