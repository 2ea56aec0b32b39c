#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "core/os/membarrier.hpp"
#include "core/thread/thread_record.hpp"

namespace weft::detail {

/// Mutual exclusion that is biased to one thread. That owner enters and leaves with plain loads and stores. Any other
/// thread takes the lock, and evicts the owner with a heavy fence. Each eviction makes the bias harder to earn, so a
/// gate that really is shared settles on the lock, whose waiters sleep.
class Gate {
 public:
  explicit Gate(bool may_bias) noexcept : may_bias_{may_bias} {}

  /// Enters if the caller is the owner, and returns what `leave` needs. Otherwise returns null.
  [[gnu::always_inline]] ThreadRecord* try_enter() const noexcept {
    ThreadRecord& me = *ThreadRecord::cached;
    if (knock(me)) [[likely]]
      return &me;
    leave(me);
    return nullptr;
  }

  /// Enters if `me`, the caller's cached record, is the owner. Whatever it returns, `leave` must follow.
  [[gnu::always_inline]] bool knock(ThreadRecord& me) const noexcept {
    me.inside.store(this, std::memory_order_release);
    light_fence();  // Partner: the heavy fence in evict, which sees this mark, or else this thread sees its eviction.
    return owner_.load(std::memory_order_relaxed) == &me;
  }

  /// Returns `result`, so that a caller which ends here needs no stack frame.
  template <class Result = bool>
  [[gnu::always_inline]] static Result leave(ThreadRecord& me, Result result = {}) noexcept {
    me.inside.store(nullptr, std::memory_order_release);
    light_fence();  // Partner: the heavy fence in evict.
    if (me.evictors.load(std::memory_order_relaxed) == 0) [[likely]]
      return result;
    return wake_evictors_and_return(me, result);
  }

  void lock(ThreadRecord& me) noexcept;

  /// Enters only if nobody is inside, and leaves no trace in the count of sharing. For the service thread.
  [[nodiscard]] bool try_visit() noexcept;

  /// Ends `lock` or `try_visit`. If allowed, and the caller has had the gate to itself for long enough, it gets the
  /// bias.
  void unlock(bool allow_bias) noexcept;

  /// Gives up the bias if the caller has it, so that the next thread needs no heavy fence. Call it from outside.
  void disown(ThreadRecord& me) noexcept;

  /// Whether a thread sleeps on the lock. A visitor makes way for it.
  [[nodiscard]] bool wanted() const noexcept { return sleepers_.load(std::memory_order_relaxed) != 0; }

  /// Hints, from outside.
  [[nodiscard]] bool owned_by(const ThreadRecord& me) const noexcept {
    return owner_.load(std::memory_order_relaxed) == &me;
  }
  [[nodiscard]] bool last_used_by(const ThreadRecord& me) const noexcept {
    return last_user_.load(std::memory_order_relaxed) == &me;
  }

 private:
  [[gnu::cold]] static void wake_evictors(ThreadRecord& me) noexcept;
  template <class Result>
  [[gnu::cold, gnu::noinline]] static Result wake_evictors_and_return(ThreadRecord& me, Result result) noexcept {
    wake_evictors(me);
    return result;
  }
  void evict(ThreadRecord& owner) const noexcept;

  // Set under the lock by the owner itself. The release in disown publishes the worker to the exchange that follows.
  std::atomic<ThreadRecord*> owner_{nullptr};
  std::atomic<ThreadRecord*> last_user_{nullptr};  // Written under the lock. It publishes nothing.
  std::mutex mutex_;
  std::atomic<std::uint32_t> sleepers_{0};  // It publishes nothing.
  std::uint32_t streak_ = 0;                // Locked entries in a row by last_user_.
  std::uint32_t patience_ = 0;              // The streak that earns the bias.
  bool biased_ = false;                     // The bias was granted, and no thread has locked since.
  const bool may_bias_;
};

}  // namespace weft::detail
