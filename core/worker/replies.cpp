#include "core/worker/replies.hpp"

#include <cstring>

#include "core/os/check.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {
namespace {

class SizedReceive final : public Composite {
 public:
  SizedReceive(Pattern pattern, Sizer& sizer) noexcept : pattern_{pattern}, sizer_{sizer} {}

  void cancel() noexcept override { detail::cancel(*part_); }

 private:
  bool advance() noexcept override {
    if (!part_) part_ = receive(*operation().space, pattern_, {}, Role::claim);
    if (part_->at() == Stage::finished && part_->role == Role::claim && part_->error == no_error) {
      if (!room_) {
        size_ = part_->size;
        ask_for_thread(Reach::worker);
        return false;
      }
      receive_claimed(*part_, room_->data, room_->size);
      watch(part_);
    }
    return collect(part_, true);
  }

  void assist() override { room_ = sizer_.make_room(size_); }

  const Pattern pattern_;
  Sizer& sizer_;
  Operation* part_ = nullptr;
  std::size_t size_ = 0;
  std::optional<Buffer> room_;
};

}  // namespace

void send_outcome(Link& link, std::uint64_t tag, Errc error, const ControlWords& words,
                  std::size_t size_bytes) noexcept {
  send_control(link,
               {FrameHeader::make(FrameKind::outcome, static_cast<std::uint32_t>(error), tag, size_bytes), words});
}

bool on_outcome(Link& link, FrameHeader header, const std::byte* payload) noexcept {
  const auto error = refusal_in(header);
  if (!error || header.tag == any_tag.value) return false;
  if (header.tag == forget_handlers) return link.known_handlers.clear(), true;
  Space& replies = *link.worker.replies;
  auto* const receive = static_cast<Operation*>(replies.posted.find({&link, header.tag}));
  if (!receive) return true;  // It has been cancelled.
  if (*error != no_error) return withdraw(*receive, *error), true;
  if (receive->role != Role::receive || header.size() != receive->capacity) return false;
  replies.posted.remove(*receive);
  receive->size = header.size();
  if (receive->size != 0) std::memcpy(receive->data, payload, receive->size);
  finish(*receive);
  return true;
}

Operation& post_sized_receive(WorkerCore& worker, Space& space, Pattern pattern, Sizer& sizer) {
  if (!worker.running()) fail(Errc::closed, "cannot receive");
  return Composite::launch<SizedReceive>(worker, space, pattern, sizer);
}

void Join::cancel() noexcept {
  if (std::exchange(cancelled_, true)) return;
  // From the back, so that of sends on one link only a first few get through.
  for (std::size_t i = parts_.size(); i-- > collected_;) detail::cancel(*parts_[i]);
}

void Join::finished(Operation& part) noexcept {
  if (part.error == tolerated_ && &part != parts_.back()) part.error = no_error;
  if (part.error != no_error) adopt(part);
  wake();
}

bool Join::advance() noexcept {
  if (!std::exchange(started_, true)) {
    for (Operation* part : parts_) part->at() == Stage::finished ? finished(*part) : void(watch(part));
  }
  if (failed()) cancel();
  while (collected_ < parts_.size() && collect(parts_[collected_], collected_ + 1 == parts_.size())) ++collected_;
  return collected_ == parts_.size();
}

}  // namespace weft::detail
