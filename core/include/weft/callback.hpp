#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>
#include <weft/envelope.hpp>
#include <weft/export.hpp>

// How the templates of the other headers hand user code to a worker. Programs do not use these names.

namespace weft::detail {

struct WorkerCore;

/// 0, the address of an operation, or for a request that was done inside its posting call its worker's address plus 1.
enum class RequestHandle : std::uintptr_t {};

constexpr bool is_operation(RequestHandle handle) noexcept {
  return static_cast<std::intptr_t>(std::rotr(static_cast<std::uintptr_t>(handle), 1)) > 0;
}

/// The calling thread's stock of memory, which makes no heap call once it is warm. Any thread may give a block back.
[[nodiscard]] WEFT_API void* take_any_block(std::size_t size_bytes);
WEFT_API void give_any_block(void* block, std::size_t size_bytes) noexcept;

/// The part of that stock which is reached with no call.
struct SmallBlocks {
  static constexpr std::size_t bytes = 160;
  void* first;       ///< Each block starts with the address of the next.
  std::size_t room;  ///< For how many more.
};
[[gnu::tls_model("initial-exec")]] WEFT_API extern constinit thread_local SmallBlocks small_blocks;

[[nodiscard, gnu::always_inline]] inline void* take_block(std::size_t size_bytes) {
  if (size_bytes > SmallBlocks::bytes) return take_any_block(size_bytes);
  if (!small_blocks.first) [[unlikely]]
    return take_any_block(SmallBlocks::bytes);
  ++small_blocks.room;
  return std::exchange(small_blocks.first, *static_cast<void**>(small_blocks.first));
}

[[gnu::always_inline]] inline void give_block(void* block, std::size_t size_bytes) noexcept {
  if (size_bytes > SmallBlocks::bytes) return give_any_block(block, size_bytes);
  if (small_blocks.room == 0) [[unlikely]]
    return give_any_block(block, SmallBlocks::bytes);
  --small_blocks.room;
  new (block) void* {std::exchange(small_blocks.first, block)};
}

template <class T>
struct PoolAllocator {
  using value_type = T;
  PoolAllocator() = default;
  template <class U>
  PoolAllocator(const PoolAllocator<U>&) noexcept {}
  T* allocate(std::size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { give_block(block, count * sizeof(T)); }
  friend bool operator==(PoolAllocator, PoolAllocator) noexcept { return true; }
};

struct Pooled {
  static void* operator new(std::size_t size) { return take_block(size); }
  static void operator delete(void* block, std::size_t size) noexcept { give_block(block, size); }
};

struct PooledObject : Pooled {
  using Pooled::operator new;
  using Pooled::operator delete;
  static void* operator new(std::size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* block, std::align_val_t alignment) noexcept { ::operator delete(block, alignment); }
};

/// User code that waits for a request. The worker guards all but `act`.
struct Callback {
  /// Called once, with nothing held: to run it, or else because the worker has ended.
  using Act = void (*)(Callback& self, bool run);

  explicit Callback(Act action, bool consuming = false) noexcept : act{action}, consumes{consuming} {}

  Act act;
  WorkerCore* worker = nullptr;  ///< Null unless the worker has it.
  Callback* next;                ///< Null until the request is done.
  Callback* previous;
  RequestHandle request;
  bool abandoned = false;
  /// It is a Consumer. If its request succeeds, the worker frees that and makes `request` odd.
  const bool consumes;
};

struct Consumer : Callback {
  explicit Consumer(Act action) noexcept : Callback{action, true} {}
  Envelope envelope;
};

/// Has the request's worker call back once the request is done. The request must not be waited for meanwhile.
WEFT_API void call_back(Callback& callback, RequestHandle request);

/// Takes a callback back that has not been called.
WEFT_API void retract(Callback& callback) noexcept;

/// User code that a worker keeps, and calls again and again.
template <class Argument>
struct Responder {
  virtual ~Responder() = default;
  virtual void operator()(Argument& argument) = 0;

  template <class Function>
  static std::unique_ptr<Responder> of(Function function) {
    struct Kept final : Responder {
      explicit Kept(Function&& f) : function{std::move(f)} {}
      void operator()(Argument& argument) override { function(argument); }
      Function function;
    };
    return std::make_unique<Kept>(std::move(function));
  }
};

}  // namespace weft::detail
