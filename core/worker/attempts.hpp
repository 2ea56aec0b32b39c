#pragma once

#include <functional>
#include <memory>

#include "core/worker/composite.hpp"

namespace weft::detail {

/// An operation that waits for the service thread. An application thread makes an attempt at the start and after each
/// ring, until one returns true.
class Attempts final : public Composite {
 public:
  /// Any thread may ring, also after the operation has ended, but not after the shutdown.
  class Bell : public std::enable_shared_from_this<Bell> {
   public:
    explicit Bell(WorkerCore& worker) noexcept : worker_{worker} {}

    void ring() {
      Letter letter{.kind = Letter::Kind::ring};
      letter.hold = shared_from_this();
      worker_.mailbox.post(std::move(letter));
      worker_.wakeup.event.signal();
    }

    /// The worker has read that letter.
    void sound() const noexcept {
      if (listener_) listener_->wake_to_try();
    }

   private:
    friend class Attempts;
    WorkerCore& worker_;
    Attempts* listener_ = nullptr;
  };

  /// The attempt belongs to the caller, as it may own what the service thread must not destroy.
  using Attempt = std::function<bool(const std::shared_ptr<Bell>&)>;

  Attempts(WorkerCore& worker, const Attempt& attempt) : bell_{std::make_shared<Bell>(worker)}, attempt_{attempt} {
    bell_->listener_ = this;
  }
  ~Attempts() override { bell_->listener_ = nullptr; }

  void cancel() noexcept override { give_up(Errc::cancelled); }
  void close() noexcept override { give_up(Errc::closed); }

 private:
  void wake_to_try() noexcept {
    rung_ = true;
    wake();
  }

  void give_up(Errc why) noexcept {
    why_ = why;
    wake();
  }

  bool advance() noexcept override {
    if (succeeded_ || failed()) return true;
    if (why_ != no_error) return fail_with(why_), true;
    if (std::exchange(rung_, false)) ask_for_thread(Reach::worker);
    return false;
  }

  void assist() override { succeeded_ = why_ == no_error && attempt_(bell_); }

  const std::shared_ptr<Bell> bell_;
  const Attempt& attempt_;
  bool rung_ = true;
  bool succeeded_ = false;
  std::atomic<Errc> why_{no_error};  // `assist` reads it with nothing held. It publishes nothing.
};

}  // namespace weft::detail
