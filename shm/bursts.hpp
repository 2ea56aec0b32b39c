#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace weft::shm {

/// The length of the last burst. It is remembered for a few turns that have none, such as a barrier between two bursts.
class LastBurst {
 public:
  /// A turn has ended, with a burst of that length or with none.
  void note(std::uint64_t bytes) noexcept {
    if (bytes == 0 && turns_left_ > 0 && --turns_left_ > 0) return;
    bytes_ = bytes;
    turns_left_ = bytes != 0 ? remembered_turns : 0;
  }

  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }

 private:
  static constexpr int remembered_turns = 5;

  std::uint64_t bytes_ = 0;
  int turns_left_ = 0;
};

/// Follows the bursts in a ring that this side reads: what the peer sends between two sends of this side. The next is
/// mostly like the last. It only guides when to look at the ring, never what is delivered.
class Bursts {
 public:
  /// This side has sent, when it had read up to `position`.
  void turn(std::uint64_t position) noexcept {
    if (frames_ == 0) return;
    const std::uint64_t length = position - std::exchange(start_, position);
    last_.note(std::exchange(frames_, 0) >= least_frames ? length : 0);
    expected_end_ = position + last_.bytes();
  }

  [[nodiscard]] bool under_way() const noexcept { return frames_ > 1; }

  void note_batch(unsigned frames, bool caught_up) noexcept {
    // A true stream fills the time that its reader holds back. Anything slower must count up again.
    if (streaming_ && frames_ >= endless_frames && frames < least_frames) frames_ = least_frames;
    frames_ += frames;
    streaming_ = frames > 1;
    caught_up_ = caught_up;
  }

  /// How many more bytes are likely to be on their way, if the reader is right behind the writer. Otherwise 0.
  [[nodiscard]] std::size_t being_written(std::uint64_t position) const noexcept {
    if (!caught_up_) return 0;
    if (position < expected_end_) return expected_end_ - position;
    return streaming_ && frames_ >= endless_frames ? endless_bytes : 0;
  }

 private:
  static constexpr std::uint64_t least_frames = 12;
  // A burst that has outlasted the last one and this many frames is taken to go on for this much more.
  static constexpr std::uint64_t endless_frames = 128;
  static constexpr std::size_t endless_bytes = 4096;

  LastBurst last_;
  std::uint64_t start_ = 0;
  std::uint64_t expected_end_ = 0;
  std::uint64_t frames_ = 0;
  bool streaming_ = false;
  bool caught_up_ = false;
};

}  // namespace weft::shm
