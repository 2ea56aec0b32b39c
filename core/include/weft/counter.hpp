#pragma once

#include <cstdint>
#include <string_view>

namespace weft {

/// A running total. Its name lasts for ever. That of a transport's starts with the transport's: "tcp.direct_bytes".
struct Counter {
  std::string_view name;
  std::uint64_t value = 0;
};

}  // namespace weft
