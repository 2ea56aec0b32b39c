#pragma once

#include <map>
#include <string>

#include "api/tools/mpiexec/pmi_server.hpp"

namespace weft::mpiexec {

/// Looks after the spawned jobs of parents that have asked for it with the info key `weft_watch`, as Weft's library
/// does. Until such a job has passed its first barrier, which is in MPI_Init, a rank's end fails the spawn and not the
/// whole run. The parent is told once: of that failure, or else of the job's end, as it might be waiting still.
class SpawnWatch {
 public:
  explicit SpawnWatch(PmiServer& pmi) : pmi_{pmi} {}

  void add(std::uint32_t job, int size, RankId parent, std::string tag) {
    jobs_.emplace(job, Watched{parent, std::move(tag), size});
  }

  void note_barrier(std::uint32_t job) {
    if (const auto found = jobs_.find(job); found != jobs_.end()) found->second.has_met = !found->second.has_failed;
  }

  /// Whether what becomes of the job's ranks concerns only its parent.
  [[nodiscard]] bool shields(std::uint32_t job) const { return jobs_.contains(job) && !jobs_.at(job).has_met; }

  /// For a job that it shields. Returns false if that had failed already.
  bool fail(std::uint32_t job, const std::string& why) {
    Watched& watched = jobs_.at(job);
    if (std::exchange(watched.has_failed, true)) return false;
    pmi_.report_spawn(watched.parent, watched.tag, why);
    return true;
  }

  void note_exit(std::uint32_t job) {
    const auto found = jobs_.find(job);
    if (found == jobs_.end() || --found->second.running > 0) return;
    fail(job, "the spawned processes have ended without joining their parents");
    jobs_.erase(found);
  }

 private:
  struct Watched {
    RankId parent;
    std::string tag;
    int running;
    bool has_met = false;
    bool has_failed = false;
  };

  PmiServer& pmi_;
  std::map<std::uint32_t, Watched> jobs_;
};

}  // namespace weft::mpiexec
