#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "test/support/command.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

std::ptrdiff_t count_descriptors() { return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {}); }

std::vector<std::string> shared_mappings(const std::string& process = "self") {
  std::ifstream maps{"/proc/" + process + "/maps"};
  std::vector<std::string> lines;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" rw-s ") != std::string::npos) lines.push_back(line);
  }
  return lines;
}

void exchange(const Worker& worker, Memory memory = Memory::heap) {
  for (const std::size_t size : {8, 20'000, 1 << 20}) {
    const auto data = Payload::filled(size, 1, {memory});
    const auto buffer = Payload::blank(size, {memory});
    std::array requests{worker.peer(1 - worker.rank()).send(data, Tag{1}),
                        worker.receive(buffer, Tag{1}, {.from = 1 - worker.rank()})};
    wait_all(requests);
    EXPECT_TRUE(buffer.holds(1));
  }
}

TEST(Process, ShutdownFreesEveryDescriptorAndMapping) {
  run_ranks({}, [](Rank&) {
    const auto descriptors = count_descriptors();
    const auto mappings = shared_mappings();
    {
      const Context context;
      exchange(Worker{context});
      exchange(Worker{context, {.index = 5}});
    }
    // The launcher's socket has gone, and the allocator's file has come unless it was there.
    EXPECT_LE(count_descriptors(), descriptors);
    EXPECT_EQ(shared_mappings(), mappings);
  });
}

TEST(Fork, TheChildKeepsNothingAndMayRunItsDestructors) {
  run_ranks({}, [](Rank&) {
    const auto descriptors = count_descriptors();
    const auto mappings = shared_mappings();
    pid_t child = 0;
    {
      const Context context;
      const Worker worker{context};
      const std::vector<int, Allocator<int>> allocated(1000);
      const Request pending = worker.receive({}, Tag{2});
      exchange(worker, Memory::shared);
      child = ::fork();
      if (child == 0) {
        EXPECT_LT(count_descriptors(), descriptors);
        EXPECT_EQ(shared_mappings(), mappings);
      } else {
        int status = -1;
        ::waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
        exchange(worker, Memory::shared);
        EXPECT_FALSE(pending.done());
      }
    }
    if (child == 0) ::_exit(0);
  });
}

TEST(Fork, AProgramRunBySystemInheritsNothing) {
  run_ranks({}, [](Rank&) {
    const char* const probe = "set -- /proc/$$/fd/*; exit $#";
    const int before = WEXITSTATUS(std::system(probe));
    const Context context;
    const Worker worker{context};
    exchange(worker, Memory::shared);
    EXPECT_EQ(WEXITSTATUS(std::system(probe)), before - 1) << "not even the launcher's socket";
    exchange(worker, Memory::shared);
  });
}

TEST(Fork, ALivingChildDoesNotHideItsParentsDeath) {
  std::array<int, 2> leash{};
  ASSERT_EQ(::pipe(leash.data()), 0);
  run_ranks({.killed = 1}, [&](Rank& rank) {
    ::close(leash[1]);
    const Context context;
    const Worker worker{context};
    exchange(worker);
    rank.meet();
    if (rank.index == 0)
      return [&] { EXPECT_EQ(outcome(worker.receive({}, Tag{1}, {.from = 1})), Errc::peer_failed); }();
    char byte = 0;
    if (::fork() == 0) ::_exit(static_cast<int>(::read(leash[0], &byte, 1)));
    rank.kill(1);
  });
  for (const int end : leash) ::close(end);
}

TEST(Collectives, FailWhenAMemberDies) {
  run_ranks({.ranks = 3, .killed = 2}, [](Rank& rank) {
    const Context context;
    const Worker worker{context};
    barrier(worker);
    // Only rank 0 starts it, so the death must also call off the receive from rank 1.
    std::array<int, 3> all{};
    Request gathering = rank.index == 0 ? async::gather(worker, std::span{all}.first(1), all, 0) : Request{};
    rank.meet();
    if (rank.index == 2) rank.kill(2);
    if (rank.index == 1) return void(worker.receive({}, Tag{1}).wait());
    EXPECT_EQ(outcome(std::move(gathering)), Errc::peer_failed);
    EXPECT_THROW(broadcast(worker, all, 2), std::system_error);
    worker.peer(1).send({}, Tag{1}).wait();
  });
}

TEST(Signals, GoToTheProgramsThreadsAndDoNotEndItsWaits) {
  run_ranks({}, [](Rank& rank) {
    static std::atomic<pid_t> handled_by;
    std::signal(SIGUSR1, [](int) { handled_by = ::gettid(); });
    const Context context;
    const Worker worker{context};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    ::kill(::getpid(), SIGUSR1);
    exchange(worker);
    EXPECT_EQ(handled_by, 0);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);

    pid_t waiter = ::getpid();
    (rank.index == 0 ? worker.peer(1).send(one(waiter), Tag{2}) : worker.receive(one(waiter), Tag{2})).wait();
    rank.meet();
    for (int i = 0; rank.index == 1 && i < 5; ++i) {
      rank.await_sleep_of(0);
      ::kill(waiter, SIGUSR1);
    }
    exchange(worker);
    EXPECT_EQ(handled_by, ::getpid());
  });
}

/// Leaves the process that many descriptors to open, until the end of the scope.
class DescriptorShortage {
 public:
  explicit DescriptorShortage(int spare) {
    ::getrlimit(RLIMIT_NOFILE, &before_);
    rlimit limit{0, before_.rlim_max};
    for (; ::fcntl(static_cast<int>(limit.rlim_cur), F_GETFD) >= 0 || spare-- > 0;) ++limit.rlim_cur;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  ~DescriptorShortage() { ::setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

TEST(OutOfDescriptors, StartingFailsCleanlyAtEveryStep) {
  int failures = 0;
  const auto descriptors = count_descriptors();
  for (int spare = 0; spare < 20; ++spare) {
    try {
      const DescriptorShortage shortage{spare};
      Worker{Context{}}.progress();
    } catch (const std::system_error& error) {
      EXPECT_EQ(error.code(), std::errc::too_many_files_open) << error.what();
      EXPECT_EQ(failures++, spare);
    }
    EXPECT_EQ(count_descriptors(), descriptors);
  }
  EXPECT_TRUE(failures > 0 && failures < 20) << failures;
}

TEST(OutOfDescriptors, ConnectingFailsOnBothSidesAtEveryStep) {
  constexpr int plenty = 14;
  for (int round = 0; round <= (3 * plenty) + 2; ++round) {
    SCOPED_TRACE(testing::Message{} << round / 3 << " spare");
    run_ranks({.environment = {"WEFT_TRANSPORTS=shm"}, .deadline = std::chrono::seconds{20}}, [&](Rank& rank) {
      const Context context;
      const Worker worker{context};
      std::optional<DescriptorShortage> shortage;
      if (rank.index == 1) shortage.emplace(round / 3);
      rank.meet();
      // Either side calls first, or both at once.
      if (rank.index == round % 3) rank.meet();
      Request send = worker.peer(1 - rank.index).send({}, Tag{1}, {.synchronous = true});
      if (rank.index != round % 3 && round % 3 != 2) {
        await([&] { return send.done() || !worker.peer(1 - rank.index).transport().empty(); });
        rank.meet();
      }
      Request receive = worker.receive({}, Tag{1}, {.from = 1 - rank.index});
      for (const std::error_code error : {outcome(send), outcome(receive)}) {
        EXPECT_TRUE(error || round / 3 > 0);
        EXPECT_TRUE(!error || round / 3 < plenty) << error.message();
      }
    });
  }
}

TEST(Launcher, KillingItLeavesNoProcessFileOrSegment) {
  Command job{{MPIEXEC, "-n", "2", "sh", "-c", "echo $$; exec \"$0\" 1000000000", ENDLESS_JOB}};
  ASSERT_TRUE(job.wait_for_output("\n", 2));
  std::array<std::string, 2> ranks;
  std::istringstream{job.output()} >> ranks[0] >> ranks[1];
  for (const std::string& rank : ranks) {
    await([&] { return shared_mappings(rank).size() >= 3; });
    // Nothing that has no name can be left behind.
    for (const std::string& line : shared_mappings(rank))
      EXPECT_TRUE(line.ends_with("(deleted)") || line.find("anon_inode") != std::string::npos) << line;
  }
  ::kill(job.pid(), SIGKILL);
  EXPECT_FALSE(job.finish().timed_out);
  for (const std::string& rank : ranks) {
    const pid_t pid = std::stoi(rank);
    await([&] { return thread_state(pid, pid) == 'X' || thread_state(pid, pid) == 'Z'; });
  }
}

TEST(Launcher, ARankThatLosesItEndsByItself) {
  const auto lose_launcher = [] {
    std::array<int, 2> ends{};
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    std::jthread launcher{[&] {
      std::array<char, 1024> request{};
      for (const std::string reply : {"response_to_init", "my_kvsname kvsname=job", "put_result", "barrier_out"}) {
        ::recv(ends[0], request.data(), request.size(), 0);
        ::send(ends[0], ("cmd=" + reply + "\n").c_str(), reply.size() + 5, 0);
      }
    }};
    ::setenv("PMI_FD", std::to_string(ends[1]).c_str(), 1);
    ::setenv("PMI_RANK", "0", 1);
    ::setenv("PMI_SIZE", "1", 1);
    ::setenv("MPI_LOCALNRANKS", "1", 1);
    const Context context;
    launcher.join();
    ::close(ends[0]);
    Worker{context}.probe(any_tag);
  };
  EXPECT_EXIT(lose_launcher(), testing::ExitedWithCode(1), "rank 0 ends: the launcher has gone");
}

}  // namespace
}  // namespace weft::test
