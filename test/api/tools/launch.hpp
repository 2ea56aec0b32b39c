#pragma once

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "test/support/command.hpp"

namespace weft::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

inline const std::string bin_dir = WEFT_BIN_DIR;
inline const std::string launcher = bin_dir + "/mpiexec";
inline const std::string client = WEFT_PMI_CLIENT;

inline Words with_launcher(Words words) {
  words.insert(words.begin(), launcher);
  return words;
}

inline CommandResult launch(const Words& words, const CommandOptions& options = {}) {
  return run_command(with_launcher(words), options);
}

/// A bash script in which `mpiexec` and the compiler wrappers are the ones under test, and `$client` is pmi_client.
inline Words script(const std::string& text) {
  return {"bash", "-c", "PATH=$1:$PATH client=$2\n" + text, "bash", bin_dir, client};
}

inline Words sorted_lines(const std::string& text) {
  Words lines;
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  std::sort(lines.begin(), lines.end());
  return lines;
}

/// Expects that status, and those words on standard error.
inline void expect_failure(const CommandResult& result, int status, const std::string& words) {
  EXPECT_EQ(result.status, status) << result;
  EXPECT_THAT(result.err, HasSubstr(words));
}

/// Expects success with those lines, in any order, and no complaint.
inline void expect_lines(const CommandResult& result, Words lines) {
  std::sort(lines.begin(), lines.end());
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(sorted_lines(result.out), lines);
  EXPECT_EQ(result.err, "");
}

/// A folder that lasts as long as the test.
class Scratch {
 public:
  Scratch() : path{(std::filesystem::canonical(testing::TempDir()) / "weft-XXXXXX").string()} {
    if (::mkdtemp(path.data()) == nullptr) throw std::system_error{errno, std::generic_category(), path};
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string file(const std::string& name, const std::string& text, mode_t mode = 0644) const {
    std::string full = path + '/' + name;
    std::ofstream{full} << text;
    ::chmod(full.c_str(), mode);
    return full;
  }

  std::string fifo(const std::string& name) const {
    std::string full = path + '/' + name;
    ::mkfifo(full.c_str(), 0600);
    return full;
  }

  std::string path;
};

}  // namespace weft::test
