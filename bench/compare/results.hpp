#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/compare/process.hpp"
#include "bench/compare/rows.hpp"

namespace weft::compare {

struct Sample {
  double value = 0;
  double before_ns = 0;  ///< The time of a cache line's crossing, or 0 where that plays no part.
  double after_ns = 0;
};

enum class Role { weft, peer, floor };

/// What one setup made of one row.
struct Entry {
  std::string name;
  Role role = Role::peer;
  Command command = {};
  std::string workload = {};  ///< The command's last argument.
  std::vector<Sample> samples = {};
  std::string failure = {};  ///< If set, the entry is left out of its row.
  std::string version = {};
};

struct RowResult {
  Row row;
  std::vector<Entry> entries;
  std::string unit = "ns";
};

enum class Distance { any, near, far };

struct Figure {
  std::string name;
  double median = 0;
  std::size_t samples = 0;
};

enum class Verdict {
  met,
  met_at_floor,  ///< The target lies beyond the floor, and Weft is within 10% of that.
  short_of_target,
  failed,      ///< Weft could not run the row.
  incomplete,  ///< Weft, or a peer that works, has no sample at this distance.
};

/// One row at one distance.
struct Comparison {
  Distance distance = Distance::any;
  double crossing_ns = 0;
  std::optional<Figure> weft = {};
  std::optional<Figure> floor = {};
  std::vector<Figure> peers = {};    ///< The best first.
  std::optional<double> ratio = {};  ///< How many times better than the best peer Weft is.
  std::size_t fewest_samples = 0;    ///< Among Weft and the peers that work.
  Verdict verdict = Verdict::incomplete;
};

/// Compares medians at each distance that has samples. A crossing of `far_ns` or more is far, and a sample during which
/// the distance changed is dropped.
std::vector<Comparison> compare(const RowResult& result, double far_ns);

/// Compares Weft's figure in `result` with its own in `baseline`, which it should be within 5% of.
std::vector<Comparison> compare_with_baseline(const RowResult& result, const RowResult& baseline, double far_ns);
inline constexpr double baseline_target = 0.95;

const char* name_of(Distance distance);
const char* name_of(Verdict verdict);

}  // namespace weft::compare
