#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <weft/buffer.hpp>
#include <weft/export.hpp>

namespace weft {

namespace detail {

/// Where the bytes of a message lie. `offset` counts the bytes of the message. Any thread may call, the service thread
/// too, so only Weft implements it.
class Arrangement {
 public:
  virtual ~Arrangement() = default;
  virtual void pack(const void* base, std::size_t offset, Buffer out) const noexcept = 0;
  /// As `pack`, with stores that bypass the caches and a fence after them. It may decline, having written nothing.
  [[nodiscard]] virtual bool pack_past_caches(const void* /*base*/, std::size_t /*offset*/,
                                              Buffer /*out*/) const noexcept {
    return false;
  }
  virtual void unpack(void* base, std::size_t offset, ConstBuffer in) const noexcept = 0;
};

}  // namespace detail

/// Memory that is not in one run, to send from or to receive into. It travels as its bytes in order, so the other side
/// may use any other shape. It need only last for the posting call, and does not own the memory.
struct Scattered {
  std::shared_ptr<const detail::Arrangement> arrangement;
  void* base = nullptr;
  std::size_t size = 0;  ///< Of the message, in bytes.
  bool writable = true;
};

/// Several buffers as one message: `peer.send(weft::gather({weft::one(count), values}), tag)`. The list is copied.
[[nodiscard]] WEFT_API Scattered gather(std::span<const ConstBuffer> parts);
[[nodiscard]] WEFT_API Scattered scatter(std::span<const Buffer> parts);

[[nodiscard]] inline Scattered gather(std::initializer_list<ConstBuffer> parts) { return gather(std::span{parts}); }
[[nodiscard]] inline Scattered scatter(std::initializer_list<Buffer> parts) { return scatter(std::span{parts}); }

}  // namespace weft
