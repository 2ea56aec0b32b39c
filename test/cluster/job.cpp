// The program that the cluster's tests start. Its first argument names what it does.

#include <fmt/core.h>
#include <seccomp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <vector>
#include <weft/weft.hpp>

namespace {

using weft::Tag;

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

/// The inodes of this process's listening TCP sockets.
std::set<std::string> tcp_listeners() {
  std::set<std::string> found;
  constexpr std::string_view listening = "0A";
  std::set<std::string> own;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    std::error_code closed_since;
    own.insert(std::filesystem::read_symlink(entry, closed_since));
  }
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream rows{table};
    for (std::string row; std::getline(rows, row);) {
      std::istringstream columns{row};
      std::array<std::string, 10> field;
      for (std::string& value : field) columns >> value;
      if (field[3] == listening && own.contains("socket:[" + field[9] + "]")) found.insert(field[9]);
    }
  }
  return found;
}

/// Sends each other a short and a long message, and checks them.
void trade(const weft::Worker& worker, const std::vector<weft::Endpoint>& peers, std::size_t longest) {
  for (const std::size_t count : {std::size_t{1}, longest}) {
    std::vector<int> sent(count);
    std::iota(sent.begin(), sent.end(), 1);
    std::vector<std::vector<int>> received(peers.size(), std::vector<int>(count));
    std::vector<weft::Request> requests;
    for (std::size_t i = 0; i < peers.size(); ++i) {
      requests.push_back(peers[i].send(sent, Tag{count}));
      requests.push_back(worker.receive(received[i], Tag{count}, {.from = peers[i]}));
    }
    weft::wait_all(requests);
    for (const auto& values : received) {
      if (values != sent) throw std::runtime_error{"a message arrived damaged"};
    }
  }
}

/// Every rank's first messages to all the others cross.
std::vector<weft::Endpoint> meet_all(const weft::Worker& worker) {
  std::vector<weft::Endpoint> peers;
  peers.reserve(static_cast<std::size_t>(worker.size()));
  for (int rank = 0; rank < worker.size(); ++rank) peers.push_back(worker.peer(rank));
  trade(worker, peers, 100'000);
  return peers;
}

void report(const weft::Worker& worker, const std::set<std::string>& inherited) {
  std::string transports;
  for (const weft::Endpoint& peer : meet_all(worker)) transports += fmt::format(" {}", peer.transport());
  say(fmt::format("rank {} of {}:{}, {}", worker.rank(), worker.size(), transports,
                  tcp_listeners() == inherited ? "no port" : "listening"));
  // A peer that has left has no transport.
  weft::barrier(worker);
}

/// Runs a command once connected, and waits for a message that nobody sends.
void wait_in_vain(const weft::Worker& worker, const std::string& command) {
  meet_all(worker);
  weft::barrier(worker);
  if (worker.rank() == 0 && std::system(command.c_str()) != 0) throw std::runtime_error{"the command failed"};
  worker.receive({}, Tag{0}, {.from = 1 - worker.rank()}).wait();
}

/// Runs a command once connected, and stays connected until it has ended.
void show(const weft::Worker& worker, const std::string& command) {
  meet_all(worker);
  if (worker.rank() == 0 && std::system(command.c_str()) != 0) throw std::runtime_error{"the command failed"};
  weft::barrier(worker);
}

void serve(const weft::Worker& worker, const std::string& address, const std::string& secret, int clients) {
  const weft::Listener listener = worker.listen(address, {.secret = secret});
  say(listener.address());
  for (int i = 0; i < clients; ++i) {
    const weft::Connection client = listener.accept();
    trade(worker, {client}, 100'000);
    // The client speaks last, and so has seen its transport while it was still connected.
    worker.receive({}, Tag{0}, {.from = client}).wait();
  }
}

void call(const weft::Worker& worker, const std::string& address, const std::string& secret) {
  const weft::Connection server = worker.connect(address, {.secret = secret});
  trade(worker, {server}, 100'000);
  say(fmt::format("connected by {}", server.transport()));
  server.send({}, Tag{0}).wait();
}

/// As a kernel that was booted with ipv6.disable=1.
void lose_ipv6() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  const scmp_arg_cmp family{.arg = 0, .op = SCMP_CMP_EQ, .datum_a = AF_INET6, .datum_b = 0};
  const bool lost = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), 1, &family) == 0 &&
                    seccomp_load(filter) == 0;
  seccomp_release(filter);
  if (!lost) throw std::runtime_error{"seccomp is refused"};
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments{words + 1, words + count};
  const std::string& what = arguments.at(0);
  if (std::getenv("CLUSTER_NO_IPV6")) lose_ipv6();
  // Hydra and Slurm leave listeners of their own open in a rank.
  const auto inherited = tcp_listeners();
  const weft::Context context;
  const weft::Worker worker{context};
  if (what == "report") {
    report(worker, inherited);
  } else if (what == "abort") {
    meet_all(worker);
    if (context.rank() == context.size() - 1) context.abort(7, "the last rank gives up");
    for (;;) ::pause();
  } else if (what == "wait-in-vain") {
    wait_in_vain(worker, arguments.at(1));
  } else if (what == "show") {
    show(worker, arguments.at(1));
  } else if (what == "serve") {
    serve(worker, arguments.at(1), arguments.at(2), std::stoi(arguments.at(3)));
  } else if (what == "call") {
    call(worker, arguments.at(1), arguments.at(2));
  } else {
    throw std::runtime_error{"there is nothing called " + what};
  }
} catch (const std::exception& error) {
  std::fputs(fmt::format("job: {}\n", error.what()).c_str(), stderr);
  return 1;
}
