#pragma once

#include <cstdint>

// Seeded delays that shake out races in handshakes. They exist only with the CMake option WEFT_HANDSHAKE_DELAYS.

namespace weft::detail {

bool delays_compiled_in() noexcept;

/// Turns the delays on for the whole process, or off with a seed of 0. `stream` sets this process's apart from others'.
void seed_delays(std::uint64_t seed, std::uint64_t stream) noexcept;

/// Marks a step of a handshake, at which the calling thread may lose up to a millisecond.
void delay_point() noexcept;

}  // namespace weft::detail
