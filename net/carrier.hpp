#pragma once

#include <optional>
#include <span>

#include "net/counters.hpp"
#include "net/ring.hpp"
#include "net/transfer.hpp"

namespace weft::detail::net {

/// Makes transfers: several at once through io_uring, and a lone one, or all where io_uring is denied, by direct calls.
class Carrier {
 public:
  static constexpr std::size_t largest_batch = BatchRing::capacity;

  Carrier(bool io_uring, Counters& counters) noexcept : io_uring_{io_uring}, counters_{counters} {}

  void run(Transfer& transfer) noexcept;
  void run(std::span<Transfer> transfers) noexcept;

 private:
  std::size_t run_together(std::span<Transfer> transfers) noexcept;

  bool io_uring_;
  std::optional<BatchRing> ring_;  // Made at the first batch.
  Counters& counters_;
};

}  // namespace weft::detail::net
