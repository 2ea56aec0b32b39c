#pragma once

#include <string>
#include <utility>
#include <vector>

namespace weft::info {

using Fact = std::pair<std::string, std::string>;

/// This host's processors, caches and memory as hwloc sees them, and the part that this process may use.
std::vector<Fact> describe_topology();

}  // namespace weft::info
