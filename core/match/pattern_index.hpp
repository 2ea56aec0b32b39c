#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/base/list.hpp"
#include "core/match/pattern.hpp"

namespace weft::detail {

/// A first-in, first-out queue of entries for each pattern, in an open-addressed table. It allocates only to grow.
template <class Entry, class Tag = void>
class PatternIndex {
 public:
  [[nodiscard]] bool empty() const noexcept { return used_ == 0; }

  [[nodiscard]] Entry* oldest(const Pattern& key) noexcept {
    if (empty()) return nullptr;
    Slot& slot = slots_[locate(key)];
    return slot.queue.empty() ? nullptr : &slot.queue.front();
  }

  void add(const Pattern& key, Entry& entry) {
    if (2 * used_ >= slots_.size()) grow();
    Slot& slot = slots_[locate(key)];
    if (slot.queue.empty()) {
      slot.key = key;
      ++used_;
    }
    slot.queue.push_back(entry);
  }

  void remove(const Pattern& key, Entry& entry) noexcept {
    std::size_t hole = locate(key);
    unlink<Tag>(entry);
    if (!slots_[hole].queue.empty()) return;
    --used_;
    // Closing the gap, in place of a tombstone, keeps probes short for ever with no rehash.
    for (std::size_t at = next(hole); !slots_[at].queue.empty(); at = next(at)) {
      if (((at - home(slots_[at].key)) & mask_) < ((at - hole) & mask_)) continue;
      move(slots_[at], slots_[hole]);
      hole = at;
    }
  }

 private:
  struct Slot {
    Pattern key;
    List<Entry, Tag> queue;
  };

  static void move(Slot& from, Slot& to) noexcept {
    to.key = from.key;
    to.queue.splice(to.queue.end(), from.queue);
  }

  [[nodiscard]] std::size_t next(std::size_t at) const noexcept { return (at + 1) & mask_; }

  // Fibonacci hashing spreads runs of tags, the usual case, with no collision at all.
  [[nodiscard]] std::size_t home(const Pattern& key) const noexcept {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    return ((key.tag ^ (key.tag >> 32)) + (reinterpret_cast<std::uintptr_t>(key.source) * golden >> 8)) * golden >>
           shift_;
  }

  /// The key's slot, or the free one where it belongs.
  [[nodiscard]] std::size_t locate(const Pattern& key) const noexcept {
    std::size_t at = home(key);
    while (!slots_[at].queue.empty() && slots_[at].key != key) at = next(at);
    return at;
  }

  void grow() {
    std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max<std::size_t>(16, 2 * slots_.size())));
    mask_ = slots_.size() - 1;
    shift_ = std::countl_zero(mask_);
    for (Slot& slot : old) {
      if (!slot.queue.empty()) move(slot, slots_[locate(slot.key)]);
    }
  }

  std::size_t used_ = 0;
  std::size_t mask_ = 0;
  int shift_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace weft::detail
