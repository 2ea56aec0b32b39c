#pragma once

#include <string>
#include <vector>

namespace weft {

/// What a launcher is to start. An empty field leaves the choice to it.
struct NewJob {
  std::string command;
  std::vector<std::string> arguments{};
  int count = 1;
  std::string host{};
  std::string directory{};    ///< The working directory, relative to the caller's, which is the default.
  std::string search_path{};  ///< Where to look for the command.
};

}  // namespace weft
