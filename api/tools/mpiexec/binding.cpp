#include "api/tools/mpiexec/binding.hpp"

#include <hwloc.h>
#include <sched.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <map>
#include <memory>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/text.hpp"

namespace weft::mpiexec {
namespace {

constexpr unsigned word_bits = sizeof(unsigned long) * CHAR_BIT;
constexpr unsigned most_cpus = 8192;  // The largest NR_CPUS that Linux can be built with.

struct Level {
  std::string_view name;
  Binding binding;
  hwloc_obj_type_t type;
};

constexpr std::array<Level, 11> levels{{
    {"none", Binding::none, HWLOC_OBJ_MACHINE},
    {"hwthread", Binding::hwthread, HWLOC_OBJ_PU},
    {"core", Binding::core, HWLOC_OBJ_CORE},
    {"l1cache", Binding::l1cache, HWLOC_OBJ_L1CACHE},
    {"l2cache", Binding::l2cache, HWLOC_OBJ_L2CACHE},
    {"l3cache", Binding::l3cache, HWLOC_OBJ_L3CACHE},
    {"numa", Binding::numa, HWLOC_OBJ_NUMANODE},
    {"package", Binding::package, HWLOC_OBJ_PACKAGE},
    {"socket", Binding::package, HWLOC_OBJ_PACKAGE},
    {"board", Binding::none, HWLOC_OBJ_MACHINE},
    {"machine", Binding::none, HWLOC_OBJ_MACHINE},
}};

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;
using Topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

Cpus cpus_in(hwloc_const_bitmap_t bitmap) {
  Cpus cpus;
  for (int cpu = hwloc_bitmap_first(bitmap); cpu >= 0; cpu = hwloc_bitmap_next(bitmap, cpu)) cpus.push_back(cpu);
  return cpus;
}

bool restrict_to(const Topology& topology, const Cpus& cpus) {
  const Bitmap bitmap{hwloc_bitmap_alloc(), hwloc_bitmap_free};
  for (const unsigned cpu : cpus) hwloc_bitmap_set(bitmap.get(), cpu);
  return hwloc_topology_restrict(topology.get(), bitmap.get(), HWLOC_RESTRICT_FLAG_REMOVE_CPULESS) == 0;
}

// hwloc has no call for this, and its plug-ins bring in libraries that take 10 ms to load.
int init_without_plugins(hwloc_topology_t* topology) {
  const bool chosen_by_user = std::getenv("HWLOC_PLUGINS_PATH") != nullptr;
  if (!chosen_by_user) ::setenv("HWLOC_PLUGINS_PATH", "", 1);
  const int result = hwloc_topology_init(topology);
  if (!chosen_by_user) ::unsetenv("HWLOC_PLUGINS_PATH");
  return result;
}

/// Null if hwloc cannot describe the machine.
Topology load_topology(const Cpus& allowed) {
  hwloc_topology_t raw = nullptr;
  Topology topology{init_without_plugins(&raw) == 0 ? raw : nullptr, hwloc_topology_destroy};
  if (!topology) return topology;
  // The x86 component migrates to every processor in turn, to learn what sysfs already says.
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  // The affinity mask already reflects the cgroup, so hwloc need not search the mounts for it.
  unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x00020800
  flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
  hwloc_topology_set_flags(raw, flags);
  if (hwloc_topology_load(raw) != 0 || !restrict_to(topology, allowed)) topology.reset();
  return topology;
}

std::vector<Cpus> objects_of(const Topology& topology, hwloc_obj_type_t type) {
  std::vector<Cpus> objects;
  for (hwloc_obj_t each = nullptr; (each = hwloc_get_next_obj_by_type(topology.get(), type, each)) != nullptr;) {
    if (hwloc_bitmap_iszero(each->cpuset) == 0) objects.push_back(cpus_in(each->cpuset));
  }
  if (objects.empty() && type == HWLOC_OBJ_CORE) return objects_of(topology, HWLOC_OBJ_PU);
  return objects;
}

// hwloc_distrib weighs by hardware threads, and would put two ranks on one core where cores differ in those. So it is
// shown one thread of each core.
std::vector<Cpus> share_out(const Topology& topology, int ranks) {
  std::map<unsigned, Cpus> core_of;
  Cpus leaders;
  for (Cpus& core : objects_of(topology, HWLOC_OBJ_CORE)) {
    leaders.push_back(core.front());
    core_of[leaders.back()] = std::move(core);
  }
  if (std::ssize(leaders) < ranks || !restrict_to(topology, leaders)) return {};
  hwloc_obj_t root = hwloc_get_root_obj(topology.get());
  std::vector<hwloc_cpuset_t> shares(ranks);
  if (hwloc_distrib(topology.get(), &root, 1, shares.data(), ranks, INT_MAX, 0) != 0) return {};
  std::vector<Cpus> plan;
  for (hwloc_cpuset_t share : shares) {
    const Bitmap owner{share, hwloc_bitmap_free};
    Cpus& cpus = plan.emplace_back();
    for (const unsigned leader : cpus_in(share))
      cpus.insert(cpus.end(), core_of[leader].begin(), core_of[leader].end());
    std::sort(cpus.begin(), cpus.end());
  }
  return plan;
}

std::vector<Cpus> take_turns(const Topology& topology, Binding binding, int ranks) {
  const Level& level =
      *std::find_if(levels.begin(), levels.end(), [&](const Level& l) { return l.binding == binding; });
  const auto objects = topology ? objects_of(topology, level.type) : std::vector<Cpus>{};
  if (objects.empty()) reject("cannot bind to {}: hwloc finds none on this host", level.name);
  std::vector<Cpus> plan(ranks);
  for (std::size_t rank = 0; rank < plan.size(); ++rank) plan[rank] = objects[rank % objects.size()];
  return plan;
}

}  // namespace

Binding parse_binding(std::string_view name) {
  const auto [before, qualifier] = cut(name, ':');
  const std::string level_name = lowercase(before);
  const std::string harmless = lowercase(qualifier.value_or("overload-allowed"));
  for (const Level& level : levels) {
    if (level.name == level_name && (harmless == "overload-allowed" || harmless == "if-supported"))
      return level.binding;
  }
  reject("cannot bind to '{}': choose none, hwthread, core, l1cache, l2cache, l3cache, numa or package", name);
}

Cpus allowed_cpus() {
  std::array<unsigned long, most_cpus / word_bits> mask{};
  checked(::sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())), "read the affinity mask");
  Cpus cpus;
  for (unsigned cpu = 0; cpu < most_cpus; ++cpu) {
    if (((mask[cpu / word_bits] >> (cpu % word_bits)) & 1) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<Cpus> plan_binding(Binding binding, int ranks, const Cpus& allowed) {
  if (binding == Binding::none) return {};
  if (binding != Binding::share_out) return take_turns(load_topology(allowed), binding, ranks);
  if (ranks == 1 || ranks > std::ssize(allowed)) return {};
  const Topology topology = load_topology(allowed);
  return topology ? share_out(topology, ranks) : std::vector<Cpus>{};
}

std::string describe(const Cpus& cpus) {
  std::string list;
  for (const unsigned cpu : cpus) list += fmt::format(",{}", cpu);
  return cpus.empty() ? "not bound" : "bound to processors " + list.substr(1);
}

std::vector<unsigned long> affinity_mask(const Cpus& cpus) {
  std::vector<unsigned long> mask(cpus.empty() ? 0 : cpus.back() / word_bits + 1);
  for (const unsigned cpu : cpus) mask[cpu / word_bits] |= 1UL << (cpu % word_bits);
  return mask;
}

}  // namespace weft::mpiexec
