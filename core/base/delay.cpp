#include "core/base/delay.hpp"

#include <atomic>
#include <chrono>
#include <random>
#include <thread>

namespace weft::detail {
namespace {

constexpr bool compiled_in = WEFT_HANDSHAKE_DELAYS;

// The seed of the next delay, or 0 for none. It publishes nothing.
std::atomic<std::uint64_t> next_seed{0};

}  // namespace

bool delays_compiled_in() noexcept { return compiled_in; }

void seed_delays(std::uint64_t seed, std::uint64_t stream) noexcept {
  next_seed.store(seed ? (seed << 40) + (stream << 24) + 1 : 0, std::memory_order_relaxed);
}

void delay_point() noexcept {
  if (!compiled_in || next_seed.load(std::memory_order_relaxed) == 0) return;
  std::mt19937_64 random{next_seed.fetch_add(1, std::memory_order_relaxed)};
  // Lengths spread over many scales reorder more steps than lengths of one scale.
  if (random() % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds{1 << (random() % 11)});
}

}  // namespace weft::detail
