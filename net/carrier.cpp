#include "net/carrier.hpp"

#include <algorithm>

namespace weft::detail::net {
namespace {

/// The calls for one buffer are cheaper, as the kernel has no list to fetch.
ssize_t call_directly(Transfer& transfer) noexcept {
  const iovec& first = transfer.parts.front();
  const bool single = transfer.message.msg_iovlen == 1;
  if (transfer.direction == Transfer::Direction::in) {
    return single ? ::recv(transfer.socket, first.iov_base, first.iov_len, 0)
                  : ::recvmsg(transfer.socket, &transfer.message, 0);
  }
  return single ? ::send(transfer.socket, first.iov_base, first.iov_len, MSG_NOSIGNAL)
                : ::sendmsg(transfer.socket, &transfer.message, MSG_NOSIGNAL);
}

std::uint64_t bytes_moved(const Transfer& transfer) noexcept {
  return static_cast<std::uint64_t>(std::max<ssize_t>(transfer.result, 0));
}

}  // namespace

void Carrier::run(Transfer& transfer) noexcept {
  const ssize_t moved = call_directly(transfer);
  transfer.result = moved < 0 ? -errno : moved;
  ++counters_.direct_calls;
  counters_.direct_bytes += bytes_moved(transfer);
}

void Carrier::run(std::span<Transfer> transfers) noexcept {
  const std::size_t made = io_uring_ && transfers.size() > 1 ? run_together(transfers) : 0;
  for (Transfer& transfer : transfers.subspan(made)) run(transfer);
}

std::size_t Carrier::run_together(std::span<Transfer> transfers) noexcept {
  try {
    if (!ring_) ring_.emplace();
  } catch (const std::exception&) {
    io_uring_ = false;
    return 0;
  }
  const std::size_t made = ring_->run(transfers);
  ++counters_.io_uring_calls;
  for (const Transfer& transfer : transfers.first(made)) counters_.io_uring_bytes += bytes_moved(transfer);
  if (made < transfers.size()) {
    io_uring_ = false;
    ring_.reset();
  }
  return made;
}

}  // namespace weft::detail::net
