#pragma once

#include <cstddef>
#include <string>
#include <weft/group.hpp>

#include "core/group/group_access.hpp"

namespace weft::detail {

/// Each has its own tag, so that members that disagree on the call never take each other's data.
enum class Collective : unsigned char { barrier, broadcast, allgather, reduce, allreduce };

/// The steps of which every collective algorithm is made. A step posts its messages and waits for them, and nothing
/// else in an algorithm waits. A step's empty buffer is still a message.
class Lane {
 public:
  Lane(const Group& group, Collective collective) noexcept
      : group_{GroupAccess::collective_lane(group)}, collective_{collective} {}

  [[nodiscard]] int rank() const noexcept { return group_.rank(); }
  [[nodiscard]] int size() const noexcept { return group_.size(); }

  void send(int to, ConstBuffer data) const { post_send(to, data).wait(); }
  void receive(int from, Buffer buffer) const { expect(post_receive(from, buffer), buffer); }

  void exchange(int to, ConstBuffer data, int from, Buffer buffer) const {
    Request sending = post_send(to, data);
    receive(from, buffer);
    sending.wait();
  }

  // The halves of a step, for those with more than one message each way.
  Request post_send(int to, ConstBuffer data) const { return group_.peer(to).send(data, tag()); }
  Request post_receive(int from, Buffer buffer) const { return group_.receive(buffer, tag(), {.from = from}); }

  /// Waits for a receive that must fill its buffer exactly.
  void expect(Request receiving, Buffer buffer) const {
    const Envelope got = receiving.wait();
    if (got.size != buffer.size) [[unlikely]]
      reject_size(got, buffer.size);
  }

  void check_root(int root) const;

  /// Throws `Errc::invalid_argument`, naming the collective.
  [[noreturn]] void reject(const std::string& reason) const;

 private:
  [[nodiscard]] Tag tag() const noexcept { return Tag{static_cast<std::uint64_t>(collective_)}; }
  [[noreturn]] void reject_size(const Envelope& got, std::size_t expected_bytes) const;

  const Group& group_;
  Collective collective_;
};

/// Where part `index` starts when `total` things are dealt into `parts` runs that differ by at most one.
constexpr std::size_t part_start(std::size_t total, std::size_t parts, std::size_t index) noexcept {
  return total / parts * index + total % parts * index / parts;
}

}  // namespace weft::detail
