#pragma once

#include <cstddef>
#include <cstdint>

#include "core/worker/link.hpp"

// Flow control. Bytes that are sent before they have matched spend the link's credit, and matching them earns it back.
// So a receiver holds no more unexpected data than it has lent: a floor for each link, and shares of one pool.

namespace weft::detail {

inline constexpr std::int64_t credit_floor = 64 << 10;

/// What a message costs: its bytes, and the memory that keeps it while it is unexpected.
constexpr std::int64_t credit_cost(std::size_t size) noexcept { return static_cast<std::int64_t>(size) + 176; }

void open_account(Link& link) noexcept;

/// Gives what the link has borrowed back to the pool.
void close_account(Link& link) noexcept;

void return_credit(Link& link) noexcept;

/// Notes that messages which came on that much credit have matched or been dropped.
[[gnu::always_inline]] inline void earn_credit(Link& link, std::int64_t amount) noexcept {
  if ((link.until_return -= amount) <= 0) [[unlikely]]
    return_credit(link);
}

/// Answers `need_credit`.
void lend_credit(Link& link) noexcept;

}  // namespace weft::detail
