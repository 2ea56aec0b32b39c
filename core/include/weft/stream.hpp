#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <weft/connection.hpp>

namespace weft {

namespace detail {
struct StreamState;
}

/// Bytes in order, both ways, as on a socket. Two workers each make one with the other's endpoint and the same tag,
/// which is apart from those of messages. It is a shared handle, valid as long as the endpoint. Reads are served in the
/// order of their calls, and their envelope's `size` says how many bytes they got.
class WEFT_API Stream {
 public:
  explicit Stream(Endpoint peer, Tag tag = Tag{0});

  /// This one keeps the connection open.
  explicit Stream(const Connection& peer, Tag tag = Tag{0}) : Stream{Endpoint{peer}, tag} { connection_ = peer; }

  /// A write that is cancelled may have sent a first part of its bytes.
  Request write(ConstBuffer data) const;

  /// Fills the buffer. It gets less only at the end of the stream, or if it is cancelled after its first byte.
  Request read(Buffer buffer) const { return read(buffer, buffer.size); }

  /// Gets what has arrived, and at least one byte, or none at the end of the stream.
  Request read_some(Buffer buffer) const { return read(buffer, 1); }

  /// Ends this direction, after what has been written. A peer that disconnects in good order has done the same.
  void close() const;

 private:
  Request read(Buffer buffer, std::size_t least_bytes) const;

  std::optional<Connection> connection_;
  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace weft
