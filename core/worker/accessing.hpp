#pragma once

#include "core/base/copy.hpp"
#include "core/worker/remote_protocol.hpp"
#include "core/worker/sending.hpp"

// The holder's side of remote memory.

namespace weft::detail {

RemoteSide& remote_side(Link& link);

void send_remote(Link& link, RemoteVerb verb, std::uint64_t tag, const ControlWords& words = {}) noexcept;

/// Whether an access may start now, with no other before it.
[[gnu::always_inline]] inline bool is_ready_for_access(const Link& link) noexcept {
  return link.remote && link.listening && is_empty(link.remote->waiting);
}

[[gnu::always_inline]] inline Errc fault_in(const Access& access, const Grant& grant) noexcept {
  const RemoteSpan& where = access.where;
  if (access.size > where.size || where.offset > grant.size || access.size > grant.size - where.offset)
    return Errc::out_of_bounds;
  const bool atomic = access.kind > Access::Kind::get;
  return atomic && ((grant.skew + where.offset) & (access.size - 1)) != 0 ? Errc::misaligned : no_error;
}

/// The short way: no operation. Returns false, having done nothing, if the access must go the long way.
[[nodiscard]] bool access_at_once(Link& link, const Access& access) noexcept;

[[nodiscard]] Operation& post_access(Link& link, const Access& access);

/// The owner withdraws a region. Returns false if this side has never asked for any.
[[nodiscard]] bool on_revoke(Link& link, std::uint64_t region) noexcept;

}  // namespace weft::detail
