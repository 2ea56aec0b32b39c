#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

/// A running total. Its name starts with that of its transport, as in "tcp.direct_bytes", and lasts for ever.
struct Counter {
  std::string_view name;
  std::uint64_t value = 0;
};

}  // namespace weft
