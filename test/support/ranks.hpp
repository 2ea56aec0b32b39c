#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace weft::test {

/// One process of a job that a test runs. Its calls go around Weft, and so make no progress for it.
class Rank {
 public:
  struct Board;
  Rank(Board& board, int rank, int job_size) noexcept : index{rank}, size{job_size}, board_{board} {}

  /// Returns once every rank has called it as often.
  void meet();

  /// Returns once that rank has left the last meeting, and its main thread is asleep in something else.
  void await_sleep_of(int rank) const;

  /// Kills that rank, which must be `RankOptions::killed`, and returns once it is dead.
  void kill(int rank) const;

  /// Stops all threads of that rank, as a debugger would, and returns once they stand still.
  void stop(int rank) const;
  void resume(int rank) const;

  const int index;
  const int size;

 private:
  Board& board_;
};

struct RankOptions {
  int ranks = 2;
  std::vector<std::string> environment{};  ///< Each is "NAME=value".
  std::optional<int> killed{};             ///< The rank that must end by SIGKILL. All others must exit with 0.
  std::chrono::seconds deadline{60};
};

/// Runs `body` in one forked process for each rank, and is their PMI-1 launcher. Unlike mpiexec it lets the others go
/// on when `killed` dies. The first failed expectation or exception in any rank ends the job and fails the test.
/// The calling process must have no other threads.
void run_ranks(const RankOptions& options, const std::function<void(Rank&)>& body);

/// The letter by which /proc gives a thread's state, or 'X' if it is gone.
char thread_state(pid_t process, pid_t thread);

/// Polls until `condition` holds. The deadline of the job or test ends a wait that is in vain.
void await(const std::function<bool()>& condition);

}  // namespace weft::test
