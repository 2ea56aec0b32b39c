#pragma once

#include <memory>
#include <vector>

#include "core/worker/composite.hpp"

// Byte streams. A write is one or more messages in the space of streams, and an empty one ends the stream. A message
// that fits the oldest read goes straight into its buffer, and a longer one through the stream's own.

namespace weft::detail {

/// The worker guards it.
struct StreamState {
  struct Reading {};

  Link& link;
  const std::uint64_t tag;
  List<Hook<Reading>, Reading> reads{};
  std::vector<std::byte> spill{};
  std::size_t spill_start = 0;  ///< What lies before it has been read.
  Errc error = no_error;        ///< Of every read from there on.
  bool read_to_end = false;
  bool written_to_end = false;
};

/// Returns null if the write has already succeeded.
[[nodiscard]] Operation* post_write(StreamState& stream, ConstBuffer data);
void end_writing(StreamState& stream);

[[nodiscard]] Operation& post_read(std::shared_ptr<StreamState> stream, Buffer buffer, std::size_t least_bytes);

}  // namespace weft::detail
