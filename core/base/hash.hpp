#pragma once

#include <boost/crc.hpp>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// The same under every compiler, which std::hash need not be.
[[nodiscard]] inline std::uint64_t stable_hash(std::string_view text) noexcept {
  boost::crc_basic<64> hash{0x42f0e1eba9ea3693, ~std::uint64_t{0}};
  hash.process_bytes(text.data(), text.size());
  return hash.checksum();
}

}  // namespace weft::detail
