#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "core/base/list.hpp"
#include "core/match/pattern.hpp"

namespace weft::detail {

/// An entry's place in one PatternIndex. The entries of one pattern form a circle, whose oldest is in a bucket's chain.
/// While the entry is not indexed, the hook is free for a list.
template <class Tag = void>
struct IndexHook : Hook<Tag> {
  IndexHook* chain = nullptr;
};

/// A first-in, first-out queue of entries for each pattern, in a hash table. It allocates only to grow. `key_of` gives
/// an entry's pattern, which must not change while it is indexed.
template <class Entry, Pattern key_of(const Entry&), class Tag = void>
class PatternIndex {
 public:
  [[nodiscard]] bool empty() const noexcept { return patterns_ == 0; }

  [[nodiscard]] Entry* oldest(const Pattern& key) noexcept {
    return empty() ? nullptr : static_cast<Entry*>(place(key));
  }

  void add(Entry& entry) {
    if (patterns_ >= grow_at_) grow();
    Node& node = entry;
    Node*& first = place(key_of(entry));
    if (first) return Circle::link_before(first, &node);
    Circle::init_header(&node);
    node.chain = nullptr;
    first = &node;
    ++patterns_;
  }

  void remove(Entry& entry) noexcept {
    Node& node = entry;
    Node*& first = place(key_of(entry));
    auto* const next = static_cast<Node*>(node.next_);
    if (next == &node) {
      first = node.chain;
      --patterns_;
      return;
    }
    if (first == &node) {
      next->chain = node.chain;
      first = next;
    }
    Circle::unlink(&node);
  }

 private:
  using Node = IndexHook<Tag>;
  using Circle = typename List<Entry, Tag>::node_algorithms;

  // Fibonacci hashing spreads runs of tags, the usual case, with hardly a collision.
  [[nodiscard]] Node*& bucket(const Pattern& key) noexcept {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    const std::uint64_t source = reinterpret_cast<std::uintptr_t>(key.source) * golden >> 8;
    return buckets_[((key.tag ^ (key.tag >> 32)) + source) * golden >> shift_];
  }

  /// The pointer to the oldest entry of that pattern, or the null one that ends its chain.
  [[nodiscard]] Node*& place(const Pattern& key) noexcept {
    Node** at = &bucket(key);
    while (*at && key_of(static_cast<Entry&>(**at)) != key) at = &(*at)->chain;
    return *at;
  }

  [[gnu::noinline]] void grow() {
    std::vector<Node*> old;
    try {
      old.resize(std::max<std::size_t>(16, 2 * buckets_.size()));
    } catch (const std::bad_alloc&) {
      if (buckets_.empty()) throw;
      // A poll cannot fail, and longer chains are only slower.
      grow_at_ *= 2;
      return;
    }
    old.swap(buckets_);
    grow_at_ = buckets_.size() / 2;
    shift_ = std::countl_zero(buckets_.size() - 1);
    for (Node* node : old) {
      while (node) {
        Node*& head = bucket(key_of(static_cast<Entry&>(*node)));
        node = std::exchange(node->chain, std::exchange(head, node));
      }
    }
  }

  std::size_t patterns_ = 0;
  int shift_ = 0;
  std::vector<Node*> buckets_;
  std::size_t grow_at_ = 0;
};

}  // namespace weft::detail
