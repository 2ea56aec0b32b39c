#pragma once

#include "bench/compare/results.hpp"

namespace weft::compare {

/// A line for each row and distance, then the failures. With `every_peer`, the peers behind the best are shown too.
void print_table(const std::vector<RowResult>& results, double far_ns, bool every_peer);

}  // namespace weft::compare
