#pragma once

#include "bench/compare/library.hpp"
#include "bench/compare/rows.hpp"

namespace weft::compare {

/// One way to launch the workloads on a library.
struct Setup {
  std::string name;  ///< The library's, and what sets this way apart.
  Command command;   ///< It lacks only the workloads to run.
};

/// Weft's defaults, or a peer's best known settings. Where no one setting is best on every machine there are several,
/// and each competes as a peer of its own.
std::vector<Setup> setups(const Library& library, const Mode& mode);

}  // namespace weft::compare
