#include "bench/suite/table_reporter.hpp"

#include <fmt/core.h>
#include <ostream>
#include <utility>

namespace weft::bench {
namespace {

using Run = benchmark::BenchmarkReporter::Run;

struct Column {
  const char* heading;
  const char* counter;
  double scale;
  int decimals;
};
constexpr Column columns[] = {{"M/s", "items_per_second", 1e-6, 3},
                              {"GB/s", "bytes_per_second", 1e-9, 2},
                              {"p50 ns", "p50_ns", 1, 0},
                              {"p99 ns", "p99_ns", 1, 0},
                              {"p99.9 ns", "p99.9_ns", 1, 0}};

bool is_fraction(const Run& run) {
  return run.run_type == Run::RT_Aggregate && run.aggregate_unit == benchmark::kPercentage;
}

std::string cell(const Run& run, double value, double scale, int decimals) {
  return is_fraction(run) ? fmt::format(" {:>9.1f}%", value * 100)
                          : fmt::format(" {:>10.{}f}", value * scale, decimals);
}

std::string figures(const Run& run) {
  const double mean_ns = run.GetAdjustedRealTime() * 1e9 / benchmark::GetTimeUnitMultiplier(run.time_unit);
  std::string text = cell(run, is_fraction(run) ? run.real_accumulated_time : mean_ns, 1, 1);
  for (const auto& column : columns)
    if (const auto found = run.counters.find(column.counter); found != run.counters.end())
      text += cell(run, found->second, column.scale, column.decimals);
  if (const auto found = run.counters.find("times_one_worker"); found != run.counters.end() && !is_fraction(run))
    text += fmt::format("   {:.2f}x one worker", found->second.value);
  return text;
}

}  // namespace

bool TableReporter::ReportContext(const Context& context) {
  name_width_ = context.name_field_width;
  auto& out = GetOutputStream();
  out << fmt::format("{}\n\n{:<{}} {:>10}", title_, "Benchmark", name_width_, "ns each");
  for (const auto& column : columns) out << fmt::format(" {:>10}", column.heading);
  return true;
}

void TableReporter::ReportRuns(const std::vector<Run>& runs) {
  auto& out = GetOutputStream();
  for (const auto& run : runs) {
    const auto name = run.benchmark_name();
    const auto family = name.substr(0, name.find('/'));
    if (std::exchange(family_, family) != family) out << '\n';
    out << fmt::format("{:<{}}{}\n", name, name_width_, figures(run)) << std::flush;
  }
}

}  // namespace weft::bench
