#pragma once

#include <sched.h>

#include <span>
#include <string>
#include <vector>

namespace weft::ib {

/// How far each device is from `cpus`: the number of processors in the smallest part of the machine that holds both. A
/// device is given as the kernel's mask of its local processors, or as nothing if it has none. hwloc is loaded only if
/// the masks differ, and if it cannot be, all are equally far.
std::vector<int> distances(std::span<const std::string> device_masks, const cpu_set_t& cpus);

}  // namespace weft::ib
