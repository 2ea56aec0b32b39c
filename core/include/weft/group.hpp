#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <optional>
#include <weft/buffer.hpp>
#include <weft/endpoint.hpp>
#include <weft/envelope.hpp>
#include <weft/export.hpp>
#include <weft/request.hpp>

namespace weft {

namespace detail {
class GroupState;
class GroupAccess;
}  // namespace detail

/// Whom a receive listens to: anybody, a rank (meaning `group.peer(rank)`), or an endpoint of the same group.
class Source {
 public:
  Source(int rank = any_source) noexcept : rank_{rank} {}
  Source(Endpoint endpoint) noexcept : endpoint_{endpoint} {}

 private:
  friend class Group;
  int rank_ = any_source;
  Endpoint endpoint_{nullptr};
};

struct ReceiveOptions {
  Source from;
};

struct ContainerOptions {
  Source from{};
  std::size_t most_bytes = std::numeric_limits<std::size_t>::max();  ///< A longer message is `Errc::truncated`.
};

/// Ranked processes that share a space of messages: what is sent in a group matches only in that group. A Group is a
/// shared handle; the group ends with its last copy, and requests that are pending then still finish.
/// A rank out of range throws `std::system_error`.
class WEFT_API Group {
 public:
  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }

  [[nodiscard]] Endpoint peer(int rank) const {
    const Endpoint known = known_peer(rank);
    return known ? known : Endpoint{find_route(rank)};
  }

  /// As `peer`, but makes no call: it gives an empty endpoint for a rank that is out of range or not yet addressed.
  [[nodiscard]] Endpoint known_peer(int rank) const noexcept {
    if (static_cast<unsigned>(rank) >= static_cast<unsigned>(size_)) [[unlikely]]
      return Endpoint{nullptr};
    // Acquire: partner of the release in GroupState::route, which publishes a route once it is built.
    return Endpoint{std::atomic_ref{routes_[rank]}.load(std::memory_order_acquire)};
  }

  /// Receives the oldest message that matches. Receives match in the order in which they were posted.
  Request receive(Buffer buffer, Tag tag, const ReceiveOptions& options = {}) const {
    return Request{post_receive(state_.get(), resolve(options.from), buffer.data, buffer.size, tag)};
  }

  template <std::same_as<Scattered> Memory>
  Request receive(const Memory& memory, Tag tag, const ReceiveOptions& options = {}) const {
    return receive_scattered(memory, tag, resolve(options.from));
  }

  /// Takes the container, receives into it at the size that it has, and gives it back.
  template <Container C>
  Future<Received<C>> receive(C&& buffer, Tag tag, const ReceiveOptions& options = {}) const {
    auto slot = std::make_unique<detail::DataSlot<Received<C>, C>>(std::forward<C>(buffer));
    Request request = receive(Buffer{slot->data}, tag, options);
    return {std::move(request), std::move(slot)};
  }

  /// Receives a message of unknown length: `auto [text, envelope] = group.receive<std::string>(tag).wait()`.
  template <ResizableContainer C>
  Future<Received<C>> receive(Tag tag, const ContainerOptions& options = {}) const {
    auto slot = std::make_unique<detail::SizedSlot<Received<C>, C>>(options.most_bytes);
    Request request = receive_sized(*slot, tag, resolve(options.from));
    return {std::move(request), std::move(slot)};
  }

  /// Waits for a message that a receive would match, and leaves it in place. Throws if the named source is gone.
  Envelope probe(Tag tag, const ReceiveOptions& options = {}) const;
  [[nodiscard]] std::optional<Envelope> try_probe(Tag tag, const ReceiveOptions& options = {}) const;

  /// As `probe`, but takes the message, so that another thread cannot receive it first.
  Message claim(Tag tag, const ReceiveOptions& options = {}) const;
  [[nodiscard]] std::optional<Message> try_claim(Tag tag, const ReceiveOptions& options = {}) const;

  /// Moves what can move on this group's worker and runs its callbacks, without waiting. False means that it is idle.
  bool progress() const;

  /// The index of the worker that carries this group's messages.
  [[nodiscard]] int worker_index() const noexcept;

  /// A member's rank in its job.
  [[nodiscard]] int job_rank(int rank) const;

  /// Keeps `attachment` as long as the group or any of its requests lives. A `Failure` hands it back.
  void attach(std::shared_ptr<void> attachment) const;

  /// Says how a stall report is to show the group: by that name, and with each tag less `tag_offset`.
  void set_label(std::string name, std::uint64_t tag_offset = 0) const;

  /// From now on a request whose peer has begun to shut down stays pending, so that it can still be tested and
  /// cancelled. It fails with `Errc::peer_closed` only in a wait with no timeout that nothing else could end.
  void defer_peer_closed() const;

 protected:
  explicit Group(std::shared_ptr<detail::GroupState> state) noexcept;

 private:
  friend class detail::GroupAccess;

  detail::Route* resolve(const Source& source) const {
    return source.rank_ == any_source ? source.endpoint_.route_ : peer(source.rank_).route_;
  }
  detail::Route* find_route(int rank) const;
  static Request::Handle post_receive(detail::GroupState* group, detail::Route* from, void* data, std::size_t size,
                                      Tag tag);
  Request receive_scattered(const Scattered& memory, Tag tag, detail::Route* from) const;
  Request receive_sized(detail::Sizer& sizer, Tag tag, detail::Route* from) const;

  std::shared_ptr<detail::GroupState> state_;
  detail::Route** routes_;  // One for each rank, null until first use. They are here so that `peer` makes no call.
  int size_;
  int rank_;
};

}  // namespace weft
