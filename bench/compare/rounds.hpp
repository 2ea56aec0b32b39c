#pragma once

#include "bench/compare/results.hpp"

namespace weft::compare {

struct Method {
  int rounds = 5;
  int extra_rounds = 3;  ///< For rows that have too few samples at any one distance.
  double seconds = 0.1;  ///< Of one sample.
  double timeout_s = 15;
  double far_ns = 100;
  bool verbose = false;
};

/// Fills in every entry's samples or its failure. In each round the setups take turns, and one launch runs all the
/// rows that share a command.
void run_rounds(std::vector<RowResult>& results, const Method& method);

}  // namespace weft::compare
