#pragma once

#include <sys/random.h>

#include <cstdint>

#include "core/os/check.hpp"

namespace weft::detail {

inline std::uint64_t random_id() {
  std::uint64_t id = 0;
  check(::getrandom(&id, sizeof id, 0), "getrandom");
  return id;
}

}  // namespace weft::detail
