#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/os/fd.hpp"
#include "net/transfer.hpp"

struct io_uring;

// The two uses of io_uring. Each has a ring of its own, of two pages, as their rules about threads differ.

namespace weft::detail::net {

/// Owns an io_uring. A forked child inherits neither its descriptor nor its mappings.
class Ring {
 public:
  /// Throws if the kernel refuses.
  Ring(unsigned entries, unsigned flags);
  Ring(const Ring&) = delete;
  ~Ring();

  [[nodiscard]] io_uring* get() const noexcept { return ring_.get(); }

 private:
  std::unique_ptr<io_uring> ring_;
  Fd fd_;
  unsigned generation_ = fork_generation();
};

/// Makes the transfers of several sockets in one system call. No request outlives the call, so any thread may make it.
class BatchRing {
 public:
  static constexpr std::size_t capacity = 32;

  BatchRing();

  /// Returns how many of the transfers, from the first, were made. If not all were, the ring is of no further use.
  [[nodiscard]] std::size_t run(std::span<Transfer> transfers) noexcept;

 private:
  Ring ring_;
};

/// Tells any thread, by memory alone, that a descriptor has become readable. Only the thread that made it can set it.
/// Its completions are deferred, because any other kind interrupts whatever system call that thread's program is in.
class Doorbell {
 public:
  explicit Doorbell(int descriptor);

  /// Returns false if it cannot be set, as by another thread.
  [[nodiscard]] bool set() noexcept;

  /// Whether the descriptor may have been readable since `set`. The kernel's words publish nothing.
  [[nodiscard]] bool rung() const noexcept {
    return (__atomic_load_n(flags_, __ATOMIC_RELAXED) & work_waits) != 0 ||
           __atomic_load_n(completions_, __ATOMIC_RELAXED) != completions_seen_;
  }

 private:
  static constexpr unsigned work_waits = 1U << 2;  // IORING_SQ_TASKRUN

  Ring ring_;
  const unsigned* flags_;
  const unsigned* completions_;
  unsigned completions_seen_ = 0;
  int descriptor_;
  bool watching_ = false;
};

/// Tries both uses, and says why io_uring cannot serve, or nothing.
[[nodiscard]] std::string io_uring_obstacle();

}  // namespace weft::detail::net
