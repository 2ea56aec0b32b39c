#include "api/tools/mpiexec/verdict.hpp"

#include <sys/wait.h>

#include "api/tools/mpiexec/signals.hpp"

namespace weft::mpiexec {

using Weight = Verdict::Weight;

std::string name_of(RankId id) { return id.job == 0 ? std::to_string(id.rank) : fmt::format("{}.{}", id.job, id.rank); }

std::optional<Verdict> judge_exit(RankId id, const std::string& program, int wait_status, Stage stage) {
  if (stage == Stage::aborted) return std::nullopt;
  const std::string who = fmt::format("rank {} ({})", name_of(id), program);
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    return Verdict{Weight::signal, status_signal_base + signal,
                   fmt::format("{} was killed by {}{}", who, describe_signal(signal),
                               WCOREDUMP(wait_status) ? " and dumped core" : "")};
  }
  const int status = WEXITSTATUS(wait_status);
  if (status == 0 && stage != Stage::initialized) return std::nullopt;
  std::string message = fmt::format("{} exited with status {}", who, status);
  if (stage == Stage::initialized) message += " without finalizing (MPI_Finalize)";
  if (status == 0) return Verdict{Weight::unfinalized, status_failure, std::move(message)};
  if (const int signal = status - status_signal_base; signal > 0 && signal <= SIGSYS) {
    message += ", which is how a shell reports " + describe_signal(signal);
  }
  return Verdict{stage == Stage::finalized ? Weight::late_exit : Weight::exit, status != 0 ? status : status_failure,
                 std::move(message)};
}

Verdict judge_abort(RankId id, int code, const std::string& message) {
  const int low_byte = code & 0xff;
  return {
      Weight::abort, low_byte == 0 && code != 0 ? status_failure : low_byte,
      fmt::format("rank {} aborted the job with code {}{}{}", name_of(id), code, message.empty() ? "" : ": ", message)};
}

Verdict judge_desertion(RankId id) {
  return {
      Weight::desertion, status_failure,
      fmt::format("rank {} left the job while other ranks wait for it in a PMI barrier (as in MPI_Init)", name_of(id))};
}

}  // namespace weft::mpiexec
