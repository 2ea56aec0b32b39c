#pragma once

#include <string_view>

#include "api/mpi/error.hpp"

namespace weft::mpi {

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
