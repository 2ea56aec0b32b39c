#pragma once

#include <map>

#include "bench/compare/rounds.hpp"

namespace weft::compare {

/// What a workloads program printed.
struct Printed {
  struct Line {
    Sample sample;
    std::string unit;
  };
  std::string version;
  std::vector<Line> samples;
};

/// Skips the lines that are not the program's own, such as a library's warnings.
Printed parse_output(const std::string& output);

/// A whole run: the machine, the method, and every row with its commands, samples and comparisons.
std::string to_json(const std::vector<RowResult>& results, const Method& method,
                    const std::map<std::string, std::string>& machine);

}  // namespace weft::compare
