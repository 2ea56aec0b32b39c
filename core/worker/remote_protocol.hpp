#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <unordered_map>
#include <unordered_set>
#include <weft/remote.hpp>

#include "core/base/list.hpp"
#include "core/transport/transport.hpp"

// What the two sides of remote memory share. A holder opens a key before its first use. Where it then cannot reach the
// memory itself, a put is a message in the space of puts, and all else is a `remote` frame that the owner's worker
// serves as it arrives. The owner keeps a region until every holder has answered `revoke`, so an access that the holder
// has checked cannot fail there.

namespace weft::detail {

/// What a `remote` frame asks, in place of its space. Its tag is that of the reply, or else the region.
enum class RemoteVerb : std::uint32_t {
  // Their words are the place, the size, the operand and the expected value.
  get = static_cast<std::uint32_t>(Access::Kind::get),
  fetch_add = static_cast<std::uint32_t>(Access::Kind::fetch_add),
  swap = static_cast<std::uint32_t>(Access::Kind::swap),
  compare_swap = static_cast<std::uint32_t>(Access::Kind::compare_swap),
  flush,
  open,  ///< The words are the region and its secret, and the outcome is a Grant.
  revoke,
  released,
};

/// A region and an offset in one word, which is also the tag of a put.
struct Place {
  std::uint64_t region;
  std::uint64_t offset;

  static constexpr Place of(std::uint64_t word) noexcept { return {word >> 44, word & max_region_bytes}; }
  [[nodiscard]] constexpr std::uint64_t word() const noexcept { return region << 44 | offset; }
};

struct Grant {
  std::uint64_t size;
  std::uint64_t skew;  ///< The low bits of the region's address, which decide what is aligned.
  Exposure exposure;
};

/// A peer's region whose key has been opened.
struct Window {
  std::uint64_t region = 0;
  std::uint64_t secret = 0;
  Grant grant{};
  Projection mapped{};  ///< It is the channel's, and so valid only while the link is open.

  [[nodiscard]] bool opens(const RemoteSpan& key) const noexcept {
    return region == key.region && secret == key.secret;
  }
};

/// A link's part in remote memory.
struct RemoteSide {
  struct Waiting {};

  // As a holder.
  std::unordered_map<std::uint64_t, Window> windows;
  const Window* last_used = nullptr;
  List<Hook<Waiting>, Waiting> waiting;  ///< Accesses that have not started, and flushes that have not ended.
  std::size_t under_way = 0;             ///< Those that have started.
  bool unflushed = false;                ///< The owner may have puts still to serve.

  // As an owner.
  std::unordered_set<std::uint64_t> lent;
};

template <class Word>
[[gnu::always_inline]] inline void apply_atomic_to(Word& target, const Access& access) noexcept {
  const std::atomic_ref word{target};
  const auto operand = static_cast<Word>(access.operand);
  auto old = static_cast<Word>(access.expected);
  if (access.kind == Access::Kind::compare_swap) {
    word.compare_exchange_strong(old, operand);
  } else {
    old = access.kind == Access::Kind::fetch_add ? word.fetch_add(operand) : word.exchange(operand);
  }
  std::memcpy(access.data, &old, sizeof old);
}

/// The holder and the owner both use the processor's atomics, and never an adapter's, which are not atomic with those.
[[gnu::always_inline]] inline void apply_atomic(std::byte* word, const Access& access) noexcept {
  access.size == sizeof(std::uint64_t) ? apply_atomic_to(*reinterpret_cast<std::uint64_t*>(word), access)
                                       : apply_atomic_to(*reinterpret_cast<std::uint32_t*>(word), access);
}

}  // namespace weft::detail
