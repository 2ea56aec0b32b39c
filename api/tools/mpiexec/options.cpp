// Parsed by hand because option libraries cannot express this grammar: long names after one dash, options that take
// one word or two, and several commands, each with options of its own, between colons.
#include "api/tools/mpiexec/options.hpp"

#include <climits>
#include <cstdlib>
#include <utility>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/hosts.hpp"
#include "api/tools/mpiexec/text.hpp"

namespace weft::mpiexec {
namespace {

constexpr double longest_timeout_s = 1e9;

struct Part {
  Program program;
  std::vector<Host> hosts;
};

struct Parser {
  std::span<const std::string> rest;
  std::string_view option{};                   ///< The one being read, as it was typed.
  std::optional<std::string_view> attached{};  ///< Its value, if given as `--name=value` and not yet taken.
  Options options{};
  std::vector<Part> parts{};
  int ranks_per_host = 0;

  Program& program() { return parts.back().program; }

  std::string_view take_word() {
    const std::string_view word = rest.front();
    rest = rest.subspan(1);
    return word;
  }

  std::string_view value() {
    if (attached) return *std::exchange(attached, std::nullopt);
    if (rest.empty()) reject("{} needs a value", option);
    return take_word();
  }

  int count() {
    const auto text = value();
    const auto number = to_number(text);
    if (!number || *number < 1) reject("{} needs a positive whole number, not '{}'", option, text);
    return *number;
  }

  Halves assignment() {
    const auto text = value();
    if (text.empty() || text.front() == '=') reject("{} needs the name of a variable, not '{}'", option, text);
    return cut(text, '=');
  }

  void set_variable(Variables& variables) {
    const auto [name, given] = assignment();
    variables[std::string{name}] = given ? *given : value();
  }

  // With no value there is nothing to do, as ranks inherit the whole environment.
  void export_variable() {
    const auto [name, given] = assignment();
    if (given) (parts.size() == 1 ? options.variables : program().variables)[std::string{name}] = *given;
  }

  void add_hosts(const std::vector<Host>& hosts) {
    parts.back().hosts.insert(parts.back().hosts.end(), hosts.begin(), hosts.end());
  }
};

double parse_timeout_s(std::string_view source, std::string_view text) {
  const auto seconds = to_number<double>(text);
  if (!seconds || !(*seconds >= 0)) reject("{} needs a number of seconds, not '{}'", source, text);
  return std::min(*seconds, longest_timeout_s);
}

// On one host these all mean "in order". Any other placement would silently not happen.
void check_mapping(Parser& parser) {
  const auto text = parser.value();
  const std::string lower = lowercase(text);
  for (const auto word : split(lower, ":,")) {
    if (word != "slot" && word != "core" && word != "node" && word != "oversubscribe") {
      reject("{} {} is not supported: place ranks with --bind-to", parser.option, text);
    }
  }
}

std::string help();

struct Option {
  std::string_view names;
  std::string_view operands;
  std::string_view meaning;
  void (*apply)(Parser&);
};

constexpr Option table[] = {
    {"-n -np -c", "N", "start N ranks of this program (default: the hosts' slots, or 1)",
     [](Parser& p) { p.program().count = p.count(); }},
    {"-wdir -wd", "DIR", "run this program in DIR", [](Parser& p) { p.program().directory = p.value(); }},
    {"-path", "DIRS", "look for this program in DIRS before PATH",
     [](Parser& p) { p.program().search_path = p.value(); }},
    {"-env", "NAME VALUE", "set a variable for this program", [](Parser& p) { p.set_variable(p.program().variables); }},
    {"-genv", "NAME VALUE", "set a variable for every program", [](Parser& p) { p.set_variable(p.options.variables); }},
    {"-x", "NAME[=VALUE]", "as -genv before the first program, as -env after it",
     [](Parser& p) { p.export_variable(); }},
    {"--bind-to", "LEVEL", "none, hwthread, core, l1cache, l2cache, l3cache, numa or package",
     [](Parser& p) { p.options.binding = parse_binding(p.value()); }},
    {"--report-bindings", "", "show the processors of each rank", [](Parser& p) { p.options.report_bindings = true; }},
    {"-l --tag-output -prepend-rank", "", "start each line of output with its rank",
     [](Parser& p) { p.options.tag_output = true; }},
    {"--timeout", "SECONDS", "end the job after this long (also MPIEXEC_TIMEOUT)",
     [](Parser& p) { p.options.timeout_s = parse_timeout_s(p.option, p.value()); }},
    {"-host -hosts -H", "NAME[:SLOTS],...", "hosts, which must all be this one",
     [](Parser& p) { p.add_hosts(parse_host_list(p.value())); }},
    {"-hostfile -machinefile -f", "FILE", "the same from a file, in MPICH's or Open MPI's form",
     [](Parser& p) { p.add_hosts(read_host_file(std::string{p.value()})); }},
    {"-ppn -N -npernode", "N", "the number of ranks where -n is not given",
     [](Parser& p) { p.ranks_per_host = p.count(); }},
    {"-usize", "N", "the value of MPI_UNIVERSE_SIZE", [](Parser& p) { p.options.universe_size = p.count(); }},
    {"--map-by", "slot|core|node", "accepted; ranks are always placed in order", check_mapping},
    {"-prefix", "DIR", "accepted; it matters only on other hosts", [](Parser& p) { p.value(); }},
    {"--oversubscribe --allow-run-as-root", "", "accepted; always allowed", [](Parser&) {}},
    {"-genvall -envall", "", "accepted; ranks inherit every variable", [](Parser&) {}},
    {"-genvlist -envlist", "NAMES", "likewise", [](Parser& p) { p.value(); }},
    {"-V --version", "", "show the version", [](Parser& p) { p.options.answer = "mpiexec (Weft) " WEFT_VERSION "\n"; }},
    {"-h --help", "", "show this text", [](Parser& p) { p.options.answer = help(); }},
};

std::string help() {
  std::string text =
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
      "Starts a job on this host. Every option may have one dash or two.\n\n";
  for (const Option& option : table) {
    text += fmt::format("  {:<36} {}\n", fmt::format("{} {}", option.names, option.operands), option.meaning);
  }
  return text;
}

std::string_view without_dashes(std::string_view word) { return word.substr(word.starts_with("--") ? 2 : 1); }

const Option& find_option(std::string_view typed) {
  for (const Option& option : table) {
    for (const auto name : split(option.names, " ")) {
      if (without_dashes(name) == without_dashes(typed)) return option;
    }
  }
  reject("unknown option '{}' (mpiexec --help lists them)", typed);
}

void parse_part(Parser& parser) {
  parser.parts.emplace_back();
  while (!parser.rest.empty() && parser.rest.front().starts_with('-')) {
    const auto word = parser.take_word();
    if (word == "--") break;
    const auto [name, attached] = cut(word, '=');
    parser.option = name;
    parser.attached = attached;
    find_option(name).apply(parser);
    if (parser.attached) reject("{} takes no value", name);
    if (!parser.options.answer.empty()) return;
  }
  auto& arguments = parser.program().arguments;
  while (!parser.rest.empty() && parser.rest.front() != ":") arguments.emplace_back(parser.take_word());
  if (arguments.empty()) reject("no program to run (mpiexec --help shows how to name one)");
}

int slots_of(const std::vector<Host>& hosts) {
  long long slots = 0;
  for (const Host& host : hosts) slots += host.slots;
  return static_cast<int>(std::min<long long>(slots, INT_MAX));
}

std::string shell_word(std::string_view word) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("_-+=/.,:@", c) != nullptr; };
  if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) return std::string{word};
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string{"'\\''"} : std::string{c};
  return quoted + "'";
}

[[noreturn]] void refer_to_other_launchers(const Parser& parser, const std::string& other_host) {
  std::string names;
  std::string names_with_slots;
  std::string commands;
  for (const auto& [program, hosts] : parser.parts) {
    for (const Host& host : hosts) {
      const auto seen = split(names, ",");
      if (std::find(seen.begin(), seen.end(), host.name) == seen.end()) names += fmt::format(",{}", host.name);
      names_with_slots +=
          host.slots == 1 ? fmt::format(",{}", host.name) : fmt::format(",{}:{}", host.name, host.slots);
    }
    std::string command = fmt::format("{} -n {}", commands.empty() ? "" : " :", program.count);
    for (const std::string& word : program.arguments) command += fmt::format(" {}", shell_word(word));
    commands += command;
  }
  reject(
      "'{}' is not this host, and this launcher starts ranks on this host only.\n"
      "The same program runs on several hosts under MPICH's Hydra or under Slurm:\n"
      "  mpiexec.hydra -hosts {}{}\n"
      "  srun --mpi=pmi2 --nodelist={}{}",
      other_host, shell_word(names_with_slots.substr(1)), commands, shell_word(names.substr(1)), commands);
}

Options finish(Parser& parser) {
  Options& options = parser.options;
  std::vector<Host> all_hosts;
  for (auto& [program, hosts] : parser.parts) {
    const int by_hosts = hosts.empty() ? 1 : slots_of(hosts);
    if (program.count == 0) program.count = parser.ranks_per_host != 0 ? parser.ranks_per_host : by_hosts;
    program.variables.insert(options.variables.begin(), options.variables.end());
    options.programs.push_back(program);
    all_hosts.insert(all_hosts.end(), hosts.begin(), hosts.end());
  }
  for (const Host& host : all_hosts) {
    if (!is_this_host(host.name)) refer_to_other_launchers(parser, host.name);
  }
  if (options.universe_size == 0) options.universe_size = slots_of(all_hosts);
  return std::move(options);
}

}  // namespace

Options parse_options(std::span<const std::string> words) {
  Parser parser{.rest = words};
  parser.options.adopts = words.size() == 1 && words.front() == "--adopt";
  if (parser.options.adopts) return std::move(parser.options);
  if (const char* limit = std::getenv("MPIEXEC_TIMEOUT"); limit != nullptr && *limit != '\0') {
    parser.options.timeout_s = parse_timeout_s("MPIEXEC_TIMEOUT", limit);
  }
  for (;; parser.take_word()) {
    parse_part(parser);
    if (!parser.options.answer.empty()) return std::move(parser.options);
    if (parser.rest.empty()) return finish(parser);
  }
}

}  // namespace weft::mpiexec
