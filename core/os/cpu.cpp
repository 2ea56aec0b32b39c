#include "core/os/cpu.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

namespace weft::detail {
namespace {

using CpuMask = std::array<cpu_set_t, 8>;  // 8,192 CPUs, the kernel's most.

CpuMask affinity(pid_t process) {
  CpuMask mask{};
  ::sched_getaffinity(process, sizeof mask, mask.data());
  return mask;
}

std::optional<double> own_quota(const std::filesystem::path& folder) {
  double quota_us = 0;
  double period_us = 0;
  // No quota reads "max" in version 2, and -1 in version 1.
  if (!(std::ifstream{folder / "cpu.max"} >> quota_us >> period_us)) {
    std::ifstream{folder / "cpu.cfs_quota_us"} >> quota_us;
    std::ifstream{folder / "cpu.cfs_period_us"} >> period_us;
  }
  if (quota_us <= 0 || period_us <= 0) return std::nullopt;
  return quota_us / period_us;
}

std::optional<double> process_quota() {
  std::ifstream groups{"/proc/self/cgroup"};
  // Lines read "id:controllers:path". Version 2 has no controllers, and comes last.
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (controllers.empty()) return cgroup_quota("/sys/fs/cgroup", path);
    if ((',' + controllers + ',').find(",cpu,") != std::string::npos) return cgroup_quota("/sys/fs/cgroup/cpu", path);
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> cgroup_quota(const std::filesystem::path& root, std::filesystem::path group) {
  std::optional<double> tightest;
  for (group = group.relative_path();; group = group.parent_path()) {
    if (const auto quota = own_quota(root / group)) tightest = std::min(*quota, tightest.value_or(*quota));
    if (group.empty()) return tightest;
  }
}

double core_share(int local_ranks) {
  // A bound rank sees only its own cores. Its parent, the launcher, sees those that the ranks have between them.
  const CpuMask own = affinity(0);
  CpuMask all = local_ranks > 1 ? affinity(::getppid()) : own;
  CPU_OR_S(sizeof all, all.data(), all.data(), own.data());
  double cores = CPU_COUNT_S(sizeof all, all.data());
  cores = std::min(cores, process_quota().value_or(cores));
  return std::min<double>(CPU_COUNT_S(sizeof own, own.data()), cores / local_ranks);
}

}  // namespace weft::detail
