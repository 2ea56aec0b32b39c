#pragma once

#include <gmock/gmock.h>

#include <sstream>
#include <string>
#include <vector>

#include "test/support/command.hpp"

namespace weft::test {

using Words = std::vector<std::string>;

/// Expects success, no warning of Weft's, and those lines of output in any order.
inline void expect_lines(const CommandResult& result, const Words& expected) {
  Words lines;
  std::istringstream text{result.out};
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(lines, testing::UnorderedElementsAreArray(expected)) << result;
  EXPECT_THAT(result.err, testing::Not(testing::HasSubstr("weft:")));
}

/// Expects the command to fail by itself, with all those words in its errors.
inline void expect_failure(const CommandResult& result, const Words& words) {
  EXPECT_GT(result.status, 0) << result;
  for (const std::string& word : words) EXPECT_THAT(result.err, testing::HasSubstr(word));
}

inline const Words one_rank_a_host{"rank 0 of 2: self tcp, listening", "rank 1 of 2: tcp self, listening"};

}  // namespace weft::test
