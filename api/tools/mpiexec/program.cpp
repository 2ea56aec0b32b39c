#include "api/tools/mpiexec/program.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/text.hpp"

namespace weft::mpiexec {
namespace {

std::string within(std::string_view directory, std::string_view path) {
  if (path.starts_with('/') || directory.empty()) return std::string{path};
  return fmt::format("{}/{}", directory, path);
}

std::string absolute(const std::string& path) {
  std::array<char, PATH_MAX> here{};
  return ::getcwd(here.data(), here.size()) != nullptr ? within(here.data(), path) : path;
}

std::string usable_directory(const std::string& directory) {
  std::array<char, PATH_MAX> real{};
  if (::access(within(directory, ".").c_str(), X_OK) == 0 && ::realpath(directory.c_str(), real.data()) != nullptr) {
    return real.data();
  }
  const int code = errno;
  throw LaunchError{status_usage, code,
                    fmt::format("cannot use '{}' as the working directory: {}", directory, std::strerror(code))};
}

/// Zero if the file can be run, else an errno value.
int obstacle_to_running(const std::string& file) {
  struct stat info{};
  if (::stat(file.c_str(), &info) != 0) return errno == ENOTDIR || errno == EACCES ? ENOENT : errno;
  if (S_ISDIR(info.st_mode)) return EISDIR;
  return ::access(file.c_str(), X_OK) == 0 ? 0 : errno;
}

std::string_view path_variable(const Program& program) {
  if (const auto set = program.variables.find("PATH"); set != program.variables.end()) return set->second;
  const char* inherited = std::getenv("PATH");
  return inherited != nullptr ? inherited : "/usr/local/bin:/usr/bin:/bin";
}

// Unlike a shell, MPI launchers also find a bare name in the current directory.
std::vector<std::string> candidates(const Program& program) {
  const std::string& name = program.arguments.front();
  std::vector<std::string> files;
  if (name.find('/') == std::string::npos) {
    for (const std::string_view list : {std::string_view{program.search_path}, path_variable(program)}) {
      for (const auto folder : split(list, ":")) files.push_back(within(folder, name));
    }
  }
  if (!program.directory.empty()) files.push_back(within(program.directory, name));
  files.push_back(name);
  return files;
}

std::string find_file(const Program& program) {
  const std::string& name = program.arguments.front();
  int code = ENOENT;
  for (const std::string& file : name.empty() ? std::vector<std::string>{} : candidates(program)) {
    const int obstacle = obstacle_to_running(file);
    if (obstacle == 0) return program.directory.empty() ? file : absolute(file);
    if (code == ENOENT) code = obstacle;
  }
  throw LaunchError{code == ENOENT ? status_not_found : status_cannot_run, code,
                    fmt::format("cannot run '{}': {}", name, std::strerror(code))};
}

// What an outer launcher told this process about its own place would mislead the ranks.
bool describes_a_rank(std::string_view name) {
  constexpr std::array<std::string_view, 11> names{"PMI_FD",         "PMI_PORT",        "PMI_ID",         "PMI_RANK",
                                                   "PMI_SIZE",       "PMI_SPAWNED",     "PMI_JOBID",      "PMIX_RANK",
                                                   "PMIX_NAMESPACE", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"};
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::vector<std::string> environment_of(const Program& program) {
  Variables variables = program.variables;
  if (!program.directory.empty()) variables["PWD"] = program.directory;
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto name = cut(*entry, '=').before;
    if (!describes_a_rank(name) && !variables.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) {
    if (!describes_a_rank(name)) entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

}  // namespace

Executable locate(Program program) {
  if (!program.directory.empty()) program.directory = usable_directory(program.directory);
  std::string file = find_file(program);
  std::vector<std::string> environment = environment_of(program);
  return {std::move(program), std::move(file), std::move(environment)};
}

}  // namespace weft::mpiexec
