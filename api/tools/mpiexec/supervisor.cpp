#include "api/tools/mpiexec/supervisor.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <filesystem>
#include <limits>
#include <list>
#include <memory>

#include "api/tools/mpiexec/ending.hpp"
#include "api/tools/mpiexec/hosts.hpp"
#include "api/tools/mpiexec/output.hpp"
#include "api/tools/mpiexec/spawn_watch.hpp"
#include "api/tools/mpiexec/starter.hpp"

namespace weft::mpiexec {
namespace {

using Weight = Verdict::Weight;

// How long a job that was told to end still waits for a reader who has stopped taking its output.
constexpr auto last_call_for_output = std::chrono::seconds{3};

constexpr auto longest_stall_report = std::chrono::seconds{10};

long long total_ranks(const std::vector<Program>& programs) {
  long long total = 0;
  for (const Program& program : programs) total += program.count;
  return total;
}

int universe_size(const Options& options) {
  if (options.universe_size != 0) return options.universe_size;
  return static_cast<int>(std::max<long long>(total_ranks(options.programs), std::ssize(allowed_cpus())));
}

/// At a debugger's or an interpreter's prompt, Ctrl-C only drops the line being typed.
bool a_rank_is_editing_a_line() {
  termios modes{};
  return ::tcgetattr(STDIN_FILENO, &modes) == 0 && (modes.c_lflag & ICANON) == 0;
}

int milliseconds_until(Time time) {
  if (time == never) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(time, Time{}) - Clock::now());
  return static_cast<int>(std::clamp<long long>(left.count(), 0, std::numeric_limits<int>::max()));
}

class Supervisor final : PmiServer::Listener {
 public:
  Supervisor(const Options& options, const Signals& signals)
      : options_{options},
        starter_{signals.inherited_mask},
        signals_{checked(::signalfd(-1, &signals.watched, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals")},
        pmi_{*this, universe_size(options)} {
    // Sharing one pipe keeps a rank's output and errors in the order in which it wrote them.
    outputs_.emplace_back(STDOUT_FILENO, options.tag_output);
    if (!same_destination(STDOUT_FILENO, STDERR_FILENO)) outputs_.emplace_back(STDERR_FILENO, options.tag_output);
  }

  int run() {
    if (options_.timeout_s > 0) {
      const std::chrono::duration<double> limit{options_.timeout_s};
      time_limit_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
    }
    try {
      if (options_.adopts)
        pmi_.add_client({pmi_.add_job(1, {}), 0}, 0, Fd{adoption_fd});
      else
        start_job(options_.programs, options_.binding, {});
    } catch (const LaunchError& error) {
      ending_.blame({Weight::launcher, error.status, error.what()}, Clock::now());
      reap();
    }
    while ((has_children_ || (serves_parent_ && !ending_.has_begun())) && !ending_.has_given_up()) step();
    return report();
  }

 private:
  struct Rank {
    RankId id;
    std::shared_ptr<const Executable> executable;
  };

  /// Starts every rank and returns the job's number, or throws LaunchError and leaves none.
  std::uint32_t start_job(const std::vector<Program>& programs, Binding binding, Variables keys) {
    starter_.check_room(total_ranks(programs) + std::ssize(ranks_), 1 + static_cast<int>(outputs_.size()));
    const auto size = static_cast<int>(total_ranks(programs));
    std::vector<std::shared_ptr<const Executable>> executables;
    executables.reserve(programs.size());
    for (const Program& program : programs) executables.push_back(std::make_shared<Executable>(locate(program)));
    auto plan = binding == Binding::none ? std::vector<Cpus>{} : plan_binding(binding, size, allowed_cpus());
    plan.resize(size);
    RankId id{pmi_.add_job(size, std::move(keys)), 0};
    try {
      for (int appnum = 0; appnum < std::ssize(programs); ++appnum) {
        for (int i = 0; i < programs[appnum].count; ++i, ++id.rank) {
          start_rank({id, executables[appnum]}, appnum, size, plan[id.rank]);
        }
      }
    } catch (const LaunchError&) {
      discard_job(id.job);
      throw;
    }
    return id.job;
  }

  void start_rank(Rank rank, int appnum, int size, const Cpus& cpus) {
    const bool spawned = rank.id.job != 0;
    const bool alone = size == 1 && !spawned;
    const std::string name = name_of(rank.id);
    if (options_.report_bindings && !spawned) outputs_.back().say(fmt::format("rank {} is {}", name, describe(cpus)));
    const Fd socket = pmi_.connect(rank.id, appnum);
    const Fd output = outputs_.front().open(name, alone);
    const Fd errors = outputs_.size() > 1 ? outputs_.back().open(name, alone) : Fd{};
    const pid_t pid = starter_.start(*rank.executable, {static_cast<int>(rank.id.rank), size, spawned, socket.get(),
                                                        output.get(), (errors ? errors : output).get(), cpus});
    ranks_.emplace(pid, std::move(rank));
    has_children_ = true;
  }

  void discard_job(std::uint32_t job) {
    std::erase_if(ranks_, [&](const auto& entry) {
      if (entry.second.id.job == job) ::kill(entry.first, SIGKILL);
      return entry.second.id.job == job;
    });
    pmi_.drop_job(job);
  }

  void on_spawn(RankId parent, SpawnRequest request) override {
    if (ending_.has_begun()) reject("the job is ending");
    for (const std::string& list : request.hosts) {
      for (const Host& host : parse_host_list(list)) {
        if (!is_this_host(host.name)) {
          throw LaunchError{status_usage, EHOSTUNREACH,
                            fmt::format("'{}' is not this host: spawning there needs Hydra", host.name)};
        }
      }
    }
    const auto asker = std::find_if(ranks_.begin(), ranks_.end(), [&](auto& r) { return r.second.id == parent; });
    const Program inherited = asker != ranks_.end() ? asker->second.executable->program : Program{};
    for (Program& program : request.programs) {
      if (program.count < 1) reject("cannot start {} ranks of '{}'", program.count, program.arguments.front());
      program.variables = inherited.variables;
      if (!program.directory.starts_with('/') && !inherited.directory.empty()) {
        program.directory = fmt::format("{}/{}", inherited.directory, program.directory);
      }
    }
    const std::uint32_t job = start_job(request.programs, Binding::none, std::move(request.preput));
    if (!request.watch_tag.empty())
      watch_.add(job, static_cast<int>(total_ranks(request.programs)), parent, request.watch_tag);
  }

  /// Returns false if the job's failure is not just its parent's concern.
  bool fail_spawn(std::uint32_t job, const std::string& why) {
    if (!watch_.shields(job)) return false;
    if (!watch_.fail(job, why)) return true;
    for (const auto& [pid, rank] : ranks_) {
      if (rank.id.job == job) ::kill(pid, SIGKILL);
    }
    return true;
  }

  void on_barrier(std::uint32_t job) override { watch_.note_barrier(job); }

  // Whoever started an adopted process reports its death.
  void on_hang_up(RankId id, Stage stage) override {
    if (id.job != 0 || !std::exchange(serves_parent_, false)) return;
    if (stage != Stage::finalized) ending_.kill_at_once(Clock::now());
    if (ranks_.empty()) ending_.ranks_have_ended(Clock::now());
  }

  void on_abort(RankId id, int code, const std::string& message) override {
    ending_.blame(judge_abort(id, code, message), Clock::now());
  }

  void on_desertion(RankId id) override {
    if (!fail_spawn(id.job, fmt::format("rank {} left before MPI_Init", name_of(id))))
      ending_.blame(judge_desertion(id), Clock::now());
  }

  void on_bad_request(RankId id, const std::string& problem) override {
    const std::string message = fmt::format("rank {} sent a bad PMI request: {}", name_of(id), problem);
    ending_.blame({Weight::launcher, status_failure, message}, Clock::now());
  }

  void step() {
    std::vector<pollfd> fds{{signals_.get(), POLLIN, 0}, {pmi_.fd(), POLLIN, 0}};
    for (Output& output : outputs_) {
      for (const pollfd& interest : output.interests()) fds.push_back(interest);
    }
    ::poll(fds.data(), fds.size(), milliseconds_until(std::min({wake_, time_limit_, output_limit_})));
    const Time now = Clock::now();
    if (fds[1].revents != 0) pmi_.serve();
    if (fds[0].revents != 0) take_signals(now);
    if (now >= time_limit_ && (reporter_ != 0 || !start_stall_report(now))) time_out(now);
    wake_ = never;
    for (std::size_t slot = 2; Output & output : outputs_) {
      wake_ = std::min(wake_, output.pump(now, fds[slot].revents != 0));
      if (const auto failure = write_failure(output)) ending_.blame(*failure, now);
      slot += 2;
    }
    if (now >= output_limit_) {
      output_limit_ = never;
      awaits_reader_ = false;
    }
    if (has_children_) wake_ = std::min(wake_, ending_.advance(now));
  }

  /// A reader that has left is no failure in itself: the ranks learn of it by SIGPIPE.
  static std::optional<Verdict> write_failure(const Output& output) {
    if (output.error() == 0 || output.error() == EPIPE) return std::nullopt;
    return Verdict{Weight::launcher, status_failure,
                   fmt::format("cannot write the job's output: {}", std::strerror(output.error()))};
  }

  /// Has weft-info say what the ranks wait for. The job times out when that has ended.
  bool start_stall_report(Time now) {
    std::error_code ignored;
    Program program;
    program.arguments = {std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("weft-info"),
                         "--stalls", std::to_string(::getpid())};
    try {
      const Fd null{checked(::open("/dev/null", O_WRONLY | O_CLOEXEC), "open /dev/null")};
      const Fd output = outputs_.back().open("report", false);
      reporter_ = starter_.start(locate(program), {1, 1, true, null.get(), output.get(), null.get(), {}});
    } catch (const LaunchError&) {
      return false;
    }
    time_limit_ = now + longest_stall_report;
    return true;
  }

  void time_out(Time now) {
    time_limit_ = never;
    output_limit_ = std::min(output_limit_, now + last_call_for_output);
    const std::string message = fmt::format("the job timed out after {} s", options_.timeout_s);
    ending_.blame({Weight::launcher, status_timeout, message}, now);
  }

  // Exits are looked at last, so that ranks which died of the user's Ctrl-C are not blamed.
  void take_signals(Time now) {
    for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof info) > 0;) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal != SIGCHLD) handle_signal(signal, is_from_keyboard(signal, info.ssi_code), now);
    }
    reap();
  }

  void handle_signal(int signal, bool from_keyboard, Time now) {
    if (signal == orphaned_signal()) {
      awaits_reader_ = false;
      ending_.kill_at_once(now);
    } else if (signal == SIGUSR1 || signal == SIGUSR2) {
      for (const auto& [pid, rank] : ranks_) ::kill(pid, signal);
    } else if (signal == SIGTSTP || signal == SIGCONT) {
      if (!from_keyboard) ending_.signal_everyone(signal == SIGTSTP ? SIGSTOP : SIGCONT);
    } else if (!from_keyboard || !(is_ignored(signal) || (signal == SIGINT && a_rank_is_editing_a_line()))) {
      interrupt(signal, from_keyboard, now);
    }
  }

  void interrupt(int signal, bool from_keyboard, Time now) {
    const bool again = from_keyboard && ending_.has_begun();
    // Scripts start background commands with SIGINT and SIGQUIT ignored, and the ranks have inherited that.
    const int request = is_ignored(signal) ? SIGTERM : signal;
    ending_.interrupt(
        {Weight::launcher, status_signal_base + signal, "the job was ended by " + describe_signal(signal)},
        from_keyboard ? 0 : request, now);
    if (again) ending_.kill_at_once(now);
    output_limit_ = std::min(output_limit_, again ? now : now + last_call_for_output);
  }

  void reap() {
    int wait_status = 0;
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, &wait_status, WNOHANG)) > 0) {
      if (pid == reporter_) time_out(Clock::now());
      if (!ranks_.contains(pid)) continue;
      const Rank rank = ranks_.at(pid);
      const Stage stage = pmi_.retire(rank.id);
      ranks_.erase(pid);
      const std::string& program = rank.executable->program.arguments.front();
      const auto verdict = judge_exit(rank.id, program, wait_status, stage);
      const std::string what =
          verdict ? verdict->message : fmt::format("rank {} ({}) exited", name_of(rank.id), program);
      if (!fail_spawn(rank.id.job, what + " before MPI_Init was done") && verdict)
        ending_.blame(*verdict, Clock::now());
      watch_.note_exit(rank.id.job);
    }
    has_children_ = pid == 0;
    if (ranks_.empty() && !serves_parent_) ending_.ranks_have_ended(Clock::now());
  }

  void flush() {
    const auto is_flushed = [](Output& output) { return output.is_flushed(); };
    while (awaits_reader_ && !std::all_of(outputs_.begin(), outputs_.end(), is_flushed)) step();
  }

  int report() {
    time_limit_ = never;  // It is for the job, and not for someone reading the output in a pager.
    for (Output& output : outputs_) output.finish(Clock::now());
    flush();
    std::optional<Verdict> verdict = ending_.verdict();
    bool reader_left = false;
    for (const Output& output : outputs_) {
      if (!verdict) verdict = write_failure(output);
      reader_left |= output.error() == EPIPE;
    }
    if (has_children_) outputs_.back().say("some of the job's processes could not be ended");
    if (!verdict) return 0;
    // A pipeline such as `| head` ends this way, and a shell says nothing of it either.
    if (!reader_left || verdict->status != status_signal_base + SIGPIPE) outputs_.back().say(verdict->message);
    flush();
    return verdict->status;
  }

  [[nodiscard]] std::vector<pid_t> rank_processes() const {
    std::vector<pid_t> pids;
    pids.reserve(ranks_.size());
    for (const auto& [pid, rank] : ranks_) pids.push_back(pid);
    return pids;
  }

  const Options& options_;
  Starter starter_;
  Fd signals_;
  PmiServer pmi_;
  SpawnWatch watch_{pmi_};
  std::list<Output> outputs_;  ///< Standard output, then standard error unless that leads to the same place.
  std::map<pid_t, Rank> ranks_;
  Ending ending_{[this] { return rank_processes(); }};
  pid_t reporter_ = 0;
  bool has_children_ = !options_.adopts;
  bool serves_parent_ = options_.adopts;
  bool awaits_reader_ = true;
  Time wake_{};
  Time time_limit_ = never;
  Time output_limit_ = never;
};

}  // namespace

int supervise(const Options& options, const Signals& signals) { return Supervisor{options, signals}.run(); }

}  // namespace weft::mpiexec
