#include "shm/distance.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace weft::shm {
namespace {

/// A line crosses in 20 to 70 ns under one last-level cache, and in 100 to 300 between two.
constexpr std::chrono::nanoseconds least_crossing{20};
constexpr std::chrono::nanoseconds far_crossing{100};

/// One load can be slow for other reasons, such as an interrupt. It takes this many in a row to change the verdict.
constexpr int certainty = 3;

/// Otherwise the processor would start the load that is to be timed before it has read the clock.
std::chrono::steady_clock::time_point fenced_now() noexcept {
  const auto now = std::chrono::steady_clock::now();
  detail::stop_speculation();
  return now;
}

}  // namespace

std::uint64_t Distance::measure(Lane& lane, std::uint64_t before, bool after_bulk) noexcept {
  // The load would queue behind them.
  if (after_bulk) std::atomic_thread_fence(std::memory_order_seq_cst);
  const auto start = fenced_now();
  const auto ready = fenced_now();
  const std::uint64_t head = lane.head.load(std::memory_order_acquire);
  const auto end = fenced_now();
  const auto crossing = (end - ready) - (ready - start);
  // The line may have been here already: the reader has not written it, or the processor has fetched it ahead.
  if (head == before || crossing < least_crossing) return head;
  next_measurement_ = head + 256;
  evidence_ = std::clamp(evidence_ + (crossing > far_crossing ? 1 : -1), 0, certainty);
  if (evidence_ == (far_ ? 0 : certainty)) {
    far_ = !far_;
    lane.far.store(far_ ? 1 : 0, std::memory_order_relaxed);
  }
  return head;
}

void copy_past_caches(std::byte* destination, const void* source, std::size_t size) noexcept {
  const auto* from = static_cast<const std::byte*>(source);
  std::size_t done = 0;
#if defined(__x86_64__)
  for (; done + 64 <= size; done += 64) {
    auto* line = reinterpret_cast<__m128i*>(destination + done);
    for (int part = 0; part < 4; ++part)
      _mm_stream_si128(line + part, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done) + part));
  }
  _mm_sfence();
#endif
  std::memcpy(destination + done, from + done, size - done);
}

}  // namespace weft::shm
