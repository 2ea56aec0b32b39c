#include "core/worker/streams.hpp"

#include <algorithm>

#include "core/base/copy.hpp"
#include "core/os/check.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/replies.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {
namespace {

/// The longest message of a stream, and so the most that a reader keeps for it.
constexpr std::size_t chunk_bytes = 1 << 20;

class Read final : public Composite, public Hook<StreamState::Reading> {
 public:
  Read(std::shared_ptr<StreamState> stream, Buffer buffer, std::size_t least_bytes) noexcept
      : stream_{std::move(stream)},
        data_{static_cast<std::byte*>(buffer.data)},
        capacity_{buffer.size},
        least_bytes_{std::min(least_bytes, buffer.size)} {
    stream_->reads.push_back(*this);
  }

  void cancel() noexcept override {
    cancelled_ = true;
    if (part_) detail::cancel(*part_);
    wake();
  }

 private:
  bool advance() noexcept override {
    StreamState& stream = *stream_;
    operation().pattern = {&stream.link, stream.tag};
    const bool oldest = &stream.reads.front() == this;
    if (oldest ? !fill() : !cancelled_) return false;
    // A read that has enough succeeds, and leaves the error to the next.
    if (filled_ < least_bytes_ && stream.error != no_error) fail_with(stream.error);
    if (cancelled_ && filled_ == 0) fail_with(Errc::cancelled);
    operation().size = filled_;
    detail::unlink<StreamState::Reading>(*this);
    if (oldest && !stream.reads.empty()) static_cast<Read&>(stream.reads.front()).wake();
    return true;
  }

  /// Returns false if it must wait.
  bool fill() noexcept {
    StreamState& stream = *stream_;
    Space& space = *worker().streams;
    const Pattern pattern{&stream.link, stream.tag};
    for (;;) {
      while (part_) {
        if (part_->at() != Stage::finished) return false;
        take_part();
      }
      const std::size_t spilled = std::min(stream.spill.size() - stream.spill_start, capacity_ - filled_);
      copy_bytes(data_ + filled_, stream.spill.data() + stream.spill_start, spilled);
      stream.spill_start += spilled;
      filled_ += spilled;
      if (filled_ == capacity_ || stream.read_to_end || cancelled_ || failed() || stream.error != no_error ||
          (filled_ >= least_bytes_ && !space.arrivals.find(pattern)))
        return true;
      part_ = receive(space, pattern, {}, Role::claim);
    }
  }

  void take_part() noexcept {
    StreamState& stream = *stream_;
    const bool claim = part_->role == Role::claim;
    const bool fits = part_->size <= capacity_ - filled_;
    if (claim && part_->error == no_error && part_->size != 0) {
      stream.spill_start = 0;
      stream.spill.resize(fits ? 0 : std::min(part_->size, chunk_bytes));
      receive_claimed(*part_, fits ? data_ + filled_ : stream.spill.data(), fits ? part_->size : stream.spill.size());
      watch(part_);
      return;
    }
    const Errc error = std::exchange(part_->error, no_error);
    if (!claim && error == no_error && fits) filled_ += part_->size;
    if (!claim && error != no_error) stream.spill.clear();
    if (claim && (error == no_error || error == Errc::peer_closed)) {
      stream.read_to_end = true;
    } else if (error != Errc::cancelled) {
      stream.error = error;
    }
    collect(part_);
  }

  const std::shared_ptr<StreamState> stream_;
  std::byte* const data_;
  const std::size_t capacity_;
  const std::size_t least_bytes_;
  std::size_t filled_ = 0;
  Operation* part_ = nullptr;
  bool cancelled_ = false;
};

Operation* send_chunk(StreamState& stream, const void* data, std::size_t size) {
  WorkerCore& worker = stream.link.worker;
  const Route route = worker.own_route(stream.link, *worker.streams);
  return send_at_once(route, data, size, stream.tag) ? nullptr : post_send(route, Role::send, data, size, stream.tag);
}

}  // namespace

Operation* post_write(StreamState& stream, ConstBuffer data) {
  if (stream.written_to_end) fail(Errc::invalid_argument, "the stream has been closed for writing");
  if (data.size <= chunk_bytes) return data.size == 0 ? nullptr : send_chunk(stream, data.data, data.size);
  // Every chunk is long and waits to be read, so that a cancel cannot take back one whose successor has left.
  WorkerCore& worker = stream.link.worker;
  const Route route = worker.own_route(stream.link, *worker.streams);
  boost::container::small_vector<Operation*, 16> parts;
  for (std::size_t at = 0, left = (data.size + chunk_bytes - 1) / chunk_bytes; left != 0; --left) {
    const std::size_t size = (data.size - at) / left;
    parts.push_back(
        &make_send(route, Role::synchronous_send, static_cast<const std::byte*>(data.data) + at, size, stream.tag));
    queue_send(*parts.back());
    at += size;
  }
  push(stream.link);
  return &Composite::launch<Join>(worker, *worker.streams, std::span{parts.data(), parts.size()});
}

void end_writing(StreamState& stream) {
  if (std::exchange(stream.written_to_end, true)) return;
  if (Operation* send = send_chunk(stream, nullptr, 0)) detach(*send);
}

Operation& post_read(std::shared_ptr<StreamState> stream, Buffer buffer, std::size_t least_bytes) {
  WorkerCore& worker = stream->link.worker;
  if (!worker.running()) fail(Errc::closed, "cannot read");
  return Composite::launch<Read>(worker, *worker.streams, std::move(stream), buffer, least_bytes);
}

}  // namespace weft::detail
