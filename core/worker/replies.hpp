#pragma once

#include <boost/container/small_vector.hpp>
#include <weft/future.hpp>

#include "core/worker/composite.hpp"

// Asking a peer, and answering it. The asker posts a receive in the space of replies, under a tag of its own choice.
// The answer is a message there, or an `outcome` frame, which needs no credit and can carry an error.

namespace weft::detail {

/// An outcome with this tag says that the sender no longer has the handlers that it had.
inline constexpr std::uint32_t forget_handlers = 0;

[[nodiscard]] inline std::uint32_t next_reply_tag(Link& link) noexcept {
  WorkerCore& worker = link.worker;
  for (;;) {
    const auto tag = static_cast<std::uint32_t>(++worker.reply_tags);
    // Once the tags have wrapped around, a very old call may still have one.
    if (tag == worker.reply_tags || (tag != forget_handlers && !worker.replies->posted.find({&link, tag}))) return tag;
  }
}

void send_outcome(Link& link, std::uint64_t tag, Errc error, const ControlWords& words = {},
                  std::size_t size_bytes = 0) noexcept;

/// Returns false if the frame makes no sense.
[[nodiscard]] bool on_outcome(Link& link, FrameHeader header, const std::byte* payload) noexcept;

/// Receives a message into the memory that a Sizer makes for it.
Operation& post_sized_receive(WorkerCore& worker, Space& space, Pattern pattern, Sizer& sizer);

/// Operations as one, with the envelope of the last. The first error cancels the others.
class Join final : public Composite {
 public:
  /// `tolerated` is no error in any part but the last.
  explicit Join(std::span<Operation* const> parts, Errc tolerated = no_error)
      : parts_(parts.begin(), parts.end()), tolerated_{tolerated} {}

  void cancel() noexcept override;

 private:
  bool advance() noexcept override;
  void finished(Operation& part) noexcept override;

  boost::container::small_vector<Operation*, 2> parts_;
  const Errc tolerated_;
  std::size_t collected_ = 0;
  bool started_ = false;
  bool cancelled_ = false;
};

}  // namespace weft::detail
