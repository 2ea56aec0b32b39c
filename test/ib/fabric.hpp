#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <weft/weft.hpp>

#include "test/support/joined.hpp"
#include "test/support/payload.hpp"

// For tests that run in the guest, where even ranks have rxe0 (on the link v0) and odd ranks rxe1 (on v1).

namespace weft::test {

inline constexpr Tag tag{1};

struct End : Joined {
  using Joined::Joined;

  /// Trades a message with the peer.
  void sync() const;
  /// Syncs, and checks that verbs carried it.
  void connect() const;

  /// Rank 0 sends that many bytes, and rank 1 checks them.
  void transfer(std::size_t size, Memory from = Memory::heap, Memory to = Memory::heap);

  [[nodiscard]] std::uint64_t counter(std::string_view name) const;

  std::uint64_t transfers = 0;
};

/// Runs two ranks that are connected over verbs.
void run_ends(std::vector<std::string> environment, const std::function<void(End&)>& body);

/// Runs a job, and returns what its ranks wrote to stderr.
std::string errors_of(const RankOptions& options, const std::function<void(Rank&)>& body);

/// Runs a command that must succeed, and returns its output.
std::string shell(const std::string& command);

/// Undoes the faults that a test has injected.
class Fabric : public testing::Test {
  void TearDown() override;
};

/// Sets RLIMIT_MEMLOCK, which root may exceed.
void set_memlock_limit(std::size_t bytes);
/// Also gives up the right to exceed it.
void enforce_memlock_limit(std::size_t bytes);

/// What the kernel has pinned for this process.
std::size_t pinned_bytes();

}  // namespace weft::test
