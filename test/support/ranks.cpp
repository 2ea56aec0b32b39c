#include "test/support/ranks.hpp"

#include <gtest/gtest.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

namespace weft::test {

/// Shared by the processes of one job. Every access is sequentially consistent.
struct Rank::Board {
  static constexpr int most_ranks = 128;

  std::atomic<int> arrivals;
  std::array<std::atomic<int>, most_ranks> entered;  ///< How many meetings each rank has come to,
  std::array<std::atomic<int>, most_ranks> left;     ///< and left.
  std::array<std::atomic<pid_t>, most_ranks> pids;

  pid_t pid(int rank) {
    await([&] { return pids.at(rank) != 0; });
    return pids.at(rank);
  }
};

char thread_state(pid_t process, pid_t thread) {
  std::string line;
  std::getline(std::ifstream{"/proc/" + std::to_string(process) + "/task/" + std::to_string(thread) + "/stat"}, line);
  const auto name_end = line.rfind(") ");
  return name_end == std::string::npos ? 'X' : line.at(name_end + 2);
}

void await(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds{100});
}

void Rank::meet() {
  const int all = ++board_.entered.at(index) * size;
  if (++board_.arrivals == all) ::syscall(SYS_futex, &board_.arrivals, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  for (int seen = 0; (seen = board_.arrivals) < all;)
    ::syscall(SYS_futex, &board_.arrivals, FUTEX_WAIT, seen, nullptr, nullptr, 0);
  ++board_.left.at(index);
}

void Rank::await_sleep_of(int rank) const {
  const pid_t pid = board_.pid(rank);
  await([&] { return board_.left.at(rank) >= board_.left.at(index) && thread_state(pid, pid) == 'S'; });
}

void Rank::kill(int rank) const {
  const pid_t pid = board_.pid(rank);
  ::kill(pid, SIGKILL);
  await([&] { return thread_state(pid, pid) == 'X'; });
}

void Rank::stop(int rank) const {
  const pid_t pid = board_.pid(rank);
  ::kill(pid, SIGSTOP);
  for (const auto& task : std::filesystem::directory_iterator{"/proc/" + std::to_string(pid) + "/task"})
    await([&] { return thread_state(pid, std::stoi(task.path().filename())) == 'T'; });
}

void Rank::resume(int rank) const { ::kill(board_.pid(rank), SIGCONT); }

namespace {

/// A rank that went on after a failure would leave the others waiting for it.
class ExitOnFailure final : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fflush(nullptr);
    ::_exit(1);
  }
};

struct Child {
  pid_t pid = 0;  ///< 0 once it has been reaped.
  int exit_notice = -1;
  int socket = -1;
  bool in_barrier = false;
};

class TestLauncher {
 public:
  explicit TestLauncher(const RankOptions& options)
      : options_{options},
        board_{static_cast<Rank::Board*>(
            ::mmap(nullptr, sizeof(Rank::Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))} {}

  ~TestLauncher() {
    for (const Child& child : children_) {
      if (child.pid != 0 && ::kill(child.pid, SIGKILL) == 0) ::waitpid(child.pid, nullptr, 0);
    }
    close_descriptors();
    ::munmap(board_, sizeof *board_);
  }

  void start(int rank, const std::function<void(Rank&)>& body) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    std::fflush(nullptr);
    children_.push_back({.socket = ends[0]});
    const pid_t pid = ::fork();
    if (pid == 0) be_rank(rank, ends[1], body);
    ::close(ends[1]);
    ASSERT_GT(pid, 0);
    board_->pids.at(rank) = children_.back().pid = pid;
    children_.back().exit_notice = static_cast<int>(::syscall(SYS_pidfd_open, pid, 0));
  }

  void serve() {
    const auto deadline = std::chrono::steady_clock::now() + options_.deadline;
    while (std::ranges::any_of(children_, &Child::pid)) {
      std::vector<pollfd> watched;
      for (const Child& child : children_)
        watched.insert(watched.end(), {{child.socket, POLLIN, 0}, {child.exit_notice, POLLIN, 0}});
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      ASSERT_NE(::poll(watched.data(), watched.size(), std::max(0, static_cast<int>(left.count()))), 0)
          << "the job hangs";
      for (std::size_t rank = 0; rank < children_.size(); ++rank) {
        if (watched[2 * rank].revents) answer(children_[rank]);
        if (watched[(2 * rank) + 1].revents && !reap(static_cast<int>(rank))) return;
      }
      open_barrier();
    }
  }

 private:
  [[noreturn]] void be_rank(int index, int socket, const std::function<void(Rank&)>& body) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_descriptors();
    ::setenv("PMI_FD", std::to_string(socket).c_str(), 1);
    ::setenv("PMI_RANK", std::to_string(index).c_str(), 1);
    ::setenv("MPI_LOCALNRANKS", std::to_string(options_.ranks).c_str(), 1);
    ::setenv("PMI_SIZE", std::to_string(options_.ranks).c_str(), 1);
    // Otherwise the ranks would expect other hosts, and listen on the network.
    ::setenv("MPI_LOCALNRANKS", std::to_string(options_.ranks).c_str(), 1);
    for (const std::string& variable : options_.environment) ::putenv(const_cast<char*>(variable.c_str()));
    testing::UnitTest::GetInstance()->listeners().Append(new ExitOnFailure);
    SCOPED_TRACE("in rank " + std::to_string(index));
    try {
      Rank rank{*board_, index, options_.ranks};
      body(rank);
    } catch (const std::exception& error) {
      ADD_FAILURE() << "an exception: " << error.what();
    }
    std::exit(0);  // Not _exit, so that LeakSanitizer looks.
  }

  void close_descriptors() {
    for (const Child& child : children_) {
      ::close(child.socket);
      ::close(child.exit_notice);
    }
  }

  bool reap(int rank) {
    Child& child = children_[rank];
    int status = 0;
    ::waitpid(std::exchange(child.pid, 0), &status, 0);
    ::close(std::exchange(child.exit_notice, -1));
    if (options_.killed == rank ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL : status == 0) return true;
    ADD_FAILURE() << "rank " << rank << (WIFSIGNALED(status) ? " got signal " : " exited with ")
                  << (WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    return false;
  }

  /// A client has one short command outstanding, so one read returns one line.
  void answer(Child& child) {
    std::array<char, 2048> bytes{};
    if (::read(child.socket, bytes.data(), bytes.size() - 1) <= 0) {
      ::close(std::exchange(child.socket, -1));
      return;
    }
    const std::string line = bytes.data();
    const auto word = [&](const std::string& name) {
      const auto start = line.find(name + "=") + name.size() + 1;
      return line.substr(start, line.find_first_of(" \n", start) - start);
    };
    const std::string command = word("cmd");
    if (command == "init") say(child, "response_to_init rc=0");
    if (command == "get_my_kvsname") say(child, "my_kvsname kvsname=test-" + std::to_string(::getpid()));
    if (command == "put") say(child, "put_result rc=0");
    if (command == "put") records_[word("key")] = word("value");
    if (command == "get") say(child, "get_result rc=0 value=" + records_[word("key")]);
    if (command == "finalize") say(child, "finalize_ack");
    child.in_barrier = command == "barrier_in";
  }

  void open_barrier() {
    if (!std::ranges::all_of(children_, [](const Child& child) { return child.in_barrier || child.pid == 0; })) return;
    for (Child& child : children_) {
      if (std::exchange(child.in_barrier, false)) say(child, "barrier_out");
    }
  }

  static void say(const Child& child, const std::string& words) {
    const std::string line = "cmd=" + words + "\n";
    ::send(child.socket, line.data(), line.size(), MSG_NOSIGNAL);
  }

  const RankOptions& options_;
  Rank::Board* board_;
  std::vector<Child> children_;
  std::map<std::string, std::string> records_;
};

}  // namespace

void run_ranks(const RankOptions& options, const std::function<void(Rank&)>& body) {
  TestLauncher launcher{options};
  for (int rank = 0; rank < options.ranks; ++rank) ASSERT_NO_FATAL_FAILURE(launcher.start(rank, body));
  launcher.serve();
}

}  // namespace weft::test
