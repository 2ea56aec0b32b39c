#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/base/clock.hpp"
#include "core/base/job.hpp"
#include "core/os/fd.hpp"
#include "core/worker/link.hpp"

namespace weft::detail {

/// A job's trace, in the JSON format that Perfetto reads. All ranks append whole events to one file. While there is
/// one, no message takes a short way, so those need no test for it.
class TraceFile {
 public:
  /// Call it before the job's first barrier. Throws if the file cannot be written.
  TraceFile(const std::string& folder, const Job& job);

  void append(const std::string& events) const noexcept;

  const Job job;

 private:
  Fd file_;
};

/// One worker's events that are not in the file yet. Each goes on the track of the calling thread.
class Timeline {
 public:
  explicit Timeline(const TraceFile& file) noexcept : file_{file} {}

  /// Call these when the link's traffic has counted the message: the counts of the two ends pair them.
  void note_sent(const Link& link, std::uint64_t tag, std::size_t size, Time start);
  void note_arrived(const Link& link, std::uint64_t tag, std::size_t size);

  void note_wait(Time start, Time end);
  void flush() noexcept;

 private:
  void note_message(const Link& link, bool sent, std::uint64_t tag, std::size_t size, Time time);
  void add(std::string_view name, Time start, Duration length, std::string_view rest);

  const TraceFile& file_;
  std::string events_;
};

}  // namespace weft::detail
