// Jobs whose ranks cannot see each other's local sockets, and so meet over TCP on loopback.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "core/base/delay.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

class TcpJob : public testing::Test {
 protected:
  TcpJob() { std::filesystem::create_directory(folder); }
  ~TcpJob() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] Settings apart(const Rank& rank) const {
    ::setenv("MPI_LOCALNRANKS", "1", 1);
    Settings settings;
    settings.interfaces = "127.0.0.1";
    settings.socket_dir = folder / std::to_string(rank.index);
    std::filesystem::create_directory(settings.socket_dir);
    return settings;
  }

  const std::filesystem::path folder = std::filesystem::temp_directory_path() / fmt::format("weft-test-{}", ::getpid());
};

TEST_F(TcpJob, EveryPairDialsAtOnce) {
  for (std::size_t seed = 0; seed < 10 && !HasFailure(); ++seed) {
    run_ranks({.ranks = 5}, [&](Rank& rank) {
      Settings settings = apart(rank);
      settings.delay_seed = detail::delays_compiled_in() ? seed : 0;
      const Context context{settings};
      const Worker worker{context};
      std::vector<int> got(5, -1);
      std::vector<Request> requests;
      rank.meet();
      for (int other = 0; other < rank.size; ++other) {
        requests.push_back(worker.peer(other).send(one(rank.index), Tag{1}));
        requests.push_back(worker.receive(one(got[static_cast<std::size_t>(other)]), Tag{1}, {.from = other}));
      }
      wait_all(requests);
      EXPECT_THAT(got, testing::ElementsAre(0, 1, 2, 3, 4)) << "seed " << seed;
      EXPECT_EQ(worker.peer((rank.index + 1) % rank.size).transport(), "tcp");
    });
  }
}

TEST_F(TcpJob, APeerThatIsStoppedPastEveryDeadlineEarnsOnlyAWarning) {
  run_ranks({}, [&](Rank& rank) {
    Settings settings = apart(rank);
    settings.link_timeout_s = 2;
    settings.late_peer_warning_s = 1;
    const Context context{settings};
    const Worker worker{context};
    rank.meet();
    if (rank.index == 1) return static_cast<void>(worker.receive({}, Tag{1}).wait());
    rank.stop(1);
    testing::internal::CaptureStderr();
    Request sent = worker.peer(1).send({}, Tag{1}, {.synchronous = true});
    EXPECT_FALSE(sent.wait_for(3s));
    rank.resume(1);
    EXPECT_EQ(outcome(sent), std::error_code{});
    EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("for rank 1 to answer"));
  });
}

TEST_F(TcpJob, ARankThatDiedUnmetIsNamedWithItsAddress) {
  run_ranks({.killed = 1}, [&](Rank& rank) {
    const Context context{apart(rank)};
    const Worker worker{context};
    rank.meet();
    while (rank.index == 1) ::pause();
    rank.kill(1);
    EXPECT_TRUE(throws(Errc::unreachable,
                       "rank 1 cannot be reached (127.0.0.1:", [&] { worker.peer(1).send({}, Tag{1}).wait(); }));
  });
}

TEST_F(TcpJob, RunningOutOfDescriptorsIsAnErrorOnBothSides) {
  for (const int starved : {0, 1}) {
    run_ranks({}, [&](Rank& rank) {
      const Context context{apart(rank)};
      const Worker worker{context};
      rlimit limit{};
      ::getrlimit(RLIMIT_NOFILE, &limit);
      const int lowest_free = ::dup(0);
      ::close(lowest_free);
      const rlimit none{.rlim_cur = static_cast<rlim_t>(lowest_free), .rlim_max = limit.rlim_max};
      if (rank.index == starved) ::setrlimit(RLIMIT_NOFILE, &none);
      rank.meet();
      if (rank.index == 0) {
        EXPECT_TRUE(throws(Errc::unreachable, starved == 0 ? "Too many open files" : "hung up",
                           [&] { worker.peer(1).send({}, Tag{1}).wait(); }));
      }
      rank.meet();
      ::setrlimit(RLIMIT_NOFILE, &limit);
    });
  }
}

TEST_F(TcpJob, CallersAtTheEndOfTheContextDoNoHarm) {
  run_ranks({.ranks = 1}, [&](Rank& rank) {
    if (!sanitized) ::mallopt(M_PERTURB, 0xa5);  // So that a use of freed memory crashes.
    Settings settings = apart(rank);
    settings.launcher = "none";
    for (int round = 0; round < 20; ++round) {
      std::optional<Context> context{settings};
      sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
      const std::string path = std::filesystem::directory_iterator { settings.socket_dir } -> path();
      path.copy(address.sun_path, sizeof address.sun_path - 1);
      const auto call = [&] {
        const int socket = ::socket(AF_UNIX, SOCK_SEQPACKET, 0);
        const bool answered = ::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
        ::close(socket);
        return answered;
      };
      // The service thread takes callers more slowly than they come.
      for (int i = 0; i < 300; ++i) ASSERT_TRUE(call());
      context.reset();
    }
  });
}

}  // namespace
}  // namespace weft::test
