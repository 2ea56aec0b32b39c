// killed_clients CONNECTIONS MOST_GROWTH_KIB: a server holds up to 1,000 clients, in processes that it starts. It kills
// a random one in the middle of transfers and starts it again, until it has accepted that many connections. No survivor
// may see an error, and the server's descriptors, mappings and memory must stay flat. A growth of 0 checks only the
// descriptors.

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <set>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int most_clients = 1000;
constexpr int clients_per_process = 25;
constexpr weft::Handler echo{1};
constexpr std::array<std::size_t, 4> sizes{8, 4000, 20'000, 200'000};

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error{what};
}

// A message brings a call, a payload each way and an atomic on the server, so a kill finds each of them under way.
weft::Task<> answer(weft::ActiveMessage message) {
  std::vector<char> data(message.size());
  co_await message.receive(data);
  co_await message.from().fetch_add(message.header<weft::RemoteSpan>(), 1);
  message.reply(data);
}

void be_clients(const std::string& address) {
  const weft::Context context;
  weft::Worker worker{context};
  worker.on(echo, answer);
  std::vector<weft::Connection> connections;
  while (connections.size() < clients_per_process) connections.push_back(worker.connect(address));
  for (const weft::Connection& server : connections) {
    const std::error_code end = worker.receive({}, weft::Tag{0}, {.from = server}).result().error();
    require(end == weft::Errc::peer_closed, "a client's connection ended with: " + end.message());
  }
}

struct Usage {
  std::ptrdiff_t descriptors = std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
  long mappings = 0;
  long private_kib = 0;  // The shared pages are those of the mappings, and vary with what each ring has carried.

  Usage() {
    std::string line;
    for (std::ifstream maps{"/proc/self/maps"}; std::getline(maps, line);) ++mappings;
    for (std::ifstream status{"/proc/self/status"}; std::getline(status, line);)
      if (line.starts_with("RssAnon:")) private_kib = std::stol(line.substr(line.find(':') + 1));
  }

  [[nodiscard]] std::string text() const {
    return std::to_string(descriptors) + " descriptors, " + std::to_string(mappings) + " mappings and " +
           std::to_string(private_kib) + " KiB";
  }
};

class Server {
 public:
  Server(const weft::Context& context, int clients) : worker_{context}, processes_(clients / clients_per_process) {
    worker_.on_failure([this](const weft::PeerFailure& failure) {
      require(doomed_.erase(failure.rank) == 1, "told twice, or of a survivor: " + failure.message);
      require(failure.code == weft::Errc::peer_failed, "a kill was told as: " + failure.message);
    });
    std::ranges::generate(pattern_, [this] { return static_cast<char>(random_()); });
    for (Process& process : processes_) start(process);
  }

  void churn_until(long connections) {
    while (accepted_ < connections) {
      Process& victim = processes_[pick(processes_.size())];
      kill_in_transfers(victim);
      start(victim);
    }
  }

  void finish() {
    require(interrupted_ > 0, "no kill interrupted a transfer");
    for (Process& process : processes_) process.clients.clear();
    for (const Process& process : processes_) require(end_of(process) == 0, "a survivor failed");
    std::cout << accepted_ << " connections, " << interrupted_ << " transfers interrupted\n";
  }

  /// What the dead held is freed by another thread, so this gives it time.
  void settle(const auto& settled) {
    for (const auto end = Clock::now() + 30s; !settled() && Clock::now() < end;) worker_.after(200us).wait();
  }

 private:
  struct Process {
    pid_t pid = 0;
    std::vector<weft::Connection> clients;
  };

  struct Transfer {
    std::vector<char> reply = std::vector<char>(sizes.back());
    std::span<const char> sent;
    weft::Request request;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }

  static int end_of(const Process& process) {
    int status = 0;
    require(waitpid(process.pid, &status, 0) == process.pid, "waitpid failed");
    return status;
  }

  void start(Process& process) {
    std::string name = "killed_clients";
    std::string address{listener_.address()};
    const std::array<char*, 3> arguments{name.data(), address.data(), nullptr};
    require(posix_spawn(&process.pid, "/proc/self/exe", nullptr, nullptr, arguments.data(), environ) == 0,
            "posix_spawn failed");
    for (int client = 0; client < clients_per_process; ++client, ++accepted_) {
      const auto connection = listener_.accept_for(60s);
      if (!connection) throw std::runtime_error{"a client did not connect"};
      process.clients.push_back(*connection);
    }
    for (int client = 0; client < clients_per_process; ++client) post(theirs_[client], process.clients[client]);
    for (Transfer& transfer : theirs_) check(transfer, transfer.request.wait());
  }

  void post(Transfer& transfer, const weft::Connection& client) {
    transfer.sent = std::span{pattern_}.subspan(pick(sizes.back()), sizes[pick(sizes.size())]);
    const weft::RemoteSpan key = region_.key();
    transfer.request = client.call(echo, weft::one(key), transfer.sent, transfer.reply);
  }

  static void check(const Transfer& transfer, const weft::Envelope& got) {
    require(got.size == transfer.sent.size() && std::memcmp(transfer.sent.data(), transfer.reply.data(), got.size) == 0,
            "a reply has wrong data");
  }

  void kill_in_transfers(Process& victim) {
    for (Transfer& transfer : others_) {
      const std::size_t other = (&victim - processes_.data() + 1 + pick(processes_.size() - 1)) % processes_.size();
      post(transfer, processes_[other].clients[pick(clients_per_process)]);
    }
    for (int client = 0; client < clients_per_process; ++client) {
      post(theirs_[client], victim.clients[client]);
      doomed_.insert(victim.clients[client].id());
    }
    // At a random moment, or on a busy machine, where the victim may not yet have run, as a random transfer ends.
    const std::chrono::nanoseconds patience = pick(2) == 0 ? pick(500) * 1us : 60s;
    static_cast<void>(theirs_[pick(clients_per_process)].request.done_within(patience));
    require(kill(victim.pid, SIGKILL) == 0, "kill failed");

    for (Transfer& transfer : others_) check(transfer, transfer.request.wait());
    for (Transfer& transfer : theirs_) {
      const weft::Result<weft::Envelope> got = transfer.request.result();
      if (got.error() == weft::Errc::peer_failed) {
        ++interrupted_;
      } else {
        check(transfer, *got);
      }
    }
    const int status = end_of(victim);
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a client had ended before it was killed");
    settle([this] { return doomed_.empty(); });
    require(doomed_.empty(), "the handler was not told of a death");
    victim.clients.clear();
  }

  std::minstd_rand random_{1};
  std::vector<char> pattern_ = std::vector<char>(2 * sizes.back());
  std::set<int> doomed_;
  std::uint64_t word_ = 0;
  weft::Worker worker_;
  weft::Region region_ = worker_.expose(weft::one(word_));
  weft::Listener listener_ = worker_.listen("127.0.0.1:0");
  std::vector<Process> processes_;
  std::array<Transfer, clients_per_process> theirs_;
  std::array<Transfer, 8> others_;
  long accepted_ = 0;
  long interrupted_ = 0;
};

void serve(long connections, long most_growth_kib) {
  constexpr long most_new_descriptors = 3;  // A worker makes its timer and two io_uring rings on first use.
  constexpr long most_new_mappings = clients_per_process;  // The heap's own come and go.
  const weft::Context context;
  Server server{context, static_cast<int>(std::clamp<long>(connections / 5, 2L * clients_per_process, most_clients))};
  server.churn_until(std::min(connections / 2, 5L * most_clients));
  const Usage warm;
  server.churn_until(connections);
  const auto flat = [&] {
    const Usage now;
    return now.descriptors <= warm.descriptors + most_new_descriptors &&
           (most_growth_kib == 0 || (now.mappings <= warm.mappings + most_new_mappings &&
                                     now.private_kib <= warm.private_kib + most_growth_kib));
  };
  server.settle(flat);
  std::cout << "from " << warm.text() << " to " << Usage{}.text() << '\n';
  require(flat(), "the server has grown");
  server.finish();
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 2 || argc == 3, "usage: killed_clients CONNECTIONS MOST_GROWTH_KIB");
  if (argc == 2) {
    be_clients(argv[1]);
  } else {
    serve(std::stol(argv[1]), std::stol(argv[2]));
  }
} catch (const std::exception& error) {
  std::cerr << "killed_clients: " << error.what() << '\n';
  return 1;
}
