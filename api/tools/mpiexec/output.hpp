#pragma once

#include <poll.h>

#include <array>
#include <map>

#include "api/tools/mpiexec/line_merger.hpp"
#include "api/tools/mpiexec/poller.hpp"

namespace weft::mpiexec {

/// Carries the ranks' output to one of the launcher's own descriptors. A slow reader slows the ranks that write, and
/// never the launcher.
class Output {
 public:
  Output(int target, bool tagged);

  /// A new descriptor for a rank to write to. `alone` says that no other rank is being started.
  Fd open(const std::string& rank_name, bool alone);

  /// What to poll for.
  [[nodiscard]] std::array<pollfd, 2> interests();

  /// Moves what can be moved without waiting, and returns when to call again even if nothing is ready.
  Time pump(Time now, bool ranks_have_written);

  /// Takes what is left from the ranks, which have all ended.
  void finish(Time now);

  void say(std::string_view message);

  [[nodiscard]] bool is_flushed() { return merger_.merged().empty(); }

  /// The errno value with which writing failed, or zero.
  [[nodiscard]] int error() const { return error_; }

 private:
  bool read_from(LineMerger::Key key, Time now);
  void close(LineMerger::Key key, Time now);
  void write_out();
  [[nodiscard]] bool is_congested();

  int target_;
  bool tagged_;
  bool is_terminal_;
  bool is_file_;
  LineMerger merger_;
  Poller poller_;
  std::map<LineMerger::Key, Fd> sources_;
  LineMerger::Key next_key_ = 0;
  int error_ = 0;
};

/// Whether two descriptors lead to one place, as after `2>&1`.
bool same_destination(int first, int second);

}  // namespace weft::mpiexec
