#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "api/mpi/error.hpp"

namespace weft::mpi {

/// The ABI keeps the handles below this one for predefined objects.
inline constexpr std::uintptr_t first_user_handle = 4096;

template <class Handle>
std::uintptr_t bits(Handle* handle) noexcept {
  return reinterpret_cast<std::uintptr_t>(handle);
}

/// Owns the objects of one kind. A handle is an index, so one load with no lock tells a live one from a null, freed or
/// wild one. Declare it `constinit`: it is all zeros then, and takes memory only as it fills.
template <class Handle, class Object>
class HandleTable {
 public:
  [[nodiscard]] Object* find(Handle handle) const noexcept {
    return bits(handle) < capacity ? slots_[bits(handle)].load(std::memory_order_acquire) : nullptr;
  }

  /// Handles are given out in turn from a range at least twice the live ones, so a freed one stays invalid for long.
  Handle add(std::unique_ptr<Object> object) {
    const std::scoped_lock lock{mutex_};
    constexpr std::size_t most = capacity - first_user_handle;
    if (live_ == most) fail(MPI_ERR_OTHER, "{} objects of this kind exist, which is the limit", most);
    const std::size_t range = std::clamp<std::size_t>(2 * live_, 1024, most);
    Handle handle;
    do {
      cursor_ = (cursor_ + 1) % range;
      handle = reinterpret_cast<Handle>(first_user_handle + cursor_);
    } while (find(handle));
    ++live_;
    define(handle, std::move(object));
    return handle;
  }

  /// Gives a predefined handle its object.
  void define(Handle handle, std::unique_ptr<Object> object) noexcept {
    slots_[bits(handle)].store(object.release(), std::memory_order_release);
  }

  void remove(Handle handle) {
    std::unique_ptr<Object> object;  // Destroyed after the lock is released.
    const std::scoped_lock lock{mutex_};
    object.reset(slots_[bits(handle)].exchange(nullptr, std::memory_order_acquire));
    if (object && bits(handle) >= first_user_handle) --live_;
  }

  void clear() {
    for (std::uintptr_t index = 0; index < first_user_handle || any_live(); ++index)
      if (const auto handle = reinterpret_cast<Handle>(index); find(handle)) remove(handle);
  }

 private:
  static constexpr std::size_t capacity = 1 << 18;

  bool any_live() {
    const std::scoped_lock lock{mutex_};
    return live_ != 0;
  }

  // The release in `define` publishes an object to the acquire in `find`.
  std::array<std::atomic<Object*>, capacity> slots_{};
  std::mutex mutex_;
  std::size_t live_ = 0;
  std::size_t cursor_ = 0;
};

}  // namespace weft::mpi
