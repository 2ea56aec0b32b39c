#include "core/bootstrap/pmix_client.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "core/base/delay.hpp"
#include "core/base/errands.hpp"
#include "core/bootstrap/pmix_library.hpp"
#include "core/bootstrap/variables.hpp"
#include "core/os/signals_blocked.hpp"

namespace weft::detail {
namespace {

constexpr const char* record_key = "weft.record";
constexpr const char* parent_variable = "PMI_WEFT_PARENT";

/// libpmix 4 gave its "lost connection" a new number.
constexpr std::array<pmix_status_t, 2> lost_connection_codes{-61, -101};

/// All that libpmix's threads may touch. Like the library itself it is one to a process, and is never taken down.
struct Session {
  PmixLibrary pmix;
  pmix_proc_t self{};
  Errands calls{};          // For the thread that may block in libpmix.
  Errands answers{};        // For the reactor.
  bool finalizing = false;  // Only the reactor uses it.
  bool ended = false;       // Only the thread of calls uses it.

  [[nodiscard]] pmix_proc_t process(pmix_rank_t rank) const noexcept {
    pmix_proc_t named = self;
    named.rank = rank;
    return named;
  }
};

Session* session = nullptr;  // Set before any thread that reads it starts.

using Found = std::function<void(std::optional<std::string>)>;

void on_record(pmix_status_t status, pmix_value_t* value, void* cookie) {
  const std::unique_ptr<Found> done{static_cast<Found*>(cookie)};
  std::optional<std::string> record;
  if (status == PMIX_SUCCESS && value && value->type == PMIX_STRING && value->data.string) record = value->data.string;
  session->answers.post([found = std::move(*done), record] { found(record); });
}

/// A spawn in the form that libpmix reads until it has answered.
class Spawn {
 public:
  Spawn(NewJob program, const std::string& port, Launcher::SpawnFailed failed)
      : program_{std::move(program)},
        variables_{fmt::format("{}={}", parent_variable, port)},
        failed_{std::move(failed)} {
    if (!program_.search_path.empty() && program_.command.find('/') == std::string::npos) look_in_path();
    // The new job's environment is the launcher's, which need not have this rank's settings.
    for (char** entry = environ; *entry; ++entry)
      if (std::string_view{*entry}.starts_with("WEFT_")) variables_.emplace_back(*entry);
    program_.arguments.insert(program_.arguments.begin(), program_.command);
    arguments_ = pointers_to(program_.arguments);
    environment_ = pointers_to(variables_);
    host_ = text_info(PMIX_HOST, program_.host.c_str());
    app_.cmd = program_.command.data();
    app_.argv = arguments_.data();
    app_.env = environment_.data();
    app_.cwd = program_.directory.empty() ? nullptr : program_.directory.data();
    app_.maxprocs = program_.count;
    app_.info = program_.host.empty() ? nullptr : &host_;
    app_.ninfo = app_.info ? 1 : 0;
  }
  Spawn(const Spawn&) = delete;

  /// It is deleted when the answer comes.
  void start() {
    const pmix_status_t status = session->pmix.start_spawn(policy_.data(), policy_.size(), &app_, 1, on_answer, this);
    if (status != PMIX_SUCCESS) on_answer(status, nullptr, this);
  }

 private:
  static pmix_info_t text_info(std::string_view key, const char* value) noexcept {
    pmix_info_t info{};
    key.copy(info.key, PMIX_MAX_KEYLEN);
    info.value.type = PMIX_STRING;
    info.value.data.string = const_cast<char*>(value);
    return info;
  }

  static std::vector<char*> pointers_to(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
    return pointers;
  }

  /// PMIx has no key for a search path.
  void look_in_path() {
    for (std::string_view rest = program_.search_path; !rest.empty();) {
      const std::string_view folder = rest.substr(0, rest.find(':'));
      rest.remove_prefix(std::min(rest.size(), folder.size() + 1));
      if (std::string file = fmt::format("{}/{}", folder, program_.command); ::access(file.c_str(), X_OK) == 0)
        return void(program_.command = std::move(file));
    }
  }

  static void on_answer(pmix_status_t status, char*, void* cookie) {
    const std::unique_ptr<Spawn> self{static_cast<Spawn*>(cookie)};
    if (status == PMIX_SUCCESS) return;
    const std::string why =
        status == PMIX_ERR_NOT_SUPPORTED
            ? "this PMIx launcher cannot spawn: under Slurm, use srun --mpi=pmi2 with SLURM_OVERLAP=1"
            : fmt::format("the launcher refused ({})", session->pmix.error_string(status));
    session->answers.post([failed = std::move(self->failed_), why] { failed(why); });
  }

  NewJob program_;
  std::vector<std::string> variables_;
  Launcher::SpawnFailed failed_;
  std::vector<char*> arguments_;
  std::vector<char*> environment_;
  // PRRTE counts a named host as one slot, and takes a while to free the slot and core of a process that has ended.
  std::array<pmix_info_t, 2> policy_{text_info(PMIX_MAPBY, "slot:OVERSUBSCRIBE"), text_info(PMIX_BINDTO, "none")};
  pmix_info_t host_{};
  pmix_app_t app_{};
};

void on_lost_connection(std::size_t, pmix_status_t, const pmix_proc_t*, pmix_info_t*, std::size_t, pmix_info_t*,
                        std::size_t, pmix_event_notification_cbfunc_fn_t handled, void* cookie) {
  session->answers.post([] {
    if (!session->finalizing) fail(Errc::launcher, "the launcher has gone");
  });
  if (handled) handled(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, cookie);
}

std::optional<int> count_of_job(const char* key, pmix_rank_t rank = PMIX_RANK_WILDCARD) {
  const pmix_proc_t all = session->process(rank);
  pmix_value_t* value = nullptr;
  if (session->pmix.get(&all, key, nullptr, 0, &value) != PMIX_SUCCESS) return std::nullopt;
  const std::unique_ptr<pmix_value_t, decltype(&std::free)> owner{value, &std::free};
  return value->type == PMIX_UINT32 ? std::optional{static_cast<int>(value->data.uint32)} : std::nullopt;
}

Job join() {
  const std::string name{variable("PMIX_NAMESPACE")};
  session->pmix.check(session->pmix.init(&session->self, nullptr, 0),
                      "reach the launcher (a rank's child must set WEFT_LAUNCHER=none to run alone)");
  const auto size = count_of_job(PMIX_JOB_SIZE);
  // A libpmix that finds no server may make up a job of one.
  if (!size || name != session->self.nspace || session->self.rank >= static_cast<pmix_rank_t>(*size))
    fail(Errc::launcher, fmt::format("PMIx does not know the job \"{}\" of PMIX_NAMESPACE", name));
  auto codes = lost_connection_codes;
  session->pmix.register_event_handler(codes.data(), codes.size(), nullptr, 0, on_lost_connection, nullptr, nullptr);
  const pid_t parent = ::getppid();
  return {.rank = static_cast<int>(session->self.rank),
          .size = *size,
          .local_size = std::max(1, count_of_job(PMIX_LOCAL_SIZE).value_or(1)),
          .name = name,
          .launcher_pid = parent > 1 ? parent : 0,
          .spawned = !variable(parent_variable).empty()};
}

/// Several of libpmix's calls have no form that does not block, so one thread makes all of them, in order.
class PmixClient final : public Launcher {
 public:
  PmixClient() {
    const SignalsBlocked blocked;  // libpmix's own threads inherit this too.
    std::thread{[] {
      pthread_setname_np(pthread_self(), "weft-pmix");
      const int descriptor = session->calls.fd();
      while (!session->ended) {
        sleep_on({&descriptor, 1}, {});
        session->calls.run();
      }
    }}.detach();
  }

  ~PmixClient() override {
    if (reactor_) reactor_->forget(session->answers.fd());
    session->answers.close();
    session->calls.post([] { session->ended = true; });
  }

  void connect(Reactor& reactor, std::function<void(Job)> done) override {
    reactor_ = &reactor;
    reactor.watch(session->answers.fd(), EPOLLIN, [] { session->answers.run(); });
    const auto job = std::make_shared<Job>();
    call([job] { *job = join(); }, [job, done = std::move(done)] { done(*job); });
  }

  void publish(const std::string& record, Done done) override {
    call(
        [text = record]() mutable {
          pmix_value_t value{};
          value.type = PMIX_STRING;
          value.data.string = text.data();
          session->pmix.check(session->pmix.put(PMIX_GLOBAL, record_key, &value), "store this rank's address");
          session->pmix.check(session->pmix.commit(), "publish this rank's address");
        },
        std::move(done));
  }

  // Look-ups overlap, as each may cost a round trip to another host.
  void look_up(int rank, Found done) override {
    session->calls.post([rank, done = std::move(done)] {
      const pmix_proc_t peer = session->process(static_cast<pmix_rank_t>(rank));
      auto* cookie = new Found{done};
      const pmix_status_t status = session->pmix.start_get(&peer, record_key, nullptr, 0, on_record, cookie);
      if (status != PMIX_SUCCESS) on_record(status, nullptr, cookie);
    });
  }

  // It collects no data, which would cost every host as much as the job is large.
  void barrier(Done done) override {
    call([] { session->pmix.check(session->pmix.fence(nullptr, 0, nullptr, 0), "meet the other ranks"); },
         std::move(done));
  }

  void finalize(Done done) override {
    session->finalizing = true;
    call([] { session->pmix.finalize(nullptr, 0); }, std::move(done));
  }

  void describe(const std::function<void(LaunchFacts)>& done) override {
    const auto facts = std::make_shared<LaunchFacts>();
    call([facts] { *facts = {count_of_job(PMIX_APPNUM, session->self.rank), count_of_job(PMIX_UNIV_SIZE)}; },
         [facts, done] { done(*facts); });
  }

  // Spawns overlap too.
  void spawn(const NewJob& program, const std::string& port, const SpawnFailed& failed) override {
    session->calls.post([program, port, failed] { (new Spawn{program, port, failed})->start(); });
  }

  void find_parent(const std::function<void(std::string)>& done) override {
    done(std::string{variable(parent_variable)});
  }

  // The thread of calls may be in a fence, and a stuck launcher must not keep this rank alive.
  void abort(int status) noexcept override {
    let_output_drain();
    try {
      std::thread{[status] { session->pmix.abort(status, "a rank has aborted the job", nullptr, 0); }}.detach();
      std::this_thread::sleep_for(abort_patience);
    } catch (const std::system_error&) {
      session->pmix.abort(status, "a rank has aborted the job", nullptr, 0);
    }
  }

 private:
  /// Makes a call that may block. The reactor then runs `done`, or throws what the call threw.
  static void call(Errands::Errand blocking, Done done) {
    session->calls.post([blocking = std::move(blocking), done = std::move(done)] {
      delay_point();
      try {
        blocking();
        session->answers.post(done);
      } catch (const std::system_error& error) {
        session->answers.post([error] { throw std::system_error{error}; });
      }
    });
  }

  Reactor* reactor_ = nullptr;
};

}  // namespace

std::unique_ptr<Launcher> make_pmix_client(const std::string& library) {
  session = new Session{.pmix = PmixLibrary::load(library)};
  return std::make_unique<PmixClient>();
}

}  // namespace weft::detail
