#include "core/worker/credit.hpp"

#include <algorithm>

#include "core/worker/sending.hpp"
#include "core/worker/worker_core.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t largest_loan = 4 << 20;
constexpr std::int64_t largest_return = 256 << 10;

std::int64_t return_step(const Link& link) noexcept { return std::min(link.window / 2, largest_return); }

std::int64_t earned(const Link& link) noexcept { return return_step(link) - link.until_return; }

void grant(Link& link, FrameKind kind, std::int64_t amount) noexcept {
  link.until_return = return_step(link);
  send_control(link, {FrameHeader::make(kind, 0, static_cast<std::uint64_t>(amount), 0)});
}

/// Takes a share of what is left, not all of it, so that the senders who come later still find some.
std::int64_t borrow(std::atomic<std::int64_t>& pool, std::int64_t wanted) noexcept {
  std::int64_t spare = pool.load(std::memory_order_relaxed);
  std::int64_t loan = 0;
  do {
    loan = std::min({wanted, std::max(spare / 4, credit_floor), spare});
  } while (loan > 0 && !pool.compare_exchange_weak(spare, spare - loan, std::memory_order_relaxed));
  return loan;
}

}  // namespace

void open_account(Link& link) noexcept {
  link.credit = link.window = credit_floor;
  link.until_return = return_step(link);
}

void close_account(Link& link) noexcept {
  link.worker.commons.spare_credit.fetch_add(std::exchange(link.window, credit_floor) - credit_floor,
                                             std::memory_order_relaxed);
}

void return_credit(Link& link) noexcept {
  std::int64_t amount = earned(link);
  if (link.state == Link::State::open && link.window > credit_floor) {
    // While the pool is low, links that are being drained pay some of their loan back.
    Commons& commons = link.worker.commons;
    if (commons.spare_credit.load(std::memory_order_relaxed) <
        static_cast<std::int64_t>(commons.settings.credit_pool_bytes / 4)) {
      const std::int64_t repaid = std::min(amount / 2, link.window - credit_floor);
      commons.spare_credit.fetch_add(repaid, std::memory_order_relaxed);
      link.window -= repaid;
      amount -= repaid;
    }
  }
  grant(link, FrameKind::credit, amount);
}

void lend_credit(Link& link) noexcept {
  const std::int64_t amount = earned(link);
  const std::int64_t loan = borrow(link.worker.commons.spare_credit, std::min(3 * link.window, largest_loan));
  link.window += loan;
  grant(link, loan > 0 ? FrameKind::credit : FrameKind::last_credit, amount + loan);
}

}  // namespace weft::detail
