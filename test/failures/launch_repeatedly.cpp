// Runs a command many times, and stops at the first launch that fails, hangs or writes to standard error. An argument
// that ends in "={}" gets the number of the launch there, from 1.

#include <cstdlib>
#include <iostream>

#include "test/support/command.hpp"

int main(int argc, char** argv) {
  const long count = argc > 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (count <= 0) {
    std::cerr << "usage: launch_repeatedly COUNT COMMAND...\n";
    return 2;
  }
  const auto start = std::chrono::steady_clock::now();
  for (long launch = 1; launch <= count; ++launch) {
    std::vector<std::string> command{argv + 2, argv + argc};
    for (std::string& word : command) {
      if (word.ends_with("={}")) word.replace(word.size() - 2, 2, std::to_string(launch));
    }
    const auto result = weft::test::run_command(command);
    if (result.status != 0 || !result.err.empty()) {
      std::cerr << "launch " << launch << " of " << count << " failed: " << result << '\n';
      return 1;
    }
  }
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << count << " launches, " << elapsed.count() / static_cast<double>(count) << " ms each\n";
}
