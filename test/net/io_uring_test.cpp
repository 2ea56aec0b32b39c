#include <linux/capability.h>
#include <seccomp.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "net/ring.hpp"
#include "test/net/sockets.hpp"

namespace weft::test {
namespace {

class IoUring : public testing::Test {
  void SetUp() override {
    if (const auto obstacle = detail::net::io_uring_obstacle(); !obstacle.empty()) GTEST_SKIP() << obstacle;
  }
};

Capability io_uring_capability(const Context& context) {
  const auto all = context.capabilities();
  return *std::ranges::find(all, "io_uring", &Capability::name);
}

/// Rank 0's worker sends bursts to 16 workers of rank 1. Returns the share of its bytes that io_uring carried.
double io_uring_share(const Side& side) {
  constexpr int connections = 16;
  constexpr int window = 32;
  std::vector<Worker> spokes{side.worker};
  while (!side.first && spokes.size() < connections) spokes.emplace_back(side.context);
  for (std::uint64_t round = 0; round < 10; ++round) {
    const Payload sent = Payload::filled(200, round);
    std::vector<Request> requests;
    requests.reserve(std::size_t{connections} * window);
    for (int i = 0; i < connections * window; ++i) {
      if (side.first) {
        requests.push_back(side.worker.peer(1, i / window).send(sent, tag));
      } else {
        const Payload received = Payload::blank(sent.size());
        spokes.at(i / window).receive(received, tag).wait();
        EXPECT_TRUE(received.holds(round));
      }
    }
    wait_all(requests);
    side.greet(side.worker);
  }
  const auto bytes = static_cast<double>(counter(side.worker, "tcp.io_uring_bytes"));
  return bytes / (bytes + static_cast<double>(counter(side.worker, "tcp.direct_bytes")));
}

void expect_io_uring(const Side& side) {
  const double share = io_uring_share(side);
  EXPECT_TRUE(!side.first || share > 0.5) << share;
  EXPECT_TRUE(io_uring_capability(side.context).used);
}

void expect_direct_calls(const Side& side, std::string_view reason) {
  EXPECT_EQ(io_uring_share(side), 0);
  const Capability capability = io_uring_capability(side.context);
  EXPECT_FALSE(capability.used);
  EXPECT_NE(capability.reason.find(reason), std::string::npos) << capability.reason;
}

/// Polls until a long run of polls makes no system call.
void await_quiet(const Worker& worker) {
  const auto calls = [&] { return counter(worker, "tcp.readiness_calls") + counter(worker, "tcp.direct_calls"); };
  for (std::uint64_t before = 0; std::exchange(before, calls()) != before;) {
    for (int poll = 0; poll < 20'000; ++poll) worker.progress();
  }
}

TEST_F(IoUring, CarriesTheDataOfBusyConnections) { run_connected(expect_io_uring); }

TEST_F(IoUring, CanBeTurnedOff) {
  run_connected([](Side& side) { expect_direct_calls(side, "WEFT_IO_URING"); }, {"WEFT_IO_URING=off"});
}

TEST_F(IoUring, GivesWayToDirectCallsUnderSeccomp) {
  for (const int call : {SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter)}) {
    run_over_tcp([&](Rank& rank) {
      scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
      ASSERT_EQ(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 0), 0);
      ASSERT_EQ(seccomp_load(filter), 0);
      seccomp_release(filter);
      expect_direct_calls(Side{rank}, "the kernel refused");
    });
  }
}

void limit_locked_memory(rlim_t bytes) {
  const rlimit limit{.rlim_cur = bytes, .rlim_max = bytes};
  ASSERT_EQ(::setrlimit(RLIMIT_MEMLOCK, &limit), 0);
  // Capabilities would lift the limit.
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> none{};
  ASSERT_EQ(::syscall(SYS_capset, &header, none.data()), 0);
}

TEST_F(IoUring, LittleOrNoLockedMemoryDoesNoHarm) {
  // The kernel counts a user's rings together, so which path runs depends on what else does.
  for (const rlim_t bytes : {0, 64 << 10}) {
    run_over_tcp([&](Rank& rank) {
      limit_locked_memory(bytes);
      io_uring_share(Side{rank});
    });
  }
}

TEST_F(IoUring, QuietConnectionsCostNoSystemCallWhicheverThreadPolls) {
  run_connected([](Side& side) {
    const auto listen = [&] {
      const Request received = side.worker.receive({}, tag);
      await_quiet(side.worker);
      side.rank.meet();
      while (!received.test()) {
      }
      await_quiet(side.worker);
    };
    for (int round = 0; round < 4; ++round) {
      if (side.first) {
        round % 3 == 0 ? listen() : std::thread{listen}.join();
      } else {
        side.rank.meet();
        side.peer.send({}, tag).wait();
      }
    }
    side.rank.meet();
  });
}

TEST_F(IoUring, AMessageDoesNotInterruptTheProgramsOwnSystemCall) {
  run_connected([](Side& side) {
    if (side.first) await_quiet(side.worker);
    side.rank.meet();
    if (side.first) {
      epoll_event event{};
      EXPECT_EQ(::epoll_wait(::epoll_create1(0), &event, 1, 200), 0);
      side.worker.receive({}, tag).wait();
    } else {
      side.rank.await_sleep_of(0);
      side.peer.send({}, tag).wait();
    }
  });
}

/// How many descriptors and mappings this process has of rings.
int ring_traces() {
  int count = 0;
  for (const int descriptor : descriptors())
    count += std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)) == "anon_inode:[io_uring]";
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) count += line.ends_with("[io_uring]");
  return count;
}

TEST_F(IoUring, AForkedChildKeepsNoRingOrSocket) {
  run_connected([](Side& side) {
    expect_io_uring(side);
    if (side.first) {
      await_quiet(side.worker);
      EXPECT_EQ(ring_traces(), 6);
      const pid_t child = ::fork();
      if (child == 0) ::_exit(ring_traces() + static_cast<int>(ip_sockets().size()));
      int status = -1;
      ::waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
    }
    side.rank.meet();
    side.greet(side.worker);
  });
}

}  // namespace
}  // namespace weft::test
