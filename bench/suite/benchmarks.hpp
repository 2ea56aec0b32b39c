#pragma once

#include <vector>

#include "bench/suite/pair.hpp"

namespace weft::bench {

struct Sweep {
  std::vector<std::size_t> sizes;  ///< If empty, each family has sizes that suit it.
  std::vector<int> threads{2, 4};
  bool all = false;  ///< Every benchmark, and not the selection.
};

/// Registers the benchmarks with Google Benchmark. `pair` may be null if they will only be listed.
void register_benchmarks(Pair* pair, const Sweep& sweep);

}  // namespace weft::bench
