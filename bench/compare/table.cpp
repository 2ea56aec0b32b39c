#include "bench/compare/table.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <utility>

namespace weft::compare {
namespace {

using Cells = std::array<std::string, 10>;

std::string three_digits(double value) { return fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2); }

std::string amount(double value, const std::string& unit) {
  if (unit == "ns" && value >= 1e6) return amount(value / 1e6, "ms");
  if (unit == "ns" && value >= 1e3) return amount(value / 1e3, "us");
  return three_digits(value) + " " + unit;
}

std::string amount(const std::optional<Figure>& figure, const std::string& unit) {
  return figure ? amount(figure->median, unit) : "-";
}

Cells cells(const Row& row, const std::string& unit, const Comparison& at) {
  const auto best = at.peers.empty() ? std::nullopt : std::optional{at.peers.front()};
  return {row.name,
          at.distance == Distance::any ? "" : fmt::format("{} {:.0f}", name_of(at.distance), at.crossing_ns),
          std::to_string(at.fewest_samples),
          amount(at.weft, unit),
          amount(best, unit),
          best ? best->name : "",
          at.floor ? amount(at.floor, unit) : "",
          at.ratio ? three_digits(*at.ratio) + "x" : "-",
          row.limit > 0 ? "< " + amount(row.limit, unit) : fmt::format("{}x", row.target),
          name_of(at.verdict)};
}

void print_aligned(const std::vector<Cells>& lines) {
  constexpr std::string_view sides = "<<>>><>>><";
  std::array<std::size_t, sides.size()> widths{};
  for (const auto& line : lines)
    for (std::size_t column = 0; column < line.size(); ++column)
      widths[column] = std::max(widths[column], line[column].size());
  for (const auto& line : lines) {
    std::string text;
    for (std::size_t column = 0; column < line.size(); ++column)
      text += fmt::format(fmt::runtime(sides[column] == '<' ? "{:<{}}  " : "{:>{}}  "), line[column], widths[column]);
    fmt::print("{}\n", text.substr(0, text.find_last_not_of(' ') + 1));
  }
}

void print_failures(const std::vector<RowResult>& results) {
  const char* heading = "\nLeft out:\n";
  for (const auto& result : results)
    for (const auto& entry : result.entries)
      if (!entry.failure.empty())
        fmt::print("{}  {}: {} {:.150}\n", std::exchange(heading, ""), result.row.name, entry.name, entry.failure);
}

}  // namespace

void print_table(const std::vector<RowResult>& results, double far_ns, bool every_peer) {
  std::vector<Cells> lines{{"Row", "Cores, ns", "n", "Weft", "Best peer", "", "Floor", "Ratio", "Target", "Result"}};
  for (const auto& result : results) {
    for (const auto& at : compare(result, far_ns)) {
      lines.push_back(cells(result.row, result.unit, at));
      for (std::size_t place = 1; every_peer && place < at.peers.size(); ++place)
        lines.push_back({"", "", "", "", amount(at.peers[place], result.unit), at.peers[place].name});
    }
    for (const auto& baseline : results) {
      if (baseline.row.name != result.row.baseline) continue;
      const Row against{.name = "  against " + baseline.row.name, .workload = "", .target = baseline_target};
      for (const auto& at : compare_with_baseline(result, baseline, far_ns))
        lines.push_back(cells(against, result.unit, at));
    }
  }
  print_aligned(lines);
  print_failures(results);
}

}  // namespace weft::compare
