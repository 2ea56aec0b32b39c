#pragma once

#include <cstddef>

namespace weft::test {

/// What a thread executed.
struct Steps {
  std::size_t instructions = 0;
  std::size_t locked = 0;  ///< With a lock prefix, `xchg` with memory, and `mfence`.
  std::size_t system_calls = 0;
  std::size_t heap_calls = 0;

  Steps& operator+=(const Steps& more) noexcept;
};

/// Single-steps `call(argument)` with the trap flag of x86-64, and decodes each instruction.
Steps count_steps(void (*call)(void*), void* argument);

template <class Call>
Steps count_steps(Call call) {
  return count_steps([](void* erased) { (*static_cast<Call*>(erased))(); }, &call);
}

/// Holds the service thread at its next `epoll_wait`. A stepped thread runs thousands of times slower, so the service
/// thread would take it for idle and visit its worker.
class ServicePause {
 public:
  ServicePause();
  ServicePause(const ServicePause&) = delete;
  ~ServicePause();
};

}  // namespace weft::test
