#pragma once

#include <functional>
#include <memory>
#include <weft/export.hpp>
#include <weft/group.hpp>
#include <weft/request.hpp>

namespace weft {

namespace detail {
struct Program;
class Steps;
}  // namespace detail

/// Collectives that are recorded, to run one after the other as a single request. Every member of the group starts its
/// schedules in the same order, and any number of them may be in flight.
class WEFT_API Schedule {
 public:
  explicit Schedule(const Group& group);
  Schedule(const Schedule&) = delete;
  ~Schedule();

  /// Calls `step` after what has been recorded so far. Any thread may do that, Weft's own too, while it holds the
  /// group's worker. So `step` must not block, throw or call Weft.
  void then(std::function<void()> step);

  /// Keeps an object until the request has ended.
  void keep(std::shared_ptr<const void> object);

  /// The buffers are Weft's until the request is done. It cannot be cancelled, and dropping it waits for it.
  Request start() &&;

 private:
  friend class Team;
  std::unique_ptr<detail::Program> program_;
};

/// Who takes part in a collective, and when: a group does it at once, and a schedule records it. It owns neither.
class WEFT_API Team {
 public:
  Team(const Group& group) noexcept : group_{&group}, size_{group.size()} {}
  Team(Schedule& schedule) noexcept;

  [[nodiscard]] int rank() const noexcept { return group_->rank() - first_; }
  [[nodiscard]] int size() const noexcept { return size_; }

  /// The `count` members from `first` on, ranked from 0. This process must be one, and the others are not involved.
  [[nodiscard]] Team part(int first, int count) const;

  /// The object itself, or for a schedule a copy that lasts as long as its request.
  template <class T>
  [[nodiscard]] const T& lasting(const T& object) const {
    if constexpr (std::is_copy_constructible_v<T>) {
      if (schedule_) {
        const auto copy = std::make_shared<const T>(object);
        schedule_->keep(copy);
        return *copy;
      }
    }
    return object;  // NOLINT(bugprone-return-const-ref-from-parameter): it serves within one expression
  }

 private:
  friend class detail::Steps;
  [[nodiscard]] detail::Program* program() const noexcept { return schedule_ ? schedule_->program_.get() : nullptr; }

  const Group* group_;
  Schedule* schedule_ = nullptr;
  int first_ = 0;
  int size_;
};

}  // namespace weft
