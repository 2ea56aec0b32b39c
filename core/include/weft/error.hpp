#pragma once

#include <system_error>
#include <weft/export.hpp>

namespace weft {

/// Weft's own error codes. Failed system calls keep their `errno`, in `std::system_category()`.
enum class Errc : unsigned char {
  truncated = 1,     ///< The message was longer than the receive buffer, which holds its start.
  cancelled,         ///< The operation was cancelled before it matched.
  peer_failed,       ///< The peer died, or its connection broke.
  peer_closed,       ///< The peer shut down in good order, and the operation can no longer match.
  unreachable,       ///< No connection to the peer could be made.
  protocol,          ///< The peer speaks another wire version, or sent something malformed.
  closed,            ///< This process's context has shut down.
  invalid_argument,  ///< A rank, worker index, size or pointer is out of range.
  bad_setting,       ///< A setting has an unknown name or a bad value.
  launcher,          ///< The launcher refused a request, or cannot be used.
  no_handler,        ///< The peer has no handler of that number.
  declined,          ///< The peer's handler took no payload or gave no reply, or nobody waits for a reply any more.
  bad_key,           ///< The peer has no region with that key: it is stale, forged or another worker's.
  out_of_bounds,     ///< An access reaches past the end of its remote span or region.
  misaligned,        ///< The word of an atomic does not lie at a multiple of its size.
};

WEFT_API const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(Errc code) noexcept { return {static_cast<int>(code), error_category()}; }

}  // namespace weft

template <>
struct std::is_error_code_enum<weft::Errc> : std::true_type {};
