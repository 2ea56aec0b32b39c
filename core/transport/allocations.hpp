#pragma once

#include <cstddef>
#include <span>

namespace weft::detail {

/// The memory of `weft::allocate`, for a transport that keeps something about it. An allocation keeps its pages for as
/// long as it lives. Any thread may call.
class Allocations {
 public:
  class Watcher {
   public:
    /// Called by the thread that frees, before the memory can be used again. It must not call back.
    virtual void freeing(std::span<const std::byte> allocation) noexcept = 0;

   protected:
    ~Watcher() = default;
  };

  /// The allocation that holds all of `buffer`, or nothing.
  [[nodiscard]] virtual std::span<const std::byte> containing(std::span<const std::byte> buffer) noexcept = 0;

  virtual void watch(Watcher& watcher) = 0;
  virtual void unwatch(Watcher& watcher) noexcept = 0;

 protected:
  ~Allocations() = default;
};

}  // namespace weft::detail
