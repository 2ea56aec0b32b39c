#pragma once

#include <string>
#include <vector>

namespace weft::compare {

/// How a row's job is launched. With the library, it decides the settings.
struct Mode {
  int ranks = 2;
  int threads = 0;  ///< In each rank, under MPI_THREAD_MULTIPLE; 0 for a job that does not ask for that.
  bool tcp = false;
  bool spawns = false;

  /// Whether ranks and threads outnumber the two cores that a comparison uses.
  [[nodiscard]] bool crowded() const { return ranks > 2 || ranks * threads > 2; }
};

struct Row {
  std::string name;
  std::string workload;  ///< An argument of the workloads program. If it is empty, the launch itself is timed.
  double target = 1;     ///< How many times better than the best peer Weft should be.
  Mode mode = {};
  std::string floor = {};     ///< An argument of weft-floors.
  double limit = 0;           ///< If set, the target is to stay under this figure, whatever the peers do.
  bool own_launch = false;    ///< The figure depends on all that the process has done.
  std::string baseline = {};  ///< A row whose figure for Weft this row's should be within 5% of.
};

/// Every row that has a target.
const std::vector<Row>& target_rows();

/// A row for any workload, whose target is to match the best peer.
Row custom_row(const std::string& workload, int ranks, bool tcp);

}  // namespace weft::compare
