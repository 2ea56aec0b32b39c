#pragma once

#include <sys/types.h>

#include <array>
#include <span>

#include "core/base/clock.hpp"

namespace weft::detail {

struct Operation;

/// What a sleeping thread leaves at its seats for a stall report.
struct WaitNote {
  std::span<Operation* const> operations;
  Time since = never;  ///< Of its first sleep in this wait.
  bool timed = false;

  // Filled in only while a report is being made.
  int depth = 0;
  std::array<void*, 24> frames;
};

}  // namespace weft::detail
