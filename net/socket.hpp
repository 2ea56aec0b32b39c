#pragma once

#include <chrono>

#include "core/os/fd.hpp"
#include "net/address.hpp"

// TCP sockets. Every one is non-blocking, closed on exec, and sends without delay. Failures are thrown as system
// errors.

namespace weft::detail::net {

/// False if the kernel was built or booted without it, or a sandbox hides it.
[[nodiscard]] bool has_ipv6();

/// Port 0 asks for a free one. A listener on `Address::any(AF_INET6)` also accepts IPv4.
[[nodiscard]] Fd listen_on(const Address& address);

/// The next connection that waits, or no descriptor if none does. Throws if descriptors or memory have run out.
[[nodiscard]] Fd accept_from(const Fd& listener);

/// The attempt has ended when the socket is writable, and `take_error` then says how.
[[nodiscard]] Fd start_connecting(const Address& remote);

/// Returns and clears the socket's pending `errno`, or 0.
[[nodiscard]] int take_error(const Fd& socket) noexcept;

[[nodiscard]] Address local_address(const Fd& socket);
[[nodiscard]] Address remote_address(const Fd& socket);

/// Fails an idle connection whose other host has been silent for about `limit`. That host's kernel answers for a
/// process that is stopped. A limit of 0 is none, here and below.
void keep_alive(const Fd& socket, std::chrono::seconds limit);

/// Fails a connection whose bytes have gone unacknowledged for `limit`. Linux counts a full receive window as that too,
/// so it suits only a connection that never sends more than a stopped peer's kernel will hold.
void limit_unacknowledged(const Fd& socket, std::chrono::seconds limit);

}  // namespace weft::detail::net
