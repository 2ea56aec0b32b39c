#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// What a frame says. No kind is 0, so that a header's first word is never 0.
enum class FrameKind : std::uint8_t {
  // These start a message, and keep the order of the sends. They have its space and tag.
  eager = 1,  ///< The payload is the whole message.
  begin,      ///< The payload is the length of a message whose bytes follow in `more` frames.
  offer,      ///< The payload is an Offer: the sender waits for the message to be matched.
  // The others have no space, and a number in place of the tag.
  more,         ///< The next bytes after a `begin`.
  data,         ///< The next bytes for the receive of that number, after a `clear`.
  clear,        ///< The offer of that number has matched: send its bytes. The payload is a Clearance.
  done,         ///< The offer of that number has matched, and its bytes are no longer needed.
  reject,       ///< The offer of that number will never match. In place of a space it may have the Errc that says why.
  cancel,       ///< Reject the offer of that number if it has not matched. The space is the offer's.
  credit,       ///< That many more bytes of eager messages may be sent.
  last_credit,  ///< The same, in answer to `need_credit` when the receiver cannot lend any more.
  need_credit,  ///< The sender has run out, and waits for an answer.
  fin,          ///< No message starts after this one.
  part,         ///< The sender is disconnecting, and all its transfers have ended.
  parted,       ///< The answer: everything before the `part` has arrived.
  remote,       ///< A request about remote memory: see core/worker/remote_protocol.hpp.
  outcome,  ///< A short answer for the receive with that tag in the space of replies, or in place of a space an Errc.

  first_private = 24,  ///< This kind and the seven above it are each transport's own. It never delivers them.
};

/// The 16 bytes before every frame's payload.
struct FrameHeader {
  /// From the lowest bit: the kind (5 bits), the transport's own flags (3), the payload's size (24) and the space (32).
  std::uint64_t word = 0;
  std::uint64_t tag = 0;

  static constexpr std::uint64_t kind_bits = 0x1f;
  static constexpr std::uint64_t transport_bits = 0xe0;

  static constexpr std::uint64_t make_word(FrameKind kind, std::uint32_t space = 0) noexcept {
    return static_cast<std::uint64_t>(kind) | std::uint64_t{space} << 32;
  }
  /// `word` has no size yet.
  static constexpr FrameHeader sized(std::uint64_t word, std::uint64_t tag, std::size_t size) noexcept {
    return {.word = word | size << 8, .tag = tag};
  }
  static constexpr FrameHeader make(FrameKind kind, std::uint32_t space, std::uint64_t tag, std::size_t size) noexcept {
    return sized(make_word(kind, space), tag, size);
  }

  [[nodiscard]] constexpr FrameKind kind() const noexcept { return static_cast<FrameKind>(word & kind_bits); }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return static_cast<std::uint32_t>(word) >> 8; }
  [[nodiscard]] constexpr std::uint32_t space() const noexcept { return static_cast<std::uint32_t>(word >> 32); }
};

/// A transport's description of a send buffer, with which the other end can copy from it. Only the transport reads it.
struct Exposure {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

/// The payload of an `offer`. Unless it is whole, any bytes after it are the header of an active message.
struct Offer {
  enum class Form : std::uint32_t {
    bare,     ///< Nothing follows.
    exposed,  ///< An Exposure follows.
    whole,    ///< The message follows. It has spent credit.
  };

  std::uint64_t size;
  std::uint32_t send_id;
  Form form;
};

/// The payload of a `clear`.
struct Clearance {
  std::uint64_t receive_id;
  std::uint64_t size;  ///< How much of the message fits the receive buffer.
};

}  // namespace weft::detail
