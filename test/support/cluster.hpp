#pragma once

#include <functional>
#include <weft/weft.hpp>

namespace weft::test {

/// Runs a job whose ranks are threads of this process, each with an engine of its own. A process maps a segment once,
/// so ThreadSanitizer sees both ends of every ring.
void run_cluster(int ranks, const Settings& settings, const std::function<void(const Context&)>& body);

}  // namespace weft::test
