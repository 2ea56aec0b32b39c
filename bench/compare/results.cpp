#include "bench/compare/results.hpp"

#include <algorithm>
#include <limits>

namespace weft::compare {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::optional<Distance> distance_of(const Sample& sample, double far_ns) {
  if (sample.before_ns == 0) return Distance::any;
  const bool far = sample.before_ns >= far_ns;
  if (far != (sample.after_ns >= far_ns)) return std::nullopt;
  return far ? Distance::far : Distance::near;
}

double times_better(const RowResult& result, const Figure& figure, const Figure& than) {
  return result.unit.ends_with("/s") ? figure.median / than.median : than.median / figure.median;
}

Verdict judge(const RowResult& result, const Comparison& at) {
  const auto weft_failed = [](const Entry& entry) { return entry.role == Role::weft && !entry.failure.empty(); };
  if (std::ranges::any_of(result.entries, weft_failed)) return Verdict::failed;
  if (at.weft && result.row.limit > 0)
    return at.weft->median < result.row.limit ? Verdict::met : Verdict::short_of_target;
  if (!at.ratio || at.fewest_samples == 0) return Verdict::incomplete;
  if (*at.ratio >= result.row.target) return Verdict::met;
  const bool beyond_floor = at.floor && times_better(result, *at.floor, at.peers.front()) < result.row.target;
  if (beyond_floor && times_better(result, *at.floor, *at.weft) <= 1.1) return Verdict::met_at_floor;
  return Verdict::short_of_target;
}

Comparison compare_at(const RowResult& result, Distance distance, double far_ns) {
  Comparison at{.distance = distance, .fewest_samples = std::numeric_limits<std::size_t>::max()};
  std::vector<double> crossings_ns;
  for (const auto& entry : result.entries) {
    if (!entry.failure.empty()) continue;
    std::vector<double> values;
    for (const auto& sample : entry.samples) {
      if (distance_of(sample, far_ns) != distance) continue;
      values.push_back(sample.value);
      crossings_ns.push_back(sample.before_ns);
    }
    if (entry.role != Role::floor) at.fewest_samples = std::min(at.fewest_samples, values.size());
    if (values.empty()) continue;
    const Figure figure{entry.name, median(values), values.size()};
    if (entry.role == Role::peer)
      at.peers.push_back(figure);
    else
      (entry.role == Role::weft ? at.weft : at.floor) = figure;
  }
  if (crossings_ns.empty())
    at.fewest_samples = 0;
  else
    at.crossing_ns = median(crossings_ns);
  std::ranges::sort(at.peers,
                    [&](const Figure& left, const Figure& right) { return times_better(result, left, right) > 1; });
  if (at.weft && !at.peers.empty()) at.ratio = times_better(result, *at.weft, at.peers.front());
  at.verdict = judge(result, at);
  return at;
}

}  // namespace

std::vector<Comparison> compare(const RowResult& result, double far_ns) {
  std::vector<Comparison> all;
  for (const auto distance : {Distance::any, Distance::near, Distance::far})
    if (auto at = compare_at(result, distance, far_ns); at.weft || !at.peers.empty()) all.push_back(std::move(at));
  if (all.empty()) all.push_back(compare_at(result, Distance::any, far_ns));
  return all;
}

std::vector<Comparison> compare_with_baseline(const RowResult& result, const RowResult& baseline, double far_ns) {
  RowResult pair{
      {.name = result.row.name, .workload = result.row.workload, .target = baseline_target}, {}, result.unit};
  for (const auto& entry : result.entries)
    if (entry.role == Role::weft) pair.entries.push_back(entry);
  for (const auto& entry : baseline.entries)
    if (entry.role == Role::weft)
      pair.entries.push_back({.name = entry.name, .samples = entry.samples, .failure = entry.failure});
  return compare(pair, far_ns);
}

const char* name_of(Distance distance) {
  switch (distance) {
    case Distance::near: return "near";
    case Distance::far: return "far";
    case Distance::any: break;
  }
  return "any";
}

const char* name_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::met: return "met";
    case Verdict::met_at_floor: return "met (floor)";
    case Verdict::short_of_target: return "SHORT";
    case Verdict::failed: return "FAILED";
    case Verdict::incomplete: break;
  }
  return "incomplete";
}

}  // namespace weft::compare
