#include "net/ring.hpp"

#include <liburing.h>
#include <poll.h>

#include "core/os/signalling.hpp"

namespace weft::detail::net {
namespace {

/// With MSG_DONTWAIT a request that cannot proceed fails inside the call, where it would otherwise stay pending.
void describe(io_uring_sqe* request, Transfer& transfer) noexcept {
  const iovec& first = transfer.parts.front();
  const bool single = transfer.message.msg_iovlen == 1;
  if (transfer.direction == Transfer::Direction::in) {
    single ? io_uring_prep_recv(request, transfer.socket, first.iov_base, first.iov_len, MSG_DONTWAIT)
           : io_uring_prep_recvmsg(request, transfer.socket, &transfer.message, MSG_DONTWAIT);
  } else {
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    single ? io_uring_prep_send(request, transfer.socket, first.iov_base, first.iov_len, flags)
           : io_uring_prep_sendmsg(request, transfer.socket, &transfer.message, flags);
  }
  io_uring_sqe_set_data(request, &transfer);
}

}  // namespace

Ring::Ring(unsigned entries, unsigned flags) : ring_{std::make_unique<io_uring>()} {
  const auto lock = exclude_fork();
  if (const int result = io_uring_queue_init(entries, get(), flags); result < 0)
    throw std::system_error{-result, std::system_category(), "io_uring_setup"};
  fd_ = Fd{ring_->ring_fd};
  io_uring_ring_dontfork(get());
}

Ring::~Ring() {
  if (generation_ != fork_generation()) return;
  ring_->ring_fd = -1;  // It is for `fd_` to close.
  io_uring_queue_exit(get());
}

BatchRing::BatchRing() : ring_{capacity, IORING_SETUP_SUBMIT_ALL | IORING_SETUP_COOP_TASKRUN} {}

std::size_t BatchRing::run(std::span<Transfer> transfers) noexcept {
  io_uring* const ring = ring_.get();
  for (Transfer& transfer : transfers) describe(io_uring_get_sqe(ring), transfer);
  const auto submitted = static_cast<std::size_t>(std::max(io_uring_submit(ring), 0));
  for (std::size_t ended = 0; ended < submitted;) {
    io_uring_cqe* completion = nullptr;
    if (io_uring_wait_cqe(ring, &completion) != 0) continue;
    static_cast<Transfer*>(io_uring_cqe_get_data(completion))->result = completion->res;
    io_uring_cqe_seen(ring, completion);
    ++ended;
  }
  return submitted;
}

Doorbell::Doorbell(int descriptor)
    : ring_{1, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG},
      flags_{ring_.get()->sq.kflags},
      completions_{ring_.get()->cq.ktail},
      descriptor_{descriptor} {
  static_assert(work_waits == IORING_SQ_TASKRUN);
}

bool Doorbell::set() noexcept {
  if (watching_ && !rung()) return true;
  io_uring* const ring = ring_.get();
  if (watching_) {
    if (io_uring_get_events(ring) < 0) return false;
    // With no completion, the kernel found the descriptor drained, and watches on.
    io_uring_cqe* completion = nullptr;
    if (io_uring_cq_ready(ring) == 0 || io_uring_peek_cqe(ring, &completion) != 0) return true;
    const bool failed = completion->res < 0;
    io_uring_cqe_seen(ring, completion);
    ++completions_seen_;
    if (failed) return false;
  }
  io_uring_prep_poll_add(io_uring_get_sqe(ring), descriptor_, POLLIN);
  watching_ = true;
  return io_uring_submit(ring) == 1;
}

std::string io_uring_obstacle() {
  try {
    const BatchRing batch;
    const Event event;
    Doorbell doorbell{event.fd().get()};
    return doorbell.set() ? "" : "the kernel refused io_uring_enter";
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::invalid_argument) return "the kernel is older than Linux 6.1";
    const bool memory = error.code() == std::errc::not_enough_memory;
    return (memory ? "RLIMIT_MEMLOCK leaves no room for it (" : "the kernel refused it (") + std::string{error.what()} +
           ")";
  }
}

}  // namespace weft::detail::net
