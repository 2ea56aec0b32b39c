// Nonblocking collectives: a recorded program, which goes on whenever one of its messages has ended.

#include <fmt/core.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstring>
#include <weft/team.hpp>

#include "core/collectives/program.hpp"
#include "core/collectives/steps.hpp"
#include "core/group/group_access.hpp"
#include "core/group/group_state.hpp"
#include "core/group/handles.hpp"
#include "core/worker/composite.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {

namespace {

using namespace detail;

// NOLINTBEGIN(bugprone-exception-escape): no list of parts nears its largest size
class Performance final : public Composite {
 public:
  Performance(std::unique_ptr<Program> program, std::uint64_t tag) noexcept
      : program_{std::move(program)},
        lane_{GroupAccess::state(GroupAccess::collective_lane(program_->group))},
        tag_{tag} {}

 private:
  bool advance() noexcept override {
    if (!program_) return true;
    while (!failed() && next_ < program_->steps.size()) {
      if (!std::visit([&](const auto& step) { return take(step); }, program_->steps[next_])) return false;
      ++next_;
    }
    if (!collect_parts()) return false;
    // The program holds the group, which the application may have dropped, and copies of the application's functions.
    // Neither may end while the worker is held.
    over_ = true;
    ask_for_thread(Reach::worker);
    return false;
  }

  void assist() override {
    if (over_) return program_.reset();
    const auto& steps = program_->steps;
    while (next_ < steps.size() && std::holds_alternative<Program::Combine>(steps[next_]))
      std::get<Program::Combine>(steps[next_++])();
  }

  // Each says whether the step is done.

  bool take(const Program::Send& step) noexcept {
    const Route& to = route(step.to);
    note(step.synchronous && worker().running()
             ? watch(start_send(make_send(to, Role::synchronous_send, step.data.data, step.data.size, tag_)))
             : send(to, step.data, tag_));
    return true;
  }

  bool take(const Program::Receive& step) noexcept {
    note(receive(*lane_.space, {.source = route(step.from).link, .tag = tag_}, step.buffer));
    return true;
  }

  bool take(Program::Wait) noexcept { return collect_parts(); }

  static bool take(const Program::Copy& step) noexcept {
    std::memcpy(step.to.data, step.from, step.to.size);
    return true;
  }

  bool take(const Program::Combine& step) noexcept {
    step.reduction.predefined ? step() : ask_for_thread(Reach::process);
    return step.reduction.predefined;
  }

  static bool take(const std::function<void()>& step) noexcept {
    step();
    return true;
  }

  /// Recording has made it.
  [[nodiscard]] const Route& route(int rank) const noexcept {
    return *std::atomic_ref{lane_.routes[rank]}.load(std::memory_order_relaxed);
  }

  void note(Operation* part) {
    if (part) parts_.push_back(part);
  }

  /// Says whether all have ended. After a failure the rest are called off, as their peers may never get that far.
  bool collect_parts() noexcept {
    collect_finished();
    if (failed() && !std::exchange(called_off_, true)) {
      for (Operation* part : parts_) detail::cancel(*part);
      collect_finished();
    }
    return parts_.empty();
  }

  void collect_finished() noexcept {
    for (Operation*& part : parts_) {
      if (part->at() != Stage::finished) continue;
      if (part->error == no_error && !part->sends() && part->size != part->capacity)
        part->error = Errc::invalid_argument;
      collect(part);
    }
    parts_.erase(std::remove(parts_.begin(), parts_.end(), nullptr), parts_.end());
  }

  std::unique_ptr<Program> program_;
  GroupState& lane_;
  std::uint64_t tag_;
  std::size_t next_ = 0;
  boost::container::small_vector<Operation*, 8> parts_;
  bool called_off_ = false;
  bool over_ = false;
};
// NOLINTEND(bugprone-exception-escape)

}  // namespace

Schedule::Schedule(const Group& group) : program_{std::make_unique<Program>(group)} { program_->steps.reserve(16); }

Schedule::~Schedule() = default;

void Schedule::then(std::function<void()> step) { program_->steps.emplace_back(std::move(step)); }

void Schedule::keep(std::shared_ptr<const void> object) { program_->kept.push_back(std::move(object)); }

Request Schedule::start() && {
  if (!program_) fail(Errc::invalid_argument, "the schedule has already been started");
  const Group group = program_->group;
  GroupState& state = GroupAccess::state(group);
  const std::uint64_t tag = static_cast<std::uint64_t>(Collective::count) + state.collectives.schedules++;
  const Hold hold{state.worker};
  if (!state.worker.running()) fail(Errc::closed, "cannot start a collective");
  return Request{to_handle(&Composite::launch<Performance>(state.worker, *state.space, std::move(program_), tag))};
}

Team::Team(Schedule& schedule) noexcept : Team{schedule.program_->group} { schedule_ = &schedule; }

Team Team::part(int first, int count) const {
  if (first < 0 || first > rank() || count <= rank() - first || count > size_ - first)
    fail(Errc::invalid_argument, fmt::format("{} members from rank {} on are no part of {} that includes rank {}",
                                             count, first, size_, rank()));
  Team some = *this;
  some.first_ += first;
  some.size_ = count;
  return some;
}

}  // namespace weft
