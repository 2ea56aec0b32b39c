#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::mpiexec {

/// Empty unless all of `text` is a number that fits.
template <class Number = int>
std::optional<Number> to_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// The non-empty pieces between any of `separators`.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (auto start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const auto end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

struct Halves {
  std::string_view before;
  std::optional<std::string_view> after;
};

inline Halves cut(std::string_view text, char separator) {
  const auto at = text.find(separator);
  if (at == std::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, at), text.substr(at + 1)};
}

inline std::string lowercase(std::string_view text) {
  std::string result{text};
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

/// The start of text that may be anything at all, fit to be quoted in a one-line message.
inline std::string excerpt(std::string_view text, std::size_t limit = 80) {
  std::string result{text.substr(0, limit)};
  std::replace_if(result.begin(), result.end(), [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return text.size() > limit ? result + "..." : result;
}

}  // namespace weft::mpiexec
