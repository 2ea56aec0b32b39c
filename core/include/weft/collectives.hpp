#pragma once

#include <optional>
#include <ranges>
#include <type_traits>
#include <weft/buffer.hpp>
#include <weft/export.hpp>
#include <weft/group.hpp>
#include <weft/reduction.hpp>

// Every member of a group makes the same collective calls in the same order, one at a time, with the same sizes and
// root. They never match the group's sends and receives. A bad argument or a failed peer throws `std::system_error`.

namespace weft {

/// Returns once every member has called it.
WEFT_API void barrier(const Group& group);

/// Copies the root's `data` to every other member's. The root's is only read.
WEFT_API void broadcast(const Group& group, Buffer data, int root);

/// Fills `all` with every member's `mine`, in rank order. `mine` may be this member's own part of `all`.
WEFT_API void allgather(const Group& group, ConstBuffer mine, Buffer all);

// The two reductions combine in rank order, and how they bracket depends on the group's size alone. So a floating-point
// result is the same on every rank, from either call and from run to run. `output` may be `input` itself.

/// Leaves the result in the root's `output`, and ignores everybody else's.
WEFT_API void reduce(const Group& group, ConstBuffer input, Buffer output, const Reduction& reduction, int root);

/// Leaves the result in every member's `output`.
WEFT_API void allreduce(const Group& group, ConstBuffer input, Buffer output, const Reduction& reduction);

/// An `Op`, or a function of two elements, that can reduce `Input` into `Output`.
template <class How, class Input, class Output>
concept Reduces = DataRange<Input> && WritableDataRange<Output> &&
                  std::same_as<std::ranges::range_value_t<Input>, std::ranges::range_value_t<Output>> &&
                  requires(const How& how) { Reduction::of<std::ranges::range_value_t<Input>>(how); };

template <class Input, class Output, Reduces<Input, Output> How>
void reduce(const Group& group, Input&& input, Output&& output, const How& how, int root) {
  reduce(group, ConstBuffer{input}, Buffer{output}, Reduction::of<std::ranges::range_value_t<Input>>(how), root);
}

template <class Input, class Output, Reduces<Input, Output> How>
void allreduce(const Group& group, Input&& input, Output&& output, const How& how) {
  allreduce(group, ConstBuffer{input}, Buffer{output}, Reduction::of<std::ranges::range_value_t<Input>>(how));
}

/// One value: `double total = weft::allreduce(group, part, weft::Op::sum)`.
template <class T, Reduces<std::span<T, 1>, std::span<T, 1>> How>
[[nodiscard]] T allreduce(const Group& group, T value, const How& how) {
  allreduce(group, one(value), one(value), how);
  return value;
}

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
