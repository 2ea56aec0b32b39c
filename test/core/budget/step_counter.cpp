#include "test/core/budget/step_counter.hpp"

#include <dlfcn.h>
#include <sys/epoll.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

/// `operator new` and `operator delete` end up in these.
const auto heap_entries = [] {
  const std::array names{"malloc", "calloc", "realloc", "free", "aligned_alloc", "posix_memalign", "memalign"};
  std::array<const void*, names.size()> entries{};
  std::ranges::transform(names, entries.begin(), [](const char* name) { return ::dlsym(RTLD_NEXT, name); });
  return entries;
}();

Steps counted;

bool is_prefix(std::uint8_t byte) {
  constexpr std::array<std::uint8_t, 11> legacy{0xf0, 0xf2, 0xf3, 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67};
  const bool rex = (byte & 0xf0) == 0x40;
  return rex || std::ranges::find(legacy, byte) != legacy.end();
}

void on_step(int, siginfo_t*, void* context) {
  const auto* code =
      reinterpret_cast<const std::uint8_t*>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP]);
  ++counted.instructions;
  counted.heap_calls += std::ranges::find(heap_entries, code) != heap_entries.end();
  for (; is_prefix(*code); ++code) counted.locked += *code == 0xf0;
  const bool exchanges_memory = (code[0] == 0x86 || code[0] == 0x87) && code[1] < 0xc0;
  const bool mfence = code[0] == 0x0f && code[1] == 0xae && code[2] == 0xf0;
  counted.locked += exchanges_memory || mfence;
  counted.system_calls += code[0] == 0x0f && code[1] == 0x05;
}

// It makes a call, so it keeps nothing below the stack pointer for the pushes to overwrite.
[[gnu::noinline]] Steps step_through(void (*call)(void*), void* argument) {
  counted = {};
  asm volatile("pushfq; orq $0x100, (%%rsp); popfq" ::: "memory", "cc");
  call(argument);
  asm volatile("pushfq; andq $~0x100, (%%rsp); popfq" ::: "memory", "cc");
  return counted;
}

// Sequentially consistent. While the thread is `waiting` and `paused` is set, it does not get back to Weft.
std::atomic<bool> paused{false};
std::atomic<bool> waiting{false};

}  // namespace

Steps& Steps::operator+=(const Steps& more) noexcept {
  instructions += more.instructions;
  locked += more.locked;
  system_calls += more.system_calls;
  heap_calls += more.heap_calls;
  return *this;
}

Steps count_steps(void (*call)(void*), void* argument) {
  static const std::size_t own_instructions = [] {
    struct sigaction action{};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGTRAP, &action, nullptr);
    return step_through([](void*) {}, nullptr).instructions;
  }();
  Steps steps = step_through(call, argument);
  steps.instructions -= own_instructions;
  return steps;
}

ServicePause::ServicePause() {
  paused = true;
  await([] { return waiting.load(); });
}

ServicePause::~ServicePause() { paused = false; }

}  // namespace weft::test

/// Takes the place of the C library's for libweft, in which only the service thread calls it.
extern "C" [[gnu::visibility("default")]] int epoll_wait(int set, epoll_event* events, int most, int timeout_ms) {
  using namespace weft::test;
  waiting = true;
  const int count = ::epoll_pwait(set, events, most, timeout_ms, nullptr);
  for (waiting = false; paused; waiting = false) {
    waiting = true;
    await([] { return !paused; });
  }
  return count;
}
