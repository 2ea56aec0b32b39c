#pragma once

#include "core/base/copy.hpp"
#include "core/worker/remote_protocol.hpp"
#include "core/worker/sending.hpp"

// The holder's side of remote memory.

namespace weft::detail {

RemoteSide& remote_side(Link& link);

void send_remote(Link& link, RemoteVerb verb, std::uint64_t tag, const ControlWords& words = {}) noexcept;

inline std::uint64_t place_of(const Access& access) noexcept {
  return Place{access.where.region, access.where.offset}.word();
}

/// Makes that region's window the one last used, if it has one.
[[nodiscard]] bool recall_window(RemoteSide& side, std::uint64_t region) noexcept;

/// Null unless that key has been opened.
[[gnu::always_inline]] inline const Window* find_window(RemoteSide& side, const RemoteSpan& key) noexcept {
  if (!side.last_used || side.last_used->region != key.region) [[unlikely]] {
    if (!recall_window(side, key.region)) return nullptr;
  }
  return side.last_used->secret == key.secret ? side.last_used : nullptr;
}

[[gnu::always_inline]] inline Errc fault_in(const Access& access, const Grant& grant) noexcept {
  const RemoteSpan& where = access.where;
  if (access.size > where.size || where.offset > grant.size || access.size > grant.size - where.offset)
    return Errc::out_of_bounds;
  const bool atomic = access.kind > Access::Kind::get;
  return atomic && ((grant.skew + where.offset) & (access.size - 1)) != 0 ? Errc::misaligned : no_error;
}

/// Does a valid access with plain loads and stores, if the region can be mapped here.
[[gnu::always_inline]] inline bool access_mapped(Link& link, const Window& window, const Access& access) noexcept {
  if (!window.mapped) return false;
  std::byte* const target = window.mapped.at(access.where.offset);
  if (access.kind > Access::Kind::get) {
    apply_atomic(target, access);
  } else {
    access.kind == Access::Kind::put ? copy_bytes(target, access.data, access.size)
                                     : copy_bytes(access.data, target, access.size);
  }
  ++link.traffic.direct_accesses;
  return true;
}

/// Sends a valid put as one frame, if that is the best way and there is room.
[[nodiscard]] bool put_at_once(Link& link, ConstBuffer data, std::uint64_t place) noexcept;

/// The short way: no operation. Returns false, having done nothing, if the access must go the long way.
[[gnu::always_inline]] inline bool access_at_once(Link& link, const Access& access) noexcept {
  RemoteSide* const side = link.remote.get();
  if (!side || !link.listening || !is_empty(side->waiting)) [[unlikely]]
    return false;
  if (access.kind == Access::Kind::flush) {
    // Orders the stores to mapped regions before whatever tells the owner of them.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return side->under_way == 0 && !side->unflushed;
  }
  const Window* const window = find_window(*side, access.where);
  if (!window || fault_in(access, window->grant) != no_error) [[unlikely]]
    return false;
  return access_mapped(link, *window, access) ||
         (access.kind == Access::Kind::put && put_at_once(link, {access.data, access.size}, place_of(access)));
}

[[nodiscard]] Operation& post_access(Link& link, const Access& access);

/// The owner withdraws a region. Returns false if this side has never asked for any.
[[nodiscard]] bool on_revoke(Link& link, std::uint64_t region) noexcept;

}  // namespace weft::detail
