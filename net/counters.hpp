#pragma once

#include <cstdint>

namespace weft::detail::net {

/// What one worker's port has done. docs/tcp.md explains each.
struct Counters {
  std::uint64_t io_uring_bytes = 0;
  std::uint64_t io_uring_calls = 0;
  std::uint64_t direct_bytes = 0;
  std::uint64_t direct_calls = 0;
  std::uint64_t readiness_calls = 0;
  std::uint64_t writes = 0;
  std::uint64_t in_place_bytes = 0;
  std::uint64_t strangers = 0;
};

}  // namespace weft::detail::net
