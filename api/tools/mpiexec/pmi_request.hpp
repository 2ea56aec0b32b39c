#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/tools/mpiexec/program.hpp"

namespace weft::mpiexec {

/// One request of the PMI-1.1 wire protocol: a line of `name=value` words that has a `cmd`, or a block of `name=value`
/// lines from `mcmd=spawn` to `endcmd`. Bad ones throw LaunchError.
class PmiRequest {
 public:
  /// Removes the first request from `input`, if all of it has arrived.
  static std::optional<PmiRequest> take(std::string_view& input);

  [[nodiscard]] const std::string& command() const { return command_; }
  [[nodiscard]] bool has(std::string_view name) const { return fields_.contains(name); }
  [[nodiscard]] const std::string& text(std::string_view name) const;
  [[nodiscard]] int number(std::string_view name) const;

 private:
  void read_words(std::string_view line);
  void read_lines(std::string_view block);

  std::string command_;
  Variables fields_;
};

/// A spawn, which arrives as one request for each of its programs.
struct SpawnRequest {
  std::vector<Program> programs;
  std::vector<std::string> hosts;  ///< Every `host` info value.
  Variables preput;                ///< What the new job's key space starts with.
  std::string watch_tag;           ///< The `weft_watch` info value.

  /// Returns whether that was the last part.
  bool add(const PmiRequest& part);
};

}  // namespace weft::mpiexec
