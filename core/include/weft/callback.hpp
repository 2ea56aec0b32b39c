#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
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
[[nodiscard]] WEFT_API void* take_block(std::size_t size_bytes);
WEFT_API void give_block(void* block, std::size_t size_bytes) noexcept;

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
  void (*act)(Callback& self, bool run) = nullptr;
  WorkerCore* worker = nullptr;  ///< Null unless the worker has it.
  RequestHandle awaited{};       ///< Until that is done.
  Callback* next = nullptr;      ///< From then on.
  Callback* previous = nullptr;
  bool abandoned = false;
};

/// Has the request's worker call back once the request is done. It stays the caller's, and must not be waited for.
WEFT_API void call_back(Callback& callback, RequestHandle request);

/// Takes a callback back that has not been called.
WEFT_API void retract(Callback& callback) noexcept;

template <class Pending, class Function>
void then(Pending pending, Function function) {
  struct Continuation : Callback, PooledObject {
    Continuation(Function&& f, Pending&& p) : Callback{.act = call}, function{std::move(f)}, pending{std::move(p)} {}

    static void call(Callback& base, bool run) {
      const std::unique_ptr<Continuation> self{static_cast<Continuation*>(&base)};
      if (run) self->function(self->pending.result());
    }

    Function function;  // It may own the buffer, and so ends after the request.
    Pending pending;
  };
  auto continuation = std::make_unique<Continuation>(std::move(function), std::move(pending));
  call_back(*continuation, continuation->pending.handle());
  static_cast<void>(continuation.release());
}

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
