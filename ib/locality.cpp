#include "ib/locality.hpp"

#include <hwloc.h>

#include <algorithm>
#include <stdexcept>

#include "ib/library.hpp"

namespace weft::ib {
namespace {

// clang-format off
#define WEFT_HWLOC(X)                                                                                       \
  X(bitmap_alloc) X(bitmap_and) X(bitmap_fill) X(bitmap_free) X(bitmap_isincluded) X(bitmap_set) X(bitmap_sscanf) \
  X(bitmap_weight) X(get_obj_by_depth) X(topology_destroy) X(topology_init) X(topology_load) X(topology_set_flags)
// clang-format on

struct Hwloc {
  SharedLibrary library{"libhwloc.so.15"};
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member of that name
#define WEFT_FIND(name) decltype(&hwloc_##name) name = reinterpret_cast<decltype(name)>(library.find("hwloc_" #name));
  WEFT_HWLOC(WEFT_FIND)
#undef WEFT_FIND
};

int distance(const Hwloc& hwloc, hwloc_obj_t machine, const std::string& mask, const cpu_set_t& cpus) {
  const std::unique_ptr<hwloc_bitmap_s, decltype(hwloc.bitmap_free)> both{hwloc.bitmap_alloc(), hwloc.bitmap_free};
  if (!both) throw std::bad_alloc{};
  if (mask.empty() || hwloc.bitmap_sscanf(both.get(), mask.c_str()) != 0) hwloc.bitmap_fill(both.get());
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) hwloc.bitmap_set(both.get(), cpu);
  }
  hwloc.bitmap_and(both.get(), both.get(), machine->cpuset);
  hwloc_obj_t smallest = machine;
  for (hwloc_obj_t part = machine->first_child; part;) {
    const bool holds_both = hwloc.bitmap_isincluded(both.get(), part->cpuset) != 0;
    if (holds_both) smallest = part;
    part = holds_both ? part->first_child : part->next_sibling;
  }
  return hwloc.bitmap_weight(smallest->cpuset);
}

}  // namespace

std::vector<int> distances(std::span<const std::string> device_masks, const cpu_set_t& cpus) try {
  std::vector<int> result(device_masks.size());
  if (std::ranges::adjacent_find(device_masks, std::not_equal_to{}) == device_masks.end()) return result;
  const Hwloc hwloc;
  hwloc_topology_t made = nullptr;
  if (hwloc.topology_init(&made) != 0) return result;
  const std::unique_ptr<hwloc_topology, decltype(hwloc.topology_destroy)> topology{made, hwloc.topology_destroy};
  // A batch system's cgroup may hide the very processors that a device is near.
  hwloc.topology_set_flags(made, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (hwloc.topology_load(made) != 0) return result;
  std::ranges::transform(device_masks, result.begin(), [&](const std::string& mask) {
    return distance(hwloc, hwloc.get_obj_by_depth(made, 0, 0), mask, cpus);
  });
  return result;
} catch (const std::runtime_error&) {
  return std::vector<int>(device_masks.size());
}

}  // namespace weft::ib
