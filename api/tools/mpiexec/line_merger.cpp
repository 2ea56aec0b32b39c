#include "api/tools/mpiexec/line_merger.hpp"

#include <algorithm>
#include <cstring>

namespace weft::mpiexec {
namespace {

// The C library writes to a pipe in multiples of this. Text that ends there is no prompt: its line is still buffered.
constexpr std::size_t stdio_block_bytes = 4096;

}  // namespace

void LineMerger::open(Key key, std::string tag) { streams_.emplace(key, Stream{std::move(tag)}); }

void LineMerger::feed(Key key, std::string_view data, Time now) {
  Stream& stream = streams_.at(key);
  if (stream.held.empty()) stream.held_since = now;
  if (const void* last = ::memrchr(data.data(), '\n', data.size())) {
    stream.whole_bytes = stream.held.size() + (static_cast<const char*>(last) - data.data()) + 1;
  }
  stream.held += data;
  held_bytes_ += data.size();
  stream.cut_by_buffering = data.size() % stdio_block_bytes == 0;
  const bool was_writer = writer_ == key;
  release(key, now);
  if (was_writer && !writer_) release_waiting(now);
}

void LineMerger::close(Key key, Time now) {
  streams_.at(key).closed = true;
  const bool was_writer = writer_ == key;
  release(key, now);
  if (was_writer) release_waiting(now);
}

Time LineMerger::advance(Time now) {
  release_waiting(now);
  Time next = never;
  for (const auto& [key, stream] : waiting_) next = std::min(next, due(*stream));
  return next;
}

void LineMerger::restart_waits(Time now) {
  for (const auto& [key, stream] : waiting_) stream->held_since = now;
}

void LineMerger::say(std::string_view line) {
  if (mid_line_) merged_ += '\n';
  merged_.append(line) += '\n';
  mid_line_ = false;
  writer_.reset();
}

/// When what a stream holds must go out, even if it is unfinished or another stream's line is.
Time LineMerger::due(const Stream& stream) const {
  if (held_bytes_ >= hold_limit_bytes) return Time::min();
  const bool has_whole_line = stream.closed || stream.whole_bytes != 0;
  if (stream.cut_by_buffering && !has_whole_line && streams_.size() > 1) return never;
  return stream.held_since + (writer_ ? Clock::duration{patience} : Clock::duration{prompt_delay});
}

void LineMerger::release(Key key, Time now) {
  Stream& stream = streams_.at(key);
  if (!writer_ || writer_ == key || stream.held.empty() || due(stream) <= now) {
    if (stream.whole_bytes != 0) {
      emit(key, stream, stream.whole_bytes);
      stream.held_since = now;
    }
    if (stream.closed || writer_ == key || due(stream) <= now) emit(key, stream, stream.held.size());
  }
  if (!stream.held.empty()) {
    waiting_[key] = &stream;
    return;
  }
  waiting_.erase(key);
  if (!stream.closed) return;
  if (writer_ == key) writer_.reset();
  streams_.erase(key);
}

void LineMerger::release_waiting(Time now) {
  for (auto next = waiting_.begin(); next != waiting_.end();) release((next++)->first, now);
}

void LineMerger::emit(Key key, Stream& stream, std::size_t size) {
  if (size == 0) return;
  bool starts_line = writer_ != key;
  if (starts_line && mid_line_ && may_add_newlines_) merged_ += '\n';
  for (std::string_view text{stream.held.data(), size}; !text.empty(); starts_line = true) {
    const std::size_t piece = stream.tag.empty() ? text.size() : std::min(text.find('\n'), text.size() - 1) + 1;
    if (starts_line) merged_ += stream.tag;
    merged_ += text.substr(0, piece);
    text.remove_prefix(piece);
  }
  mid_line_ = merged_.back() != '\n';
  writer_ = mid_line_ ? std::optional{key} : std::nullopt;
  stream.held.erase(0, size);
  stream.whole_bytes = 0;
  held_bytes_ -= size;
}

}  // namespace weft::mpiexec
