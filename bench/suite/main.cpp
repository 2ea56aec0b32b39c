#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <CLI/CLI.hpp>
#include <algorithm>

#include "bench/suite/benchmarks.hpp"
#include "bench/suite/table_reporter.hpp"

namespace weft::bench {
namespace {

struct Options {
  Sweep sweep;
  std::string filter;
  double seconds = 0.2;
  int repetitions = 1;
  std::string json;
  bool list = false;
  std::vector<std::string> passed_on;
};

void declare(CLI::App& app, Options& options) {
  app.add_option("-f,--filter", options.filter, "Only the benchmarks that match this regular expression");
  app.add_flag("-a,--all", options.sweep.all, "Every benchmark, and not the selection; a filter implies it");
  app.add_option("-s,--sizes", options.sweep.sizes, "The message sizes, as in 8,100,64K")
      ->delimiter(',')
      ->transform(CLI::Range(0, 1 << 30))
      ->transform(CLI::AsSizeValue(false).description(""));
  app.add_option("-t,--threads", options.sweep.threads, "The thread counts, as in 2,4")
      ->delimiter(',')
      ->check(CLI::Range(1, 512));
  app.add_option("--seconds", options.seconds, "The least time for each")
      ->check(CLI::Range(1e-6, 3600.0))
      ->capture_default_str();
  app.add_option("-r,--repetitions", options.repetitions, "Repeat each, and add the mean, median and spread")
      ->check(CLI::Range(1, 100000));
  app.add_option("--json", options.json, "Also write JSON to this file; with -, print it in place of the table");
  app.add_flag("-l,--list", options.list, "List the benchmarks; this needs no launcher");
  app.allow_extras()->footer("Google Benchmark's own --benchmark_* options are passed on to it.");
}

std::vector<std::string> benchmark_flags(const Options& options) {
  std::vector<std::string> flags{"weft-bench", "--benchmark_filter=" + options.filter,
                                 fmt::format("--benchmark_min_time={}", options.seconds),
                                 fmt::format("--benchmark_repetitions={}", options.repetitions)};
  if (options.json == "-")
    flags.emplace_back("--benchmark_format=json");
  else if (!options.json.empty())
    flags.push_back("--benchmark_out=" + options.json);
  flags.insert(flags.end(), options.passed_on.begin(), options.passed_on.end());
  return flags;
}

bool has_flag(const std::vector<std::string>& flags, std::string_view start) {
  return std::ranges::any_of(flags, [&](const auto& flag) { return flag.starts_with(start); });
}

/// Returns the exit status.
int drive(Pair* pair, const Options& options) {
  auto flags = benchmark_flags(options);
  std::vector<char*> arguments;
  arguments.reserve(flags.size());
  for (auto& flag : flags) arguments.push_back(flag.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

  const std::string transport{pair ? pair->transport() : ""};
  benchmark::AddCustomContext("weft_version", std::string{version()});
  benchmark::AddCustomContext("weft_transport", transport);
  register_benchmarks(pair, options.sweep);
  TableReporter table{fmt::format("Weft {}, two ranks over {}", version(), transport)};
  const auto ran = benchmark::RunSpecifiedBenchmarks(has_flag(flags, "--benchmark_format") ? nullptr : &table);
  benchmark::Shutdown();
  return ran > 0 ? 0 : 2;
}

int run(int argc, char** argv) {
  const Context context;
  const bool speaks = context.rank() == 0;
  CLI::App app{"Measures each of Weft's operations between two ranks.", "weft-bench"};
  Options options;
  declare(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return speaks ? app.exit(error) : 0;
  }
  options.passed_on = app.remaining();
  if (!options.filter.empty() || has_flag(options.passed_on, "--benchmark_filter")) options.sweep.all = true;
  if (options.list || has_flag(options.passed_on, "--benchmark_list_tests")) {
    options.passed_on.emplace_back("--benchmark_list_tests=true");
    return speaks ? drive(nullptr, options) : 0;
  }

  if (context.size() != 2) {
    if (!speaks) return 0;
    fmt::print(stderr, "weft-bench: needs 2 ranks, and this job has {}. Run it as: mpiexec -n 2 weft-bench\n",
               context.size());
    return 2;
  }
  Pair pair{context};
  if (!speaks) {
    pair.follow();
    return 0;
  }
  const int status = drive(&pair, options);
  pair.dismiss();
  return status;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) try { return weft::bench::run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "weft-bench: %s\n", error.what());
  return 1;
}
