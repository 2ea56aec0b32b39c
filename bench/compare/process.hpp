#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace weft::compare {

using Words = std::vector<std::string>;

struct Command {
  Words environment;  ///< NAME=VALUE, on top of this process's own.
  Words arguments;

  /// As one would type it to a shell.
  [[nodiscard]] std::string text() const;
  friend bool operator==(const Command&, const Command&) = default;
};

struct Outcome {
  std::string output;
  std::string errors;
  std::string failure;  ///< Empty after an exit with status 0.
  std::chrono::duration<double, std::nano> elapsed{};
};

/// Runs a command to its end, or until it has written nothing to its standard output for `patience`. Whatever it
/// started is gone afterwards, as a rank that still spins would spoil every later sample.
Outcome run(const Command& command, std::chrono::duration<double> patience);

}  // namespace weft::compare
