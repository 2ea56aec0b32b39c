#include <fmt/core.h>
#include <CLI/CLI.hpp>
#include <fstream>
#include <regex>

#include "bench/compare/json.hpp"
#include "bench/compare/machine.hpp"
#include "bench/compare/setups.hpp"
#include "bench/compare/table.hpp"

namespace weft::compare {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::vector<fs::path> prefixes;
  std::vector<fs::path> default_prefixes;
  fs::path weft = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  std::string rows;
  std::string peers;
  Words workloads;
  int ranks = 0;
  bool tcp = false;
  std::vector<int> cpus;
  std::string json;
  bool every_peer = false;
  bool list = false;
  bool host_network = false;
  Method method;
};

void declare(CLI::App& app, Options& options) {
  auto& method = options.method;
  const CLI::Range positive{1e-3, 3600.0};
  app.add_option("prefixes", options.prefixes, "Where the peers are installed")->check(CLI::ExistingDirectory);
  app.add_option("--default-prefix", options.default_prefixes, "A prefix to use if no other is given")
      ->allow_extra_args(false);
  auto* rows = app.add_option("-r,--rows", options.rows, "Only the rows that match this regular expression");
  app.add_option("-p,--peers", options.peers, "Only the peers that match this regular expression");
  auto* custom =
      app.add_option("-w,--workload", options.workloads, "Run this, as in rate:size=100, in place of the rows")
          ->allow_extra_args(false)
          ->excludes(rows);
  app.add_option("--ranks", options.ranks, "The ranks of each --workload")->check(CLI::Range(1, 1024))->needs(custom);
  app.add_flag("--tcp", options.tcp, "Run each --workload over TCP")->needs(custom);
  app.add_option("-n,--rounds", method.rounds, "Samples of each row")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  app.add_option("--extra-rounds", method.extra_rounds, "At most so many more, while the distance keeps changing")
      ->check(CLI::Range(0, 10000))
      ->capture_default_str();
  app.add_option("--seconds", method.seconds, "The length of a sample")->check(positive)->capture_default_str();
  app.add_option("--timeout", method.timeout_s, "Seconds that a row may take")->check(positive)->capture_default_str();
  app.add_option("--far-ns", method.far_ns, "Cores are far apart if a cache line takes so long to cross")
      ->check(positive)
      ->capture_default_str();
  app.add_option("--cpus", options.cpus, "The two CPUs to use, as in 2,3")->delimiter(',')->allow_extra_args(false);
  app.add_option("--weft", options.weft, "The prefix of the Weft to measure")->check(CLI::ExistingDirectory);
  app.add_option("--json", options.json, "Save the run in this file")->take_last();
  app.add_flag("-a,--all", options.every_peer, "Show every peer's figure, not only the best");
  app.add_flag("-l,--list", options.list, "List the rows and their workloads");
  app.add_flag("-v,--verbose", method.verbose, "Show each command and its output");
  app.add_flag("--host-network", options.host_network, "Use no private network; peers listen on every interface");
}

template <class Named>
std::vector<Named> matching(std::vector<Named> all, const std::string& pattern, const char* what) {
  try {
    const std::regex expression{pattern, std::regex::icase};
    std::erase_if(all, [&](const Named& one) { return !std::regex_search(one.name, expression); });
  } catch (const std::regex_error& error) {
    throw std::runtime_error{fmt::format("'{}' is no regular expression: {}", pattern, error.what())};
  }
  if (all.empty() && !pattern.empty()) throw std::runtime_error{fmt::format("no {} matches '{}'", what, pattern)};
  return all;
}

std::vector<Row> choose_rows(const Options& options) {
  if (options.workloads.empty()) return matching(target_rows(), options.rows, "row");
  std::vector<Row> rows;
  for (const auto& workload : options.workloads) rows.push_back(custom_row(workload, options.ranks, options.tcp));
  return rows;
}

/// Weft first. A library whose workloads do not build stays in, to be reported in every row.
std::vector<Library> prepare_libraries(const Options& options) {
  const auto installed = recognise(options.prefixes.empty() ? options.default_prefixes : options.prefixes);
  auto libraries = matching(installed, options.peers, "peer");
  if (libraries.empty()) fmt::print(stderr, "No peer was given, so there are only Weft's own figures.\n");
  const auto weft = absolute(options.weft);
  libraries.insert(libraries.begin(), {"weft", Flavour::weft, weft, weft / "bin/mpiexec", weft / "bin/mpicc"});
  for (auto& library : libraries) {
    try {
      build_workloads(library, installed, WEFT_BENCH_SOURCES, WEFT_BENCH_BUILDS);
    } catch (const std::runtime_error& error) {
      fmt::print(stderr, "The workloads do not build against {}: {}\n", library.name, error.what());
    }
  }
  return libraries;
}

RowResult line_up(const Row& row, const std::vector<Library>& libraries) {
  RowResult result{row, {}};
  for (const auto& library : libraries) {
    const auto role = &library == &libraries.front() ? Role::weft : Role::peer;
    for (const auto& setup : setups(library, row.mode))
      result.entries.push_back(
          {setup.name, role, setup.command, row.workload, {}, library.program.empty() ? "did not build" : ""});
  }
  if (!row.floor.empty()) result.entries.push_back({"floor", Role::floor, {{}, {WEFT_FLOORS}}, row.floor});
  return result;
}

void run_comparison(const Options& options) {
  const auto rows = choose_rows(options);
  if (options.list) {
    for (const auto& row : rows) fmt::print("{:<34} {}\n", row.name, row.workload);
    return;
  }
  const auto cannot_save = [&] {
    return std::system_error{errno, std::system_category(), "cannot write " + options.json};
  };
  if (!options.json.empty() && !std::ofstream{options.json, std::ios::app}) throw cannot_save();

  const auto cpus = confine_to_two_cores(options.cpus);
  if (!options.host_network) isolate_network();
  auto machine = describe_machine();
  machine["cpus"] = fmt::format("{},{}", cpus[0], cpus[1]);
  const auto libraries = prepare_libraries(options);
  std::vector<RowResult> results;
  results.reserve(rows.size());
  for (const auto& row : rows) results.push_back(line_up(row, libraries));

  run_rounds(results, options.method);
  print_table(results, options.method.far_ns, options.every_peer);
  if (!options.json.empty() && !(std::ofstream{options.json} << to_json(results, options.method, machine) << '\n'
                                                             << std::flush))
    throw cannot_save();
}

}  // namespace
}  // namespace weft::compare

int main(int argc, char** argv) try {
  CLI::App app{"Runs the plain-MPI workloads on Weft and on other MPI libraries, in turn, and compares them."};
  weft::compare::Options options;
  weft::compare::declare(app, options);
  CLI11_PARSE(app, argc, argv);
  weft::compare::run_comparison(options);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-compare: %s\n", error.what());
  return 1;
}
