#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>
#include <weft/collectives.hpp>
#include <weft/export.hpp>
#include <weft/group.hpp>

// More ways to make groups than `split`. Those that are collective follow the rules of <weft/collectives.hpp>.

namespace weft {

/// Names a process the same way in every group and every job.
struct ProcessId {
  std::uint64_t job = 0;
  int rank = 0;  ///< In that job.

  friend constexpr auto operator<=>(const ProcessId&, const ProcessId&) noexcept = default;
};

[[nodiscard]] WEFT_API ProcessId process_id(const Group& group, int rank);

/// Collective. For each member, the lowest rank that can share memory with it, which makes a colour for `split`.
[[nodiscard]] WEFT_API std::vector<int> first_on_host(const Group& group);

/// A group of the members in `ranks`, in that order. Only they call, all with the same list. Calls that may overlap in
/// time need different tags, which have nothing to do with those of messages.
[[nodiscard]] WEFT_API Group subgroup(const Group& group, std::span<const int> ranks, std::uint32_t tag = 0,
                                      GroupOptions options = {});

/// Two groups with no member in common, as one of them sees it.
struct Bridge {
  /// For messages to and from the other side: its size and its peers are that side's, but `rank` is this process's on
  /// its own. It serves no collective.
  Group remote;
  Group local;
  Group both;       ///< One side after the other.
  int local_first;  ///< Where each side starts in `both`.
  int remote_first;
};

/// How the leader of one side reaches that of the other.
struct Liaison {
  const Group* group = nullptr;  ///< One that has both, or the `remote` of a bridge between them.
  int rank = 0;                  ///< The other leader's.
  std::uint32_t tag = 0;         ///< As for `subgroup`.
};

/// Collective over two groups, which may have members of different jobs. Only the leaders' `liaison` is read.
[[nodiscard]] WEFT_API Bridge bridge(const Group& local, int leader, const Liaison& liaison, GroupOptions options = {});

/// Collective over both sides. Splits each, and bridges the parts of the same colour. A colour that only one side gives
/// makes nothing.
[[nodiscard]] WEFT_API std::optional<Bridge> split(const Bridge& bridge, std::optional<int> color, int key = 0,
                                                   GroupOptions options = {});

}  // namespace weft
