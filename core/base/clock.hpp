#pragma once

#include <chrono>

namespace weft::detail {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Time never = Time::max();

/// A negative delay is none, and one too long for the clock never ends.
constexpr Time deadline_after(Time now, Duration delay) noexcept {
  return delay <= Duration{0} ? now : delay < never - now ? now + delay : never;
}

/// The engine's only source of time, so that a test or a simulator can supply its own.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Time now() const noexcept = 0;
};

class SteadyClock final : public Clock {
 public:
  [[nodiscard]] Time now() const noexcept override { return std::chrono::steady_clock::now(); }
};

}  // namespace weft::detail
