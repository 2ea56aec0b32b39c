#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>
#include <weft/endpoint.hpp>

namespace weft {

namespace detail {
class Dispatcher;
struct Operation;
}  // namespace detail

inline constexpr std::size_t max_header_bytes = 2048;

/// A payload up to this long has arrived when its handler runs. A longer one is still with its sender.
inline constexpr std::size_t max_inline_bytes = 8192;

/// What a handler is given. It may move the message away, to go on with it later or on another thread. Dropping it
/// declines a long payload that was not received, and fails a call that had no reply, with `Errc::declined`.
class WEFT_API ActiveMessage {
 public:
  ActiveMessage(ActiveMessage&& other) noexcept : contents_{std::exchange(other.contents_, {})} {
    if (contents_.active && !std::exchange(contents_.owned, true)) keep();
  }
  ActiveMessage& operator=(ActiveMessage&& other) noexcept {
    ActiveMessage taken{std::move(other)};
    std::swap(contents_, taken.contents_);
    return *this;
  }
  ~ActiveMessage() {
    if (contents_.owned || awaits_reply()) drop();
  }

  /// The worker that sent it. Its `rank` is the sender's in the job, or the `Connection::id`.
  [[nodiscard]] Endpoint from() const;

  [[nodiscard]] std::span<const std::byte> header() const noexcept { return contents_.header; }

  /// Throws `Errc::invalid_argument` if the header has another size.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] T header() const {
    if (header().size() != sizeof(T)) reject_header(sizeof(T));
    T value;
    std::memcpy(&value, header().data(), sizeof value);
    return value;
  }

  /// The length of the payload.
  [[nodiscard]] std::size_t size() const noexcept { return contents_.size; }

  /// The payload in place, aligned for any type up to 16 bytes. Throws if it is longer than `max_inline_bytes`.
  [[nodiscard]] std::span<const std::byte> payload() const {
    if (size() > max_inline_bytes) reject_payload();
    return {contents_.payload, size()};
  }

  /// Receives a payload of any length. The request may outlive the message.
  Request receive(Buffer buffer);

  /// Whether it came from `Endpoint::call`, and has had no reply.
  [[nodiscard]] bool awaits_reply() const noexcept { return contents_.call != 0; }

  /// Answers the call. What cannot leave at once is copied, and an error is only the caller's to see.
  void reply(ConstBuffer data = {});

  /// The same with no copy: the buffer is Weft's until the request is done.
  Request reply_from(ConstBuffer data);

 private:
  friend class detail::Dispatcher;
  friend class Worker;

  struct Contents {
    detail::Operation* active = nullptr;  // It has the bytes, and keeps the sender's link in memory.
    std::span<const std::byte> header;
    const std::byte* payload = nullptr;
    std::size_t size = 0;
    std::uint32_t call = 0;
    bool owned = false;  // Until it is moved, it borrows `active` from the thread that runs the handler.
  };

  explicit ActiveMessage(const Contents& contents) noexcept : contents_{contents} {}

  void keep() const noexcept;
  void drop() const noexcept;
  Request answer(ConstBuffer data, bool copied);
  [[nodiscard]] detail::WorkerCore& worker() const;
  [[noreturn]] void reject_header(std::size_t expected_bytes) const;
  [[noreturn]] void reject_payload() const;

  Contents contents_;
};

}  // namespace weft
