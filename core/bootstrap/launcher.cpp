#include "core/bootstrap/launcher.hpp"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <boost/algorithm/string/case_conv.hpp>
#include <thread>

#include "core/base/spelling.hpp"
#include "core/bootstrap/no_launcher.hpp"
#include "core/bootstrap/pmi_client.hpp"
#include "core/bootstrap/pmix_client.hpp"
#include "core/bootstrap/variables.hpp"

namespace weft::detail {
namespace {

/// Throws if a launcher started this process as one of several. A batch script has none of these variables: Slurm gives
/// it SLURM_NTASKS, which only says what was allocated.
void check_meant_to_be_alone() {
  for (const char* name : {"SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE"}) {
    const int size = parse_count(variable(name)).value_or(1);
    if (size <= 1) continue;
    fail(Errc::launcher,
         fmt::format("this process is one of {0} ({1}={0}), but its launcher offers neither PMI nor PMIx to join them: "
                     "{2}set WEFT_LAUNCHER=none to run each alone",
                     size, name, *name == 'S' ? "use srun --mpi=pmix or --mpi=pmi2, or " : ""));
  }
}

std::string choose_protocol(const std::string& setting) {
  const std::array<std::string, 4> known{"auto", "pmi", "pmix", "none"};
  std::string wanted = boost::to_lower_copy(setting);
  if (std::ranges::find(known, wanted) == known.end())
    fail(Errc::bad_setting, fmt::format("WEFT_LAUNCHER={} is not auto, pmi, pmix or none; did you mean {}?", setting,
                                        nearest(wanted, known)));
  if (wanted != "auto") return wanted;
  // PMI comes first, because Hydra's and mpiexec's ranks inherit the PMIx variables of a Slurm step around them.
  if (!variable("PMI_FD").empty() || !variable("PMI_PORT").empty()) return "pmi";
  if (!variable("PMIX_RANK").empty()) return "pmix";
  check_meant_to_be_alone();
  return "none";
}

bool is_pipe_with_bytes(int descriptor) noexcept {
  struct stat status{};
  int unread = 0;
  return ::fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode) && ::ioctl(descriptor, FIONREAD, &unread) == 0 &&
         unread > 0;
}

}  // namespace

void Launcher::let_output_drain() noexcept {
  // The kernel has no event for an empty pipe.
  for (int ms = 0; ms < 500 && (is_pipe_with_bytes(STDOUT_FILENO) || is_pipe_with_bytes(STDERR_FILENO)); ++ms)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

std::unique_ptr<Launcher> find_launcher(const Settings& settings) {
  const std::string protocol = choose_protocol(settings.launcher);
  if (protocol == "none") return make_no_launcher();
  static std::atomic<bool> taken{false};
  if (taken.exchange(true)) fail(Errc::launcher, "this process has already left its job, and cannot join it again");
  if (protocol == "pmix") return make_pmix_client(settings.pmix_library);
  return PmiClient::from_environment();
}

}  // namespace weft::detail
