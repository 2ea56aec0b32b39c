#pragma once

#include <span>
#include <string>
#include <vector>

#include "api/tools/mpiexec/binding.hpp"
#include "api/tools/mpiexec/program.hpp"

namespace weft::mpiexec {

struct Options {
  std::string answer;  ///< For --help and --version: print this and start nothing.
  std::vector<Program> programs;
  Variables variables;  ///< Those for every program. Each program's own already include them.
  Binding binding = Binding::share_out;
  bool report_bindings = false;
  bool tag_output = false;
  bool adopts = false;    ///< The first job is the process that started the launcher, and there are no programs.
  double timeout_s = 0;   ///< Zero for no limit.
  int universe_size = 0;  ///< Zero unless given, directly or as the slots of hosts.
};

/// Throws LaunchError for a command line that is wrong, or that names another host.
Options parse_options(std::span<const std::string> words);

}  // namespace weft::mpiexec
