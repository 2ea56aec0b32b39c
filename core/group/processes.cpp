// Spawning, accepting and connecting. Each finds the other group's leader at an extension of the switchboard, and then
// joins the two groups over that line.

#include <fmt/core.h>

#include <filesystem>
#include <weft/processes.hpp>

#include "core/engine/asking.hpp"
#include "core/group/group_state.hpp"
#include "core/group/handles.hpp"
#include "core/group/joining.hpp"
#include "core/os/log.hpp"
#include "core/worker/attempts.hpp"
#include "core/worker/closing.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace detail {
namespace {

/// For destructors. What an engine that is shutting down refuses to do, the shutdown does.
void tell(Engine& engine, std::function<void(Switchboard&)> errand) noexcept {
  Service& service = engine.service();
  if (!engine.forked()) service.run([&service, errand = std::move(errand)] { errand(service.switchboard()); });
}

}  // namespace

struct OpenPort {
  OpenPort(std::shared_ptr<Engine> owner, std::shared_ptr<Extension> opened) noexcept
      : engine{std::move(owner)}, extension{std::move(opened)} {}
  OpenPort(const OpenPort&) = delete;
  ~OpenPort() { close(); }

  void close() const noexcept {
    tell(*engine, [number = extension->number](Switchboard& board) { board.close(number); });
  }

  const std::shared_ptr<Engine> engine;
  const std::shared_ptr<Extension> extension;
};

namespace {

/// Waits as for any request, since a collective that others wait for may need this thread. Nothing if the deadline
/// passes first.
template <class T>
std::optional<T> await(const GroupState& group, Handover<T>& queue, Time deadline) {
  const Attempts::Attempt attempt = [&](const std::shared_ptr<Attempts::Bell>& bell) {
    return queue.is_ready([waiter = std::weak_ptr{bell}] {
      if (const auto alive = waiter.lock()) alive->ring();
    });
  };
  WorkerCore& worker = group.worker;
  for (;;) {
    if (auto item = queue.pop()) return item;
    Request change;
    {
      const Hold hold{worker};
      if (!worker.running()) fail(Errc::closed, "cannot accept, connect or spawn");
      change = Request{to_handle(&Composite::launch<Attempts>(worker, *worker.replies, worker, attempt))};
    }
    if (!change.wait_for(deadline == never ? Duration::max() : deadline - std::chrono::steady_clock::now()))
      return std::nullopt;
  }
}

/// A leader's end of a line.
class Talk {
 public:
  Talk(const GroupState& group, std::shared_ptr<Line> line) noexcept
      : group_{group}, engine_{*group.engine}, line_{std::move(line)} {}
  Talk(Talk&&) noexcept = default;
  ~Talk() {
    if (line_) tell(engine_, [line = line_](Switchboard& board) { board.hang_up(*line); });
  }

  void say(std::string words) const {
    hand_to(engine_, [line = line_, words = std::move(words), &service = engine_.service()] {
      service.switchboard().say(*line, words);
    });
  }

  [[nodiscard]] std::optional<std::string> hear(Time deadline = never) const { return await(group_, *line_, deadline); }

 private:
  const GroupState& group_;
  Engine& engine_;
  std::shared_ptr<Line> line_;
};

Time after(Duration time) { return deadline_after(std::chrono::steady_clock::now(), time); }

// The callee greets and the caller answers, so that a caller who has just run out of patience is not taken.

std::optional<Talk> pick_up(const GroupState& group, const OpenPort& port, Time deadline) {
  while (auto line = await(group, port.extension->callers, deadline)) {
    Talk talk{group, *std::move(line)};
    talk.say({});
    try {
      if (talk.hear()) return talk;
    } catch (const std::system_error& error) {
      if (error.code() == Errc::closed) throw;
    }
  }
  return std::nullopt;
}

Talk dial(const GroupState& group, std::string_view name, Duration timeout) {
  Talk talk{group, ask(*group.engine, [&](Service& service) { return service.switchboard().call(name); })};
  if (!talk.hear(after(timeout)))
    fail(Errc::unreachable,
         fmt::format("nobody has accepted at the port within {:g} s", std::chrono::duration<double>{timeout}.count()));
  talk.say({});
  return talk;
}

enum class Part : std::uint8_t { callee, caller };

/// `meet` runs at the root only.
Bridge join_over(const Group& group, int root, Part part, GroupOptions options, const std::function<Talk()>& meet) {
  std::optional<Talk> talk;
  const auto trade = [&](const std::string& ours) {
    if (!talk) talk.emplace(meet());
    talk->say(ours);
    return *talk->hear();
  };
  return join(group, root, trade, static_cast<int>(part), options);
}

/// The launcher has a working directory of its own.
NewJob anchored(NewJob program) {
  if (program.command.empty()) fail(Errc::invalid_argument, "the command to spawn is empty");
  if (program.count < 1) fail(Errc::invalid_argument, fmt::format("cannot spawn {} processes", program.count));
  std::error_code unknown;
  if (const auto here = std::filesystem::current_path(unknown); !unknown)
    program.directory = program.directory.empty() ? here : here / program.directory;
  return program;
}

Talk start_and_meet(const GroupState& group, const NewJob& program) {
  const std::shared_ptr<Engine>& engine = group.engine;
  const OpenPort port{engine, ask(*engine, [&](Service& service) {
                        auto extension = service.switchboard().open(!service.launcher().serves_one_host());
                        const auto failed = [waiting = std::weak_ptr{extension}](const std::string& why) {
                          if (const auto alive = waiting.lock()) alive->callers.end(Errc::launcher, why);
                        };
                        service.launcher().spawn(program, extension->name, failed);
                        return extension;
                      })};
  if (const std::chrono::seconds patience{engine->commons().settings.late_peer_warning_s}; patience.count() != 0) {
    if (auto talk = pick_up(group, port, after(patience))) return *std::move(talk);
    warn(
        fmt::format("rank {} has waited {} s for the spawned '{}' to join, and goes on waiting: does it call MPI_Init?",
                    engine->job().rank, patience.count(), program.command));
  }
  return *pick_up(group, port, never);
}

}  // namespace

const OpenPort& GroupAccess::state(const JobPort& port) noexcept { return *port.port_; }

}  // namespace detail

using namespace detail;

JobPort::JobPort(const Context& context) {
  const auto& engine = GroupAccess::engine(context);
  if (!engine) fail(Errc::closed, "the context has been moved from");
  port_ = std::make_shared<OpenPort>(engine, ask(*engine, [](Service& s) { return s.switchboard().open(true); }));
}

const std::string& JobPort::name() const noexcept { return port_->extension->name; }

void JobPort::close() const noexcept { port_->close(); }

Bridge accept_job(const Group& group, int root, const JobPort* port, GroupOptions options) {
  return join_over(group, root, Part::callee, options, [&] {
    if (!port) fail(Errc::invalid_argument, "the root of an accept needs a port");
    return *pick_up(GroupAccess::state(group), GroupAccess::state(*port), never);
  });
}

Bridge connect_job(const Group& group, int root, std::string_view port_name, std::chrono::nanoseconds timeout,
                   GroupOptions options) {
  return join_over(group, root, Part::caller, options,
                   [&] { return dial(GroupAccess::state(group), port_name, timeout); });
}

Bridge spawn_job(const Group& parents, int root, const NewJob& program, GroupOptions options) {
  return join_over(parents, root, Part::callee, options,
                   [&] { return start_and_meet(GroupAccess::state(parents), anchored(program)); });
}

std::optional<Bridge> find_parents(const Group& job, GroupOptions options) {
  Engine& engine = *GroupAccess::state(job).engine;
  if (!engine.job().spawned) return std::nullopt;
  return join_over(job, 0, Part::caller, options, [&] {
    const std::string port = ask_launcher(engine, &Launcher::find_parent);
    if (port.empty()) fail(Errc::launcher, "this job was spawned, but not by a Weft program");
    return dial(GroupAccess::state(job), port, Duration::max());
  });
}

void drain(const Group& group) {
  const GroupState& state = GroupAccess::state(group);
  const auto under_way = [](const Operation& pending) { return is_detached(pending) && !is_stranded(pending); };
  while (state.has_operation(under_way)) group.progress();
}

}  // namespace weft
