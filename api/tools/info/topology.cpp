#include "api/tools/info/topology.hpp"

#include <fmt/core.h>
#include <hwloc.h>
#include <cerrno>
#include <map>
#include <memory>
#include <system_error>

namespace weft::info {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Topology load() {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) throw std::system_error{errno, std::system_category(), "cannot start hwloc"};
  Topology topology{raw, hwloc_topology_destroy};
  if (hwloc_topology_load(raw) != 0) throw std::system_error{errno, std::system_category(), "cannot read the topology"};
  return topology;
}

std::string amount(std::uint64_t bytes) {
  if (bytes >= 1 << 30) return fmt::format("{:.4g} GiB", static_cast<double>(bytes) / (1 << 30));
  if (bytes >= 1 << 20) return fmt::format("{:.4g} MiB", static_cast<double>(bytes) / (1 << 20));
  return fmt::format("{} KiB", bytes >> 10);
}

/// As "2 x 32 KiB", with a term for each size, as one machine may mix kinds of core.
std::string sizes_of(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::map<std::uint64_t, int> counts;
  for (hwloc_obj_t object = nullptr; (object = hwloc_get_next_obj_by_type(topology, type, object)) != nullptr;)
    ++counts[type == HWLOC_OBJ_NUMANODE ? object->attr->numanode.local_memory : object->attr->cache.size];
  std::string text;
  for (const auto& [bytes, count] : counts)
    text += fmt::format("{}{} x {}", text.empty() ? "" : ", ", count, amount(bytes));
  return text;
}

std::string binding(hwloc_topology_t topology) {
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> cpus{hwloc_bitmap_alloc(), hwloc_bitmap_free};
  if (!cpus || hwloc_get_cpubind(topology, cpus.get(), HWLOC_CPUBIND_THREAD) != 0) return {};
  std::string list(hwloc_bitmap_list_snprintf(nullptr, 0, cpus.get()), '\0');
  hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, cpus.get());
  return list;
}

}  // namespace

std::vector<Fact> describe_topology() {
  const auto owner = load();
  auto* topology = owner.get();
  const auto count = [&](hwloc_obj_type_t type) { return std::to_string(hwloc_get_nbobjs_by_type(topology, type)); };
  auto* package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
  const char* model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;

  std::vector<Fact> facts{{"processor", model ? model : ""},
                          {"packages", count(HWLOC_OBJ_PACKAGE)},
                          {"cores", count(HWLOC_OBJ_CORE)},
                          {"hardware threads", count(HWLOC_OBJ_PU)},
                          {"L1 data caches", sizes_of(topology, HWLOC_OBJ_L1CACHE)},
                          {"L2 caches", sizes_of(topology, HWLOC_OBJ_L2CACHE)},
                          {"L3 caches", sizes_of(topology, HWLOC_OBJ_L3CACHE)},
                          {"NUMA nodes", sizes_of(topology, HWLOC_OBJ_NUMANODE)},
                          {"CPUs of this process", binding(topology)}};
  std::erase_if(facts, [](const Fact& fact) { return fact.second.empty(); });
  return facts;
}

}  // namespace weft::info
