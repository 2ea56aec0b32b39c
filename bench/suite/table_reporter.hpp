#pragma once

#include <benchmark/benchmark.h>
#include <string>

namespace weft::bench {

/// Prints a line for each benchmark as it finishes, with the same columns for all.
class TableReporter : public benchmark::BenchmarkReporter {
 public:
  explicit TableReporter(std::string title) : title_{std::move(title)} {}

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;

 private:
  std::string title_;
  std::string family_;
  std::size_t name_width_ = 0;
};

}  // namespace weft::bench
