#include "bench/compare/rounds.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <span>
#include <sstream>

#include "bench/compare/json.hpp"

namespace weft::compare {
namespace {

struct Task {
  RowResult* result;
  Entry* entry;
};
using Launch = std::vector<Task>;

// The line of a failed job's output that says most about why.
std::string cause(const Outcome& outcome) {
  std::string first;
  std::istringstream errors{outcome.errors};
  for (std::string line; std::getline(errors, line);) {
    boost::trim(line);
    if (line.starts_with("error: ")) return ": " + line.substr(7);
    if (first.empty() && line.find_first_not_of("-=*") != std::string::npos) first = ": " + line;
  }
  return first;
}

/// Returns how many of the tasks are dealt with. After a failure the rest need another launch.
std::size_t launch(std::span<const Task> tasks, const Method& method) {
  Command command = tasks.front().entry->command;
  const bool times_launch = tasks.front().entry->workload.empty();
  if (!times_launch) {
    command.arguments.push_back(fmt::format("--seconds={}", method.seconds));
    for (const auto& task : tasks) command.arguments.push_back(task.entry->workload);
  }
  if (method.verbose) fmt::print(stderr, "{}\n", command.text());
  const auto outcome = run(command, std::chrono::duration<double>{method.timeout_s + 2 * method.seconds});
  if (method.verbose) fmt::print(stderr, "{}{}", outcome.output, outcome.errors);

  auto printed = parse_output(outcome.output);
  if (times_launch && !printed.version.empty()) printed.samples = {{{outcome.elapsed.count()}, "ns"}};
  const auto finished = std::min(printed.samples.size(), tasks.size());
  for (std::size_t index = 0; index < finished; ++index) {
    tasks[index].entry->samples.push_back(printed.samples[index].sample);
    tasks[index].entry->version = printed.version;
    tasks[index].result->unit = printed.samples[index].unit;
  }
  if (finished == tasks.size() && outcome.failure.empty()) return finished;

  // A job that fails on its way out has still moved and checked its data, unless the way out is what is timed.
  if (finished == tasks.size() && !times_launch) return finished;
  const auto culprit = std::min(finished, tasks.size() - 1);
  tasks[culprit].entry->failure = (outcome.failure.empty() ? "printed no figure" : outcome.failure) + cause(outcome);
  return culprit + 1;
}

std::vector<Launch> plan_round(const std::vector<RowResult*>& results) {
  std::vector<Launch> launches;
  for (auto* result : results) {
    for (auto& entry : result->entries) {
      if (!entry.failure.empty()) continue;
      const auto shared = std::ranges::find_if(launches, [&](const Launch& other) {
        const auto& [other_result, other_entry] = other.front();
        return !result->row.own_launch && !other_result->row.own_launch && other_entry->command == entry.command;
      });
      (shared == launches.end() ? launches.emplace_back() : *shared).push_back({result, &entry});
    }
  }
  return launches;
}

bool needs_more(const RowResult& result, const Method& method) {
  const auto enough = static_cast<std::size_t>(method.rounds + 1) / 2;
  return std::ranges::none_of(compare(result, method.far_ns),
                              [&](const auto& at) { return at.fewest_samples >= enough; });
}

}  // namespace

void run_rounds(std::vector<RowResult>& results, const Method& method) {
  const bool shows_progress = isatty(STDERR_FILENO) && !method.verbose;
  for (int round = 1; round <= method.rounds + method.extra_rounds; ++round) {
    std::vector<RowResult*> open;
    for (auto& result : results)
      if (round <= method.rounds || needs_more(result, method)) open.push_back(&result);

    for (const auto& tasks : plan_round(open)) {
      if (shows_progress)
        fmt::print(stderr, "\rround {} of {}: {} on {}\033[K", round, std::max(round, method.rounds),
                   tasks.front().result->row.name, tasks.front().entry->name);
      for (std::span rest{tasks}; !rest.empty();) rest = rest.subspan(launch(rest, method));
    }
  }
  if (shows_progress) fmt::print(stderr, "\r\033[K");
}

}  // namespace weft::compare
