#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>
#include <weft/buffer.hpp>
#include <weft/counter.hpp>
#include <weft/envelope.hpp>
#include <weft/export.hpp>
#include <weft/future.hpp>
#include <weft/remote.hpp>
#include <weft/request.hpp>

namespace weft {

namespace detail {
struct Route;
}

struct SendOptions {
  bool synchronous = false;  ///< Complete only once a receive has matched the message.
};

struct CallOptions {
  std::size_t most_bytes = std::numeric_limits<std::size_t>::max();  ///< A longer reply is `Errc::truncated`.
};

/// Where messages go: one worker of one process, within one group. It is a cheap handle, valid as long as its group
/// or its Connection.
/// The connection is made on first use, and messages to one endpoint match in the order of their sends.
class WEFT_API Endpoint {
 public:
  Request send(ConstBuffer data, Tag tag, SendOptions options = {}) const {
    return Request{options.synchronous ? post_synchronous(route_, data.data, data.size, tag)
                                       : post(route_, data.data, data.size, tag)};
  }

  template <std::same_as<Scattered> Memory>
  Request send(const Memory& data, Tag tag, SendOptions options = {}) const {
    return send_scattered(data, tag, options);
  }

  /// Takes the container, and gives it back when the send is done.
  template <Container C>
  Future<C> send(C&& data, Tag tag, SendOptions options = {}) const {
    auto slot = std::make_unique<detail::DataSlot<C>>(std::forward<C>(data));
    Request request = send(ConstBuffer{slot->data}, tag, options);
    return {std::move(request), std::move(slot)};
  }

  // Active messages. The header, and a payload of up to `max_inline_bytes`, are the caller's again on return.

  /// Has the peer run a handler. Messages to one endpoint reach their handlers in order.
  Request invoke(Handler handler, ConstBuffer header, ConstBuffer payload = {}) const {
    return Request{post_active(route_, handler, header, payload)};
  }

  /// The same, but done only when the handler's reply is in `reply`.
  Request call(Handler handler, ConstBuffer header, ConstBuffer payload, Buffer reply) const {
    return post_call(handler, header, payload, reply, nullptr);
  }

  /// The same for a reply of unknown length.
  template <ResizableContainer C>
  Future<C> call(Handler handler, ConstBuffer header, ConstBuffer payload = {}, CallOptions options = {}) const {
    auto slot = std::make_unique<detail::SizedSlot<C, C>>(options.most_bytes);
    Request request = post_call(handler, header, payload, {}, slot.get());
    return {std::move(request), std::move(slot)};
  }

  // Memory that this endpoint's worker has exposed. Each access is to the start of its span. Accesses take effect in
  // any order, unless a fence or a flush comes between them.

  /// Done when `data` is the caller's again. Only a flush tells that it has arrived.
  Request put(ConstBuffer data, const RemoteSpan& to) const { return Request{post_put(route_, data, to)}; }
  Request get(Buffer buffer, const RemoteSpan& from) const { return Request{post_get(route_, buffer, from)}; }

  /// These three give the word's old value. They are atomic with each other, and with the owner's `std::atomic_ref`.
  template <AtomicWord T = std::uint64_t>
  Future<T> fetch_add(const RemoteSpan& word, std::type_identity_t<T> addend) const {
    return atomic<T>(Kind::fetch_add, word, addend, 0);
  }
  template <AtomicWord T = std::uint64_t>
  Future<T> swap(const RemoteSpan& word, std::type_identity_t<T> value) const {
    return atomic<T>(Kind::swap, word, value, 0);
  }
  template <AtomicWord T = std::uint64_t>
  Future<T> compare_swap(const RemoteSpan& word, std::type_identity_t<T> expected,
                         std::type_identity_t<T> desired) const {
    return atomic<T>(Kind::compare_swap, word, desired, expected);
  }

  /// Done when every earlier access through this worker to this endpoint has taken effect.
  Request flush() const;

  /// Later accesses take effect after the earlier ones. It does not wait, and does not order messages.
  void fence() const { flush().detach(); }

  /// What this worker and that one have done with each other so far.
  [[nodiscard]] std::vector<Counter> counters() const;

  /// False only for an empty one, from `Group::known_peer`. It cannot be sent to, and as a Source it is anybody.
  explicit operator bool() const noexcept { return route_ != nullptr; }

  [[nodiscard]] int rank() const noexcept;
  [[nodiscard]] int worker() const noexcept;

  /// The name of the transport that carries this endpoint's messages, or nothing until it is connected.
  [[nodiscard]] std::string_view transport() const;

 private:
  using Kind = detail::Access::Kind;

  friend class ActiveMessage;
  friend class Connection;
  friend class Group;
  friend class Source;
  friend class Stream;
  friend class Worker;
  explicit Endpoint(detail::Route* route) noexcept : route_{route} {}

  static Request::Handle post(detail::Route* route, const void* data, std::size_t size, Tag tag);
  static Request::Handle post_synchronous(detail::Route* route, const void* data, std::size_t size, Tag tag);
  Request send_scattered(const Scattered& data, Tag tag, SendOptions options) const;

  static Request::Handle post_active(detail::Route* route, Handler handler, ConstBuffer header, ConstBuffer payload);
  Request post_call(Handler handler, ConstBuffer header, ConstBuffer payload, Buffer reply, detail::Sizer* sizer) const;

  static Request::Handle post_put(detail::Route* route, ConstBuffer data, const RemoteSpan& to);
  static Request::Handle post_get(detail::Route* route, Buffer buffer, const RemoteSpan& from);
  static Request::Handle post_access(detail::Route* route, const detail::Access& access);

  struct Fetched {
    Request::Handle done;  // Empty, with nothing done, if the word cannot be reached inside the call.
    std::uint64_t old;
  };
  static Fetched atomic_at_once(detail::Route* route, Kind kind, const RemoteSpan& word, std::size_t size,
                                std::uint64_t operand, std::uint64_t expected) noexcept;

  template <class T>
  Future<T> atomic(Kind kind, const RemoteSpan& word, T operand, T expected) const {
    const auto [done, old] =
        atomic_at_once(route_, kind, word, sizeof(T), std::uint64_t(operand), std::uint64_t(expected));
    if (done != Request::empty_handle) [[likely]]
      return {Request{done}, static_cast<T>(old)};
    auto slot = std::make_unique<detail::DataSlot<T>>();
    Request request{
        post_access(route_, {kind, word, &slot->data, sizeof(T), std::uint64_t(operand), std::uint64_t(expected)})};
    return {std::move(request), std::move(slot)};
  }

  detail::Route* route_;
};

}  // namespace weft
