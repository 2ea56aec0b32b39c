#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstring>
#include <string>
#include <weft/reduction.hpp>
#include <weft/scattered.hpp>
#include <weft/team.hpp>

#include "core/collectives/placement.hpp"
#include "core/collectives/scratch.hpp"

namespace weft::detail {

/// A blocking call's tag, so that members that disagree on the call never take each other's data. The tags of schedules
/// follow these.
enum class Collective : unsigned char {
  barrier,
  broadcast,
  gather,
  scatter,
  allgather,
  alltoall,
  reduce,
  allreduce,
  reduce_scatter,
  scan,
  count,
};

/// The steps of which every algorithm is made. No algorithm looks at its data, so the same one either takes its steps
/// at once or leaves them in a schedule. Ranks are the group's.
class Steps {
 public:
  Steps(const Team& team, Collective collective) noexcept;

  // These only post. The algorithm must wait before it touches the buffer, and before it returns.
  void send(int to, ConstBuffer data) {
    if (program_) [[unlikely]]
      return record_send(to, data);
    pending_.emplace_back(post(to, data), 0);
  }
  void receive(int from, Buffer buffer) {
    if (program_) [[unlikely]]
      return record_receive(from, buffer);
    pending_.emplace_back(lane_.receive(buffer, tag(), {.from = from}), buffer.size);
  }

  /// A round of just these two, which a blocking call takes with no bookkeeping.
  void exchange(int to, ConstBuffer data, int from, Buffer buffer) {
    if (program_) [[unlikely]] {
      record_send(to, data);
      record_receive(from, buffer);
      return record_wait();
    }
    if (to == from && prefers_to_answer(to, data.size)) return listen_and_answer(to, data, buffer);
    Request sending = post(to, data);
    check_size(lane_.receive(buffer, tag(), {.from = from}).wait(), buffer.size);
    sending.wait();
  }

  /// Ends a round with a receive that goes through an arrangement. It cannot be recorded.
  void receive_and_wait(int from, const Arrangement& arrangement, Buffer base);
  [[nodiscard]] bool records() const noexcept { return program_ != nullptr; }

  /// Waits for all that is posted. A receive must fill its buffer exactly.
  void wait() {
    if (program_) [[unlikely]]
      return record_wait();
    for (Pending& each : pending_) check_size(each.request.wait(), each.expected_bytes);
    pending_.clear();
  }

  /// The two are the same memory, or do not overlap.
  void copy(const void* from, Buffer to) {
    if (from == to.data || to.size == 0) return;
    program_ ? record_copy(from, to) : void(std::memcpy(to.data, from, to.size));
  }

  void combine(const Reduction& reduction, const void* left, const void* right, Buffer out) {
    if (out.size == 0) return;
    if (program_) [[unlikely]]
      return record_combine(reduction, left, right, out);
    reduction.kernel(left, right, out.data, out.size / reduction.element_bytes, reduction.context);
  }

  /// Memory that lasts until the last step has been taken.
  Buffer scratch(std::size_t size_bytes) { return scratch_->take(size_bytes); }

  /// The same, which the host's other ranks can read with a plain copy.
  Buffer shared_scratch(std::size_t size_bytes) { return scratch_->take_shared(size_bytes); }

  /// Call it first in a collective in which everybody waits for everybody anyway.
  void meet() {
    if (placement_->hosts == 0 && team_.size() > 1 && is_whole() && !program_) [[unlikely]]
      count_meeting(*team_.group_);
  }

  [[nodiscard]] const Placement& placement() const noexcept { return *placement_; }
  [[nodiscard]] const Team& team() const noexcept { return team_; }
  [[nodiscard]] int first_rank() const noexcept { return team_.first_; }

  /// Throws `Errc::invalid_argument`, naming the collective.
  [[noreturn, gnu::cold]] void reject(const std::string& reason) const;

 private:
  struct Pending {
    Pending(Request posted, std::size_t size_bytes) noexcept : request{std::move(posted)}, expected_bytes{size_bytes} {}
    Request request;
    std::size_t expected_bytes;
  };

  [[nodiscard]] Tag tag() const noexcept { return Tag{static_cast<std::uint64_t>(collective_)}; }
  [[nodiscard]] bool is_whole() const noexcept { return team_.size() == lane_.size(); }

  /// A rank that waits for a core has seldom posted its receive. A long message that went ahead would be copied three
  /// times, and one that waits is copied once.
  [[nodiscard]] bool waits_for_receiver(ConstBuffer data) const noexcept {
    return data.size >= (32 << 10) && placement_->crowded;
  }

  Request post(int to, ConstBuffer data) const {
    return lane_.peer(to).send(data, tag(), {.synchronous = waits_for_receiver(data)});
  }

  void check_size(const Envelope& got, std::size_t expected_bytes) const {
    if (got.size != expected_bytes) [[unlikely]]
      reject_size(got, expected_bytes);
  }
  [[noreturn, gnu::cold]] void reject_size(const Envelope& got, std::size_t expected_bytes) const;

  [[nodiscard]] bool prefers_to_answer(int rank, std::size_t size_bytes) const noexcept;
  void listen_and_answer(int rank, ConstBuffer data, Buffer buffer);

  void record_send(int to, ConstBuffer data);
  void record_receive(int from, Buffer buffer);
  void record_wait();
  void record_copy(const void* from, Buffer to);
  void record_combine(const Reduction& reduction, const void* left, const void* right, Buffer out);

  Scratch own_scratch_;  // Outlives the pending requests, which may be using it when one of them fails.
  boost::container::small_vector<Pending, 16> pending_;
  const Team& team_;
  const Group& lane_;
  Program* program_;
  Scratch* scratch_;
  const Placement* placement_;
  Collective collective_;
};

}  // namespace weft::detail
