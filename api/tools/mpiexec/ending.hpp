#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <vector>

#include "api/tools/mpiexec/clock.hpp"
#include "api/tools/mpiexec/verdict.hpp"

namespace weft::mpiexec {

/// Takes a job from running to gone: decides the cause, asks its processes to end, and kills those that stay.
class Ending {
 public:
  /// `ranks` lists the ranks' processes that have not been waited for.
  explicit Ending(std::function<std::vector<pid_t>()> ranks) : ranks_{std::move(ranks)} {}

  /// Weighs a failure, and schedules the job's end if it calls for that.
  void blame(Verdict verdict, Time now);

  /// Ends the job at the user's wish. `signal` goes to every process; zero if they have it already.
  void interrupt(Verdict verdict, int signal, Time now);

  /// The ranks have all gone, but processes that they started have not.
  void ranks_have_ended(Time now);

  void kill_at_once(Time now);

  /// Does what is due, and returns when to call again.
  Time advance(Time now);

  /// Sends a signal to the ranks and everything that they started.
  void signal_everyone(int signal) const;

  [[nodiscard]] bool has_begun() const { return phase_ != Phase::running; }
  [[nodiscard]] bool has_given_up() const { return phase_ == Phase::given_up; }
  [[nodiscard]] const std::optional<Verdict>& verdict() const { return verdict_; }

 private:
  enum class Phase { running, listening, asking, killing, given_up };

  void enter(Phase phase, Time now, Clock::duration length);
  void ask_to_end(int signal, Time now, Clock::duration grace);

  std::function<std::vector<pid_t>()> ranks_;
  std::optional<Verdict> verdict_;
  Phase phase_ = Phase::running;
  Time phase_start_{};
  Time due_ = never;
};

}  // namespace weft::mpiexec
