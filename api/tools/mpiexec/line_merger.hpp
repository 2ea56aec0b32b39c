#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "api/tools/mpiexec/clock.hpp"

namespace weft::mpiexec {

/// Merges many streams into one, keeping lines whole.
///
/// An unfinished line is shown after a moment, as it may be a prompt. The other streams then wait for its end, but not
/// for ever.
class LineMerger {
 public:
  using Key = std::uint64_t;
  static constexpr auto prompt_delay = std::chrono::milliseconds{50};
  static constexpr auto patience = std::chrono::seconds{1};
  static constexpr std::size_t hold_limit_bytes = 32 << 20;  ///< For all streams together.

  /// With `may_add_newlines`, a line that has to be cut short is ended. Without, no byte is ever added but the tags.
  explicit LineMerger(bool may_add_newlines) : may_add_newlines_{may_add_newlines} {}

  void open(Key key, std::string tag);
  void feed(Key key, std::string_view data, Time now);
  void close(Key key, Time now);

  /// Releases what has waited long enough, and returns when to call again.
  Time advance(Time now);

  /// Starts every wait afresh, after a time in which the streams were not being read.
  void restart_waits(Time now);

  /// Adds a line of the launcher's own.
  void say(std::string_view line);

  /// The merged text. The caller removes what it has written.
  std::string& merged() { return merged_; }

 private:
  struct Stream {
    std::string tag;
    std::string held{};
    std::size_t whole_bytes = 0;  ///< How much of `held` is whole lines.
    Time held_since{};
    bool cut_by_buffering = false;
    bool closed = false;
  };

  void release(Key key, Time now);
  void release_waiting(Time now);
  void emit(Key key, Stream& stream, std::size_t size);
  [[nodiscard]] Time due(const Stream& stream) const;

  bool may_add_newlines_;
  std::map<Key, Stream> streams_;
  std::map<Key, Stream*> waiting_;  ///< The streams that hold something.
  std::optional<Key> writer_;       ///< The open stream whose unfinished line ends the merged text.
  bool mid_line_ = false;
  std::size_t held_bytes_ = 0;
  std::string merged_;
};

}  // namespace weft::mpiexec
