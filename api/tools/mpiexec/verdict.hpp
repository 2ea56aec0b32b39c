#pragma once

#include <optional>
#include <string>

#include "api/tools/mpiexec/pmi_server.hpp"

namespace weft::mpiexec {

/// Why a job ended. One death sets off others, and the launcher hears of them in any order, so it keeps the one that
/// is most likely the cause.
struct Verdict {
  /// Ascending.
  enum class Weight {
    unfinalized,  ///< Status 0 with no finalize. It fails the job only if other ranks go on for long without it.
    desertion,    ///< The rank's exit status, if it comes, says more.
    late_exit,    ///< A non-zero status after finalizing, which harms no other rank.
    abort,        ///< Often only a report of another rank's death.
    exit,
    signal,
    launcher,  ///< The user, the time limit or the launcher itself ended the job.
  };

  Weight weight;
  int status;
  std::string message;
};

/// "3", or "2.0" for rank 0 of the second spawn.
std::string name_of(RankId id);

/// Empty if the rank ended well, or has already given its own reason.
std::optional<Verdict> judge_exit(RankId id, const std::string& program, int wait_status, Stage stage);

Verdict judge_abort(RankId id, int code, const std::string& message);
Verdict judge_desertion(RankId id);

}  // namespace weft::mpiexec
