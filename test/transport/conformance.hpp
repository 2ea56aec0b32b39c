#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <weft/weft.hpp>

#include "test/support/joined.hpp"
#include "test/support/payload.hpp"

namespace weft::test {

/// One size for each way that a message may travel: in a short frame, a long one, several, and after it has matched.
inline constexpr std::array<std::size_t, 7> path_sizes{8, 200, 3000, 16 << 10, 100'003, 300'007, (2 << 20) + 5};

/// Longer than any transport sends before it has matched.
inline constexpr std::size_t large_bytes = (2 << 20) + 5;

/// A count, cut down by the suite's scale.
std::size_t scaled(std::size_t count);

struct Party : Joined {
  using Joined::Joined;

  /// Returns once everything that the two sent before has arrived at the other, as far as it can without matching.
  void sync(int with) const;
  void sync() const { sync(other); }

  /// Syncs, and checks that the transport under test carried it.
  void connect(int with) const;
};

/// Expects the transport under test.
void check_transport(const Endpoint& endpoint);

/// Runs a job whose ranks have had no contact yet.
void run_strangers(RankOptions options, const std::function<void(Party&)>& body);

/// Runs a job in which rank 0 is connected to each of the others.
void run_connected(const RankOptions& options, const std::function<void(Party&)>& body);
inline void run_pair(const std::function<void(Party&)>& body) { run_connected({}, body); }

}  // namespace weft::test
