#include <fmt/core.h>
#include <CLI/CLI.hpp>
#include <algorithm>
#include <weft/context.hpp>
#include <weft/stalls.hpp>

#include "api/tools/info/topology.hpp"

namespace weft::info {
namespace {

void print_section(const char* title, const std::vector<Fact>& facts) {
  std::size_t width = 0;
  for (const auto& [name, text] : facts) width = std::max(width, name.size());
  fmt::print("\n{}\n", title);
  for (const auto& [name, text] : facts) fmt::print("  {:<{}}  {}\n", name, width, text);
}

std::vector<Fact> describe_capabilities(const Context& context) {
  std::vector<Fact> facts;
  for (const auto& [name, used, reason] : context.capabilities())
    facts.emplace_back(name, fmt::format("{:<8}  {}", used ? "used" : "not used", reason));
  return facts;
}

void print_settings(const Settings& settings) {
  fmt::print("\nSettings\n");
  for (const auto& [variable, value, default_value, meaning] : settings.describe()) {
    const auto change = fmt::format("  (default: {})", default_value.empty() ? "empty" : default_value);
    fmt::print("  {}={}{}\n      {}\n", variable, value, value == default_value ? "" : change, meaning);
  }
}

void print_stalls(std::span<const pid_t> roots) {
  const std::string report = stall_report(roots);
  if (report.empty())
    throw std::runtime_error{roots.empty() ? "no process of yours runs Weft here" : "no such process runs Weft"};
  fmt::print("{}", report);
}

void print_all() {
  const Context context;
  if (context.rank() != 0) return;
  fmt::print("Weft {}{}\n", version(), context.size() > 1 ? fmt::format(", as rank 0 of {}", context.size()) : "");
  print_section("Transports and mechanisms", describe_capabilities(context));
  print_section("Topology", describe_topology());
  print_settings(context.settings());
}

}  // namespace
}  // namespace weft::info

int main(int argc, char** argv) try {
  CLI::App app{"Shows the transports and mechanisms that Weft uses here and why, the topology, and every setting."};
  app.set_version_flag("--version", std::string{weft::version()});
  bool stalls = false;
  std::vector<pid_t> roots;
  auto* const flag = app.add_flag("--stalls", stalls, "Show instead what your running jobs on this host wait for");
  app.add_option("PID", roots, "Ask only these processes and their descendants")
      ->needs(flag)
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  stalls ? weft::info::print_stalls(roots) : weft::info::print_all();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-info: %s\n", error.what());
  return 1;
}
