#pragma once

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "core/os/check.hpp"

// What launchers tell a rank, in its environment and in their replies.

namespace weft::detail {

/// Nothing unless all of the text is a number that is not negative.
[[nodiscard]] inline std::optional<int> parse_count(std::string_view text) noexcept {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() && value >= 0 ? std::optional{value} : std::nullopt;
}

/// Empty if it is not set.
[[nodiscard]] inline std::string_view variable(const char* name) noexcept {
  const char* found = std::getenv(name);
  return found ? found : "";
}

[[nodiscard]] inline int required_count(const char* name) {
  if (const auto count = parse_count(variable(name))) return *count;
  fail(Errc::launcher,
       fmt::format("the launcher should have set {} to a number, and it is \"{}\"", name, variable(name)));
}

}  // namespace weft::detail
