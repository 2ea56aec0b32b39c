#include <weft/group.hpp>
#include <weft/worker.hpp>

#include "core/group/group_access.hpp"
#include "core/group/group_state.hpp"
#include "core/group/handles.hpp"
#include "core/wait/user_code.hpp"
#include "core/wait/waiting.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/replies.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace {

using namespace detail;

Pattern pattern_for(const GroupState& group, const Route* from, Tag tag) {
  if (from && from->space != group.space) fail(Errc::invalid_argument, "the source is an endpoint of another group");
  return {.source = from ? from->link : nullptr, .tag = tag.value};
}

[[gnu::noinline]] Request::Handle post_the_long_way(GroupState* group, Route* from, void* data, std::size_t size,
                                                    Tag tag, Role role) {
  if (!data && size != 0) fail(Errc::invalid_argument, "the receive buffer is null");
  const Pattern pattern = pattern_for(*group, from, tag);
  const Hold hold{group->worker};
  return to_handle(&post_receive(group->worker, *group->space, role, pattern, data, size));
}

[[gnu::noinline]] Request::Handle leave_and_post(GroupState* group, Route* from, void* data, std::size_t size,
                                                 Tag tag) {
  Gate::leave(*ThreadRecord::cached);
  return post_the_long_way(group, from, data, size, tag, Role::receive);
}

/// A probe or claim that has finished, or an empty request if it would have to wait.
Request look(GroupState& group, Route* from, Tag tag, Role role) {
  const Pattern pattern = pattern_for(group, from, tag);
  {
    const Hold hold{group.worker};
    if (!group.worker.running() || !group.space->arrivals.find(pattern)) group.worker.poll();
    Operation& probe = post_receive(group.worker, *group.space, role, pattern, nullptr, 0);
    if (probe.at() == Stage::posted) withdraw(probe, Errc::cancelled);
    // A source that has left in good order simply has nothing more.
    if (probe.error != Errc::cancelled && probe.error != Errc::peer_closed) return Request{to_handle(&probe)};
    recycle(probe);
  }
  if (!(has_user_work(group.worker) && run_user_work(group.worker))) test_was_idle(group.worker);
  return {};
}

Message to_message(Request claim) {
  static_cast<void>(wait_any({&claim, 1}));
  if (to_operation(claim.handle())->error != no_error) claim.wait();
  return Message{claim.release()};
}

std::shared_ptr<GroupState> claim_worker(const std::shared_ptr<Engine>& engine, std::optional<int> wanted) {
  if (!engine) fail(Errc::closed, "the context has been moved from");
  const int index = engine->workers().claim(wanted);
  try {
    return GroupState::make(engine, index, MatchIds::world, {.rank = engine->job().rank, .size = engine->job().size});
  } catch (...) {
    engine->workers().release(index);
    throw;
  }
}

}  // namespace

Group::Group(std::shared_ptr<GroupState> state) noexcept
    : state_{std::move(state)},
      routes_{state_->routes.get()},
      size_{state_->roster->size},
      rank_{state_->roster->rank} {}

Route* Group::find_route(int rank) const { return state_->route(rank, std::nullopt); }

Request::Handle Group::post_receive(GroupState* group, Route* from, void* data, std::size_t size, Tag tag) {
  WorkerCore& worker = group->worker;
  Space& space = *group->space;
  ThreadRecord& me = *ThreadRecord::cached;
  if (worker.gate.knock(me) && can_post_at_once(worker, space, from) && (likely(data != nullptr) || size == 0))
      [[likely]]
    return Gate::leave(me,
                       to_handle(&post_at_once(worker, space, {from ? from->link : nullptr, tag.value}, data, size)));
  return leave_and_post(group, from, data, size, tag);
}

Request Group::receive_scattered(const Scattered& memory, Tag tag, Route* from) const {
  check_scattered(memory, true);
  const Pattern pattern = pattern_for(*state_, from, tag);
  const Hold hold{state_->worker};
  return Request{to_handle(&detail::post_receive(state_->worker, *state_->space, Role::receive, pattern, memory.base,
                                                 memory.size, memory.arrangement))};
}

Request Group::receive_sized(Sizer& sizer, Tag tag, Route* from) const {
  const Pattern pattern = pattern_for(*state_, from, tag);
  const Hold hold{state_->worker};
  return Request{to_handle(&post_sized_receive(state_->worker, *state_->space, pattern, sizer))};
}

Envelope Group::probe(Tag tag, const ReceiveOptions& options) const {
  return Request{post_the_long_way(state_.get(), resolve(options.from), nullptr, 0, tag, Role::probe)}.wait();
}

std::optional<Envelope> Group::try_probe(Tag tag, const ReceiveOptions& options) const {
  Request found = look(*state_, resolve(options.from), tag, Role::probe);
  return found ? std::optional{found.wait()} : std::nullopt;
}

Message Group::claim(Tag tag, const ReceiveOptions& options) const {
  return to_message(Request{post_the_long_way(state_.get(), resolve(options.from), nullptr, 0, tag, Role::claim)});
}

std::optional<Message> Group::try_claim(Tag tag, const ReceiveOptions& options) const {
  Request found = look(*state_, resolve(options.from), tag, Role::claim);
  return found ? std::optional{to_message(std::move(found))} : std::nullopt;
}

bool Group::progress() const { return detail::progress(state_->worker); }

int Group::worker_index() const noexcept { return state_->worker.index; }

int Group::job_rank(int rank) const {
  state_->check_rank(rank);
  const PeerKey key = state_->roster->member(rank).peer;
  return is_guest(key) ? state_->roster->others->company->member(key).rank : static_cast<int>(key);
}

void Group::attach(std::shared_ptr<void> attachment) const {
  const Hold hold{state_->worker};
  state_->space->attachment.swap(attachment);
}

void Group::set_label(std::string name, std::uint64_t tag_offset) const {
  const Hold hold{state_->worker};
  state_->space->name.swap(name);
  state_->space->tag_offset = tag_offset;
}

void Group::defer_peer_closed() const {
  const Hold hold{state_->worker};
  state_->space->patient = true;
}

Worker::Worker(const Context& context, WorkerOptions options)
    : Group{claim_worker(GroupAccess::engine(context), options.index)} {}

Endpoint Worker::peer(int rank, int worker) const {
  return worker == worker_index() && rank < size() ? peer(rank)
                                                   : Endpoint{GroupAccess::state(*this).route(rank, worker)};
}

WorkerCore& Worker::core() const noexcept { return GroupAccess::state(*this).worker; }

std::vector<Counter> Worker::counters() const {
  WorkerCore& worker = core();
  const Hold hold{worker};
  Traffic total = worker.forgotten_traffic;
  for (const auto& [place, link] : worker.links) total.add(link.traffic);
  std::vector<Counter> all = total.counters();
  all.push_back({"sleeps", worker.sleeps});
  all.push_back({"callbacks", worker.callbacks_run});
  for (const Port* port : worker.open_ports) port->count(all);
  return all;
}

Group Worker::self() const {
  MatchId id = GroupAccess::reserve_match_id(*this);
  const NewMember me{.parent_rank = rank(), .match_id = id.value()};
  return GroupAccess::make_group(*this, std::move(id), {&me, 1}, worker_index());
}

}  // namespace weft
