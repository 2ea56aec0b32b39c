#include "core/worker/timeline.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "core/base/hash.hpp"
#include "core/worker/worker_core.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t most_kept_bytes = 64 << 10;

/// From the steady clock to the time of day, which hosts share. A double could not hold the nanoseconds of a date.
Duration clock_shift() noexcept {
  static const Duration shift = std::chrono::system_clock::now().time_since_epoch() % std::chrono::days{1} -
                                std::chrono::steady_clock::now().time_since_epoch();
  return shift;
}

double microseconds(Duration time) noexcept { return static_cast<double>(time.count()) / 1e3; }

pid_t this_thread() noexcept {
  thread_local const pid_t id = ::gettid();
  return id;
}

}  // namespace

TraceFile::TraceFile(const std::string& folder, const Job& of) : job{of} {
  const std::string path = fmt::format("{}/weft-{:016x}.json", folder, job.id);
  // A launcher may give a later job the same name.
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (job.rank == 0 ? O_TRUNC : 0);
  file_ = Fd::open(("WEFT_TRACE_DIR: cannot write " + path).c_str(), [&] { return ::open(path.c_str(), flags, 0666); });
  // The format lets the list stay open, so a trace is whole whenever its job ends.
  if (job.rank == 0) append(R"([{"name":"job","ph":"M"})");
}

void TraceFile::append(const std::string& events) const noexcept {
  // A full disk cuts the trace short, and is no reason to fail the job.
  [[maybe_unused]] const ssize_t written = ::write(file_.get(), events.data(), events.size());
}

void Timeline::note_sent(const Link& link, std::uint64_t tag, std::size_t size, Time start) {
  note_message(link, true, tag, size, start);
}

void Timeline::note_arrived(const Link& link, std::uint64_t tag, std::size_t size) {
  note_message(link, false, tag, size, link.worker.commons.clock->now());
}

void Timeline::note_message(const Link& link, bool sent, std::uint64_t tag, std::size_t size, Time time) {
  std::string rest = fmt::format(R"(,"args":{{"peer":{},"worker":{},"tag":"{}","bytes":{}}})", link.peer,
                                 link.worker.index, tag, size);
  if (!is_guest(link.peer)) {
    const std::pair here{link.worker.commons.self, link.worker.index};
    const std::pair there{link.peer, link.remote_worker};
    const auto [from, to] = sent ? std::pair{here, there} : std::pair{there, here};
    rest += fmt::format(R"(,"bind_id":"{:#x}","{}":true)",
                        stable_hash(fmt::format("{}.{} {}.{} {}", from.first, from.second, to.first, to.second,
                                                sent ? link.traffic.sent_messages : link.traffic.received_messages)),
                        sent ? "flow_out" : "flow_in");
  }
  add(sent ? "send" : "arrive", time, Duration{1}, rest);
}

void Timeline::note_wait(Time start, Time end) { add("wait", start, end - start, {}); }

void Timeline::add(std::string_view name, Time start, Duration length, std::string_view rest) {
  const int rank = file_.job.rank;
  if (events_.empty())
    events_ = fmt::format(
        ",\n"
        R"({{"name":"process_name","ph":"M","pid":{},"args":{{"name":"rank {}"}}}})",
        rank + 1, rank);
  events_ += fmt::format(
      ",\n"
      R"({{"name":"{}","cat":"weft","ph":"X","ts":{:.3f},"dur":{:.3f},"pid":{},"tid":{}{}}})",
      name, microseconds(start.time_since_epoch() + clock_shift()), microseconds(length), rank + 1, this_thread(),
      rest);
  if (events_.size() > most_kept_bytes) flush();
}

void Timeline::flush() noexcept {
  if (!events_.empty()) file_.append(events_);
  events_.clear();
}

}  // namespace weft::detail
