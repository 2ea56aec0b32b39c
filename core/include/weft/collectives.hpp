#pragma once

#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <weft/buffer.hpp>
#include <weft/export.hpp>
#include <weft/group.hpp>
#include <weft/reduction.hpp>
#include <weft/team.hpp>

// Every member of a group makes the same collective calls in the same order, one at a time, with the same sizes and
// root. They never match the group's sends and receives. A bad argument or a failed peer throws `std::system_error`.
//
// A buffer called `all` has equal parts, one for each member in rank order. The forms that end in "v" take a buffer for
// each member instead, of any size. `mine` may be this member's own part. What only the root needs is ignored
// elsewhere.

namespace weft {

/// Returns once every member has called it.
WEFT_API void barrier(const Team& team);

/// Copies the root's `data` to every other member's. The root's is only read.
WEFT_API void broadcast(const Team& team, Buffer data, int root);

/// Fills the root's parts with every member's `mine`.
WEFT_API void gather(const Team& team, ConstBuffer mine, Buffer all, int root);
WEFT_API void gatherv(const Team& team, ConstBuffer mine, std::span<const Buffer> parts, int root);

/// Fills every member's `mine` from the root's parts.
WEFT_API void scatter(const Team& team, ConstBuffer all, Buffer mine, int root);
WEFT_API void scatterv(const Team& team, std::span<const ConstBuffer> parts, Buffer mine, int root);

/// Fills everybody's parts with every member's `mine`.
WEFT_API void allgather(const Team& team, ConstBuffer mine, Buffer all);
WEFT_API void allgatherv(const Team& team, ConstBuffer mine, std::span<const Buffer> parts);

/// Sends each member its part of `outgoing`, and receives its part of `incoming`. An empty part costs no message.
WEFT_API void alltoall(const Team& team, ConstBuffer outgoing, Buffer incoming);
WEFT_API void alltoallv(const Team& team, std::span<const ConstBuffer> outgoing, std::span<const Buffer> incoming);

/// The same in place.
WEFT_API void alltoall(const Team& team, Buffer all);
WEFT_API void alltoallv(const Team& team, std::span<const Buffer> parts);

// Reductions combine in rank order, and how they bracket depends on the group's size alone. So a floating-point result
// is the same on every rank and from run to run. `output` may start where `input` does.

/// Leaves the result in the root's `output`.
WEFT_API void reduce(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction, int root);

/// Leaves the same result in every member's `output`.
WEFT_API void allreduce(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction);

/// Leaves each member its part of the same result. The parts are equal, or have `counts` elements.
WEFT_API void reduce_scatter(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction,
                             std::span<const std::size_t> counts = {});

/// Leaves each member the result for the ranks up to its own.
WEFT_API void inclusive_scan(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction);

/// Leaves each member the result for the ranks below its own. Rank 0's `output` is ignored.
WEFT_API void exclusive_scan(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction);

/// An `Op`, or a function of two elements, that can reduce `Input` into `Output`.
template <class How, class Input, class Output>
concept Reduces = DataRange<Input> && WritableDataRange<Output> &&
                  std::same_as<std::ranges::range_value_t<Input>, std::ranges::range_value_t<Output>> &&
                  requires(const How& how) { Reduction::of<std::ranges::range_value_t<Input>>(how); };

namespace detail {
template <class Range, class How>
Reduction reduction_for(const Team& team, const How& how) {
  if constexpr (std::is_same_v<How, Op>)
    return Reduction::of<std::ranges::range_value_t<Range>>(how);
  else
    return Reduction::of<std::ranges::range_value_t<Range>>(team.lasting(how));
}
}  // namespace detail

template <class Input, class Output, Reduces<Input, Output> How>
void reduce(const Team& team, Input&& input, Output&& output, const How& how, int root) {
  reduce(team, ConstBuffer{input}, Buffer{output}, detail::reduction_for<Input>(team, how), root);
}

template <class Input, class Output, Reduces<Input, Output> How>
void allreduce(const Team& team, Input&& input, Output&& output, const How& how) {
  allreduce(team, ConstBuffer{input}, Buffer{output}, detail::reduction_for<Input>(team, how));
}

template <class Input, class Output, Reduces<Input, Output> How>
void reduce_scatter(const Team& team, Input&& input, Output&& output, const How& how,
                    std::span<const std::size_t> counts = {}) {
  reduce_scatter(team, ConstBuffer{input}, Buffer{output}, detail::reduction_for<Input>(team, how), counts);
}

template <class Input, class Output, Reduces<Input, Output> How>
void inclusive_scan(const Team& team, Input&& input, Output&& output, const How& how) {
  inclusive_scan(team, ConstBuffer{input}, Buffer{output}, detail::reduction_for<Input>(team, how));
}

template <class Input, class Output, Reduces<Input, Output> How>
void exclusive_scan(const Team& team, Input&& input, Output&& output, const How& how) {
  exclusive_scan(team, ConstBuffer{input}, Buffer{output}, detail::reduction_for<Input>(team, how));
}

/// One value: `double total = weft::allreduce(group, part, weft::Op::sum)`.
template <class T, Reduces<std::span<T, 1>, std::span<T, 1>> How>
[[nodiscard]] T allreduce(const Group& group, T value, const How& how) {
  allreduce(group, one(value), one(value), how);
  return value;
}

/// Each collective as a schedule of its own, which is started: `co_await weft::async::broadcast(group, data, 0)`.
namespace async {

#define WEFT_ASYNC(collective)                                         \
  template <class... Arguments>                                        \
  Request collective(const Group& group, Arguments&&... arguments) {   \
    Schedule schedule{group};                                          \
    weft::collective(schedule, std::forward<Arguments>(arguments)...); \
    return std::move(schedule).start();                                \
  }
WEFT_ASYNC(barrier)
WEFT_ASYNC(broadcast)
WEFT_ASYNC(gather)
WEFT_ASYNC(gatherv)
WEFT_ASYNC(scatter)
WEFT_ASYNC(scatterv)
WEFT_ASYNC(allgather)
WEFT_ASYNC(allgatherv)
WEFT_ASYNC(alltoall)
WEFT_ASYNC(alltoallv)
WEFT_ASYNC(reduce)
WEFT_ASYNC(allreduce)
WEFT_ASYNC(reduce_scatter)
WEFT_ASYNC(inclusive_scan)
WEFT_ASYNC(exclusive_scan)
#undef WEFT_ASYNC

}  // namespace async

struct GroupOptions {
  /// The worker to carry the new group's messages. If every member names one, the choice of the new rank 0 holds.
  /// Otherwise the group stays on its parent's worker.
  std::optional<int> worker;
};

/// Makes one group of the members that give the same `color`, ranked by `key` and then by their rank in `group`.
/// A member that gives no colour joins none.
[[nodiscard]] WEFT_API std::optional<Group> split(const Group& group, std::optional<int> color, int key = 0,
                                                  GroupOptions options = {});

/// The same members in the same order, with a space of messages of their own.
[[nodiscard]] WEFT_API Group duplicate(const Group& group, GroupOptions options = {});

}  // namespace weft
