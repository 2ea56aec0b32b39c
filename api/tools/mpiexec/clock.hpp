#pragma once

#include <chrono>

namespace weft::mpiexec {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
inline constexpr Time never = Time::max();

}  // namespace weft::mpiexec
