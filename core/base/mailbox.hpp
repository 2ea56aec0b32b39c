#pragma once

#include <atomic>
#include <boost/lockfree/queue.hpp>
#include <memory>
#include <new>

namespace weft::detail {

/// An unbounded queue that any thread may post to, and one at a time collects from.
template <class Letter>
class Mailbox {
 public:
  ~Mailbox() {
    collect([](Letter&) {});
  }

  void post(Letter letter) {
    auto owned = std::make_unique<Letter>(std::move(letter));
    if (!queue_.push(owned.get())) throw std::bad_alloc{};
    static_cast<void>(owned.release());
    flag_.exchange(true, std::memory_order_acq_rel);
  }

  /// One load, for polling loops.
  [[nodiscard]] bool has_mail() const noexcept { return flag_.load(std::memory_order_relaxed); }

  template <class Reader>
  void collect(Reader read) {
    flag_.exchange(false, std::memory_order_acq_rel);
    queue_.consume_all([&](Letter* letter) { read(*std::unique_ptr<Letter>{letter}); });
  }

 private:
  // Raised after a push and lowered before the pops, both by exchange: a collector sees the letter, or the flag stays
  // up.
  std::atomic<bool> flag_{false};
  boost::lockfree::queue<Letter*> queue_{8};
};

}  // namespace weft::detail
