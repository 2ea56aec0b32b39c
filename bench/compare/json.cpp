#include "bench/compare/json.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

namespace weft::compare {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sample, value, before_ns, after_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Figure, name, median, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Method, rounds, extra_rounds, seconds, timeout_s, far_ns)

namespace {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json{};
}

Json describe(const Entry& entry) {
  return {{"name", entry.name},         {"version", entry.version}, {"command", entry.command.text()},
          {"workload", entry.workload}, {"samples", entry.samples}, {"failure", entry.failure}};
}

Json describe(const Comparison& at) {
  return {{"distance", name_of(at.distance)}, {"crossing_ns", at.crossing_ns},
          {"weft", or_null(at.weft)},         {"peers", at.peers},
          {"floor", or_null(at.floor)},       {"ratio", or_null(at.ratio)},
          {"verdict", name_of(at.verdict)}};
}

}  // namespace

Printed parse_output(const std::string& output) {
  Printed printed;
  std::istringstream lines{output};
  for (std::string line; std::getline(lines, line);) {
    const auto object = Json::parse(line, nullptr, false);
    if (object.contains("library")) printed.version = object.at("library");
    if (object.contains("workload")) printed.samples.push_back({object.get<Sample>(), object.at("unit")});
  }
  return printed;
}

std::string to_json(const std::vector<RowResult>& results, const Method& method,
                    const std::map<std::string, std::string>& machine) {
  Json run{{"machine", machine}, {"method", method}};
  for (const auto& result : results) {
    Json row{{"name", result.row.name}, {"unit", result.unit}, {"entries", Json::array()}};
    if (result.row.limit > 0)
      row["limit"] = result.row.limit;
    else
      row["target"] = result.row.target;
    for (const auto& entry : result.entries) row["entries"].push_back(describe(entry));
    for (const auto& at : compare(result, method.far_ns)) row["comparisons"].push_back(describe(at));
    run["rows"].push_back(row);
  }
  return run.dump(1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace weft::compare
