#pragma once

#include <chrono>
#include <cstdint>

#include "core/os/fd.hpp"

namespace weft::detail::net {

enum class Hearing : std::uint8_t {
  settled,  ///< Every byte has been acknowledged, so keepalive is on watch.
  awaited,
  silent,  ///< The other host has ignored repeated packets, and said nothing for the limit.
};

/// Does for a connection with bytes in flight what keepalive does for an idle one. TCP_USER_TIMEOUT cannot: it also
/// fails a peer that is stopped with a full window, although its kernel answers every probe.
[[nodiscard]] Hearing hearing_of(const Fd& socket, std::chrono::seconds limit) noexcept;

}  // namespace weft::detail::net
