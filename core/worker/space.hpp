#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "core/match/arrival_queue.hpp"
#include "core/match/posted_queue.hpp"
#include "core/worker/link.hpp"

namespace weft::detail {

/// What the frame that starts a message says of it.
struct Announcement {
  enum class Form : std::uint8_t {
    eager,    ///< Its bytes come unasked.
    whole,    ///< The same, but the sender waits to hear that it has matched.
    bare,     ///< The sender keeps the bytes.
    exposed,  ///< The same, and they can be pulled.
    bundle,   ///< Short active messages of one link, kept together. Its size is the credit that they hold.
  };

  std::size_t size = 0;
  Form form = Form::eager;
  bool answered = false;       ///< Only an active message outlives its answer.
  std::uint16_t preamble = 0;  ///< How many bytes came along, if it does not carry its own.
  std::uint32_t send_id = 0;
  Exposure exposure{};

  /// Whether its bytes travel on credit.
  [[nodiscard]] bool carries_bytes() const noexcept { return form <= Form::whole; }
  [[nodiscard]] bool awaits_answer() const noexcept { return form != Form::eager && form != Form::bundle; }
};

/// A message that no receive has matched. Its bytes if it carries them, or else its preamble, follow it in memory.
struct alignas(16) Unexpected : Arrived {
  Announcement announcement;
  std::size_t filled = 0;

  [[nodiscard]] std::byte* bytes() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
  [[nodiscard]] static std::size_t footprint(const Announcement& of) noexcept {
    return sizeof(Unexpected) + (of.carries_bytes() ? of.size : of.preamble);
  }
};

/// Where the messages of one group meet its receives, in one worker.
struct Space {
  explicit Space(std::uint32_t number) noexcept : id{number} {}

  const std::uint32_t id;
  bool retired = false;  ///< Its group has ended. It stays for the sake of pending requests, and keeps no new message.
  bool patient = false;  ///< A `fin` or a `reject` strands its requests, in place of failing them.
  PostedQueue posted;
  ArrivalQueue arrivals;

  /// The members' ranks, sorted by process. Empty if the members are the job's. Constant once the group exists.
  std::shared_ptr<const std::vector<std::pair<PeerKey, int>>> ranks;
  std::shared_ptr<void> attachment;
  std::shared_ptr<const void> guests;  ///< Keeps members of other jobs connected for receives that outlive the group.
  std::string name;                    ///< With the next, see `Group::set_label`.
  std::uint64_t tag_offset = 0;

  [[nodiscard]] int rank_of(PeerKey peer) const noexcept {
    if (!ranks) return static_cast<int>(peer);
    const auto member = std::ranges::lower_bound(*ranks, peer, {}, &std::pair<PeerKey, int>::first);
    return member != ranks->end() && member->first == peer ? member->second : any_source;
  }
};

}  // namespace weft::detail
