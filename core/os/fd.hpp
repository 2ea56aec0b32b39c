#pragma once

#include <mutex>
#include <utility>

#include "core/os/check.hpp"

namespace weft::detail {

/// Keeps `fork` out while a descriptor or mapping exists that a child would not yet know to drop.
/// A thread may hold several.
class ForkExclusion {
 public:
  ForkExclusion();
  ForkExclusion(const ForkExclusion&) = delete;
  ~ForkExclusion();
};
[[nodiscard]] inline ForkExclusion exclude_fork() { return {}; }

/// Changes in a forked child, where Weft's threads, descriptors and mappings are gone.
unsigned fork_generation() noexcept;

/// Says whether a forked child closes a descriptor. For those that a library owns: an `Fd` sees to it itself.
void close_in_children(int number, bool close);

/// Owns a descriptor. A forked child closes it at once, because an inherited socket would hide the parent's death.
class Fd {
 public:
  Fd() noexcept = default;
  /// Takes over `number`. Hold `exclude_fork` from before it was opened.
  explicit Fd(int number);
  Fd(Fd&& other) noexcept : number_{std::exchange(other.number_, -1)}, generation_{other.generation_} {}
  Fd& operator=(Fd&& other) noexcept {
    Fd old{std::move(other)};
    std::swap(number_, old.number_);
    std::swap(generation_, old.generation_);
    return *this;
  }
  ~Fd();

  /// Owns what `call` returns, or throws its `errno`.
  template <class Call>
  static Fd open(const char* name, Call call) {
    const auto lock = exclude_fork();
    return Fd{check(call(), name)};
  }

  [[nodiscard]] Fd duplicate() const;
  [[nodiscard]] int get() const noexcept { return number_; }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
  unsigned generation_ = 0;
};

/// Raises the soft limit on descriptors to `count`, as far as the hard limit lets it.
void allow_descriptors(std::size_t count) noexcept;

}  // namespace weft::detail
