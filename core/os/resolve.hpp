#pragma once

#include <netdb.h>

#include <memory>
#include <string>
#include <string_view>

namespace weft::detail {

using Resolved = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

/// The TCP addresses of "host:port" or "[IPv6]:port". A host that is not numeric is looked up, which may block, so the
/// service thread must not call this. Throws `invalid_argument` for another form, and `unreachable` for an unknown
/// host.
[[nodiscard]] Resolved resolve(std::string_view address);

/// Resolves a list of those, with commas or blanks between, to a list of numeric ones with commas.
[[nodiscard]] std::string make_numeric(std::string_view addresses);

}  // namespace weft::detail
