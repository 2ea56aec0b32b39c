#pragma once

#include <string_view>

#include "api/mpi/error.hpp"

namespace weft::mpi {

inline std::string_view trimmed(std::string_view text) noexcept {
  constexpr const char* blanks = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(blanks) + 1);
  return text.empty() ? text : text.substr(text.find_first_not_of(blanks));
}

/// Copies what fits, with a terminator, into `capacity` characters (at least one). Returns the length copied.
inline int copy_text(std::string_view text, char* out, std::size_t capacity) noexcept {
  const std::size_t length = text.copy(out, capacity - 1);
  out[length] = '\0';
  return static_cast<int>(length);
}

/// Fills in the usual pair of a string argument called `name` and its `resultlen`.
inline void return_text(std::string_view text, char* out, const char* name, std::size_t capacity, int* resultlen) {
  int& length = required(resultlen, "resultlen");
  length = copy_text(text, &required(out, name), capacity);
}

}  // namespace weft::mpi
