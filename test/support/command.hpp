#pragma once

#include <sys/types.h>

#include <chrono>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weft::test {

struct CommandOptions {
  std::string input{};                     ///< All of standard input.
  std::vector<std::string> environment{};  ///< "NAME=value" sets a variable, and a bare "NAME" removes it.
  std::string directory{};
  std::chrono::milliseconds deadline = std::chrono::seconds{60};
  /// Run on a new controlling terminal, which `type` writes to and which receives both streams, as `out`.
  bool terminal = false;
};

struct CommandResult {
  int status = -1;  ///< The exit code, or 128 plus the signal. -1 if the deadline passed.
  bool timed_out = false;
  std::string out;
  std::string err;
};

/// For a failing test's message: `EXPECT_EQ(result.status, 0) << result`.
std::ostream& operator<<(std::ostream& stream, const CommandResult& result);

/// A program running in a session of its own, with default signals. Its process group is killed at the deadline, or
/// when this is destroyed.
class Command {
 public:
  explicit Command(const std::vector<std::string>& arguments, const CommandOptions& options = {});
  ~Command();

  [[nodiscard]] pid_t pid() const;

  /// Waits until standard output holds `text` that many times. False if it closes or the deadline passes first.
  [[nodiscard]] bool wait_for_output(std::string_view text, int times = 1);

  /// Standard output so far.
  [[nodiscard]] const std::string& output() const;

  void type(std::string_view keys);

  /// Waits until the program has exited and everything that held its output has closed it.
  CommandResult finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs a program, found by PATH, to its end.
CommandResult run_command(const std::vector<std::string>& arguments, const CommandOptions& options = {});

}  // namespace weft::test
