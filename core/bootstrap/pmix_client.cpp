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
          .launcher_pid = parent > 1 ? parent : 0};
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
