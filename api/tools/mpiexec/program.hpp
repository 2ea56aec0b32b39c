#pragma once

#include <map>
#include <string>
#include <vector>

namespace weft::mpiexec {

using Variables = std::map<std::string, std::string, std::less<>>;

/// One part of `a : b`, or one command of a spawn.
struct Program {
  int count = 0;
  std::vector<std::string> arguments;  ///< The first is the program's name.
  std::string directory;               ///< Empty for the launcher's own.
  std::string search_path;             ///< Searched before PATH.
  Variables variables;                 ///< Set on top of the launcher's environment.
};

/// A program that has been found, and all that its ranks have in common.
struct Executable {
  Program program;
  std::string file;
  std::vector<std::string> environment;
};

/// Throws LaunchError if the directory or the program is missing or cannot be used.
Executable locate(Program program);

}  // namespace weft::mpiexec
