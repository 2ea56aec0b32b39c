#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <weft/context.hpp>
#include <weft/export.hpp>
#include <weft/grouping.hpp>
#include <weft/new_job.hpp>

// Bridges to other jobs. The calls that take a group are collective over it, and read a program, a port or a name only
// at `root`. What fails there is thrown on every member, and leaves the group usable.
//
// Members of different jobs connect on first use. They disconnect, and free all that they kept for each other, when
// the bridge and every group made from it have ended.

namespace weft {

namespace detail {
struct OpenPort;
}

/// Has the launcher start a new job, and waits until that has called `find_parents`. A process that has no launcher
/// starts Weft's own. Throws `Errc::launcher` if the job cannot be started. The parents come first in the bridge.
[[nodiscard]] WEFT_API Bridge spawn_job(const Group& parents, int root, const NewJob& program,
                                        GroupOptions options = {});

/// For a group of the whole job, once. Nothing, at no cost, unless the job was spawned.
[[nodiscard]] WEFT_API std::optional<Bridge> find_parents(const Group& job, GroupOptions options = {});

/// Where other jobs can call this process, from any host. It closes with its last copy.
class WEFT_API JobPort {
 public:
  explicit JobPort(const Context& context);

  /// One printable word of less than 800 characters. It holds the secret that lets a caller in.
  [[nodiscard]] const std::string& name() const noexcept;

  /// Turns away those who wait, and fails every `accept_job` with `Errc::unreachable`.
  void close() const noexcept;

 private:
  friend class detail::GroupAccess;
  std::shared_ptr<detail::OpenPort> port_;
};

/// Waits for the next group that connects. The accepting side comes first in the bridge.
[[nodiscard]] WEFT_API Bridge accept_job(const Group& group, int root, const JobPort* port, GroupOptions options = {});

/// Throws `Errc::unreachable` if no such port is open, or nobody accepts within `timeout`.
[[nodiscard]] WEFT_API Bridge connect_job(const Group& group, int root, std::string_view port_name,
                                          std::chrono::nanoseconds timeout, GroupOptions options = {});

/// Waits for the group's sends and receives whose requests were detached. Their other ends must have been posted.
WEFT_API void drain(const Group& group);

}  // namespace weft
