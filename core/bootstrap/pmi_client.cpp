#include "core/bootstrap/pmi_client.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cstdio>

#include "core/base/delay.hpp"
#include "core/bootstrap/process_mapping.hpp"
#include "core/bootstrap/variables.hpp"
#include "core/os/resolve.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t longest_reply_bytes = 64 << 10;

/// Slurm reads a command with one read of 1,024 bytes, and the other words need their share.
constexpr std::size_t longest_value_bytes = 700;

std::optional<std::uint64_t> network_namespace_of(int socket) noexcept {
  std::uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  return ::getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) == 0 ? std::optional{cookie} : std::nullopt;
}

/// A socket stays in the network namespace where it was made.
bool made_elsewhere(const Fd& socket) {
  const Fd own = Fd::open("creating a socket", [] { return ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); });
  return network_namespace_of(socket.get()) != network_namespace_of(own.get());
}

Fd connect_to(std::string_view address) {
  const Resolved found = resolve(address);
  int error = 0;
  for (const addrinfo* next = found.get(); next; next = next->ai_next) {
    try {
      Fd socket = Fd::open("socket", [&] { return ::socket(next->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0); });
      check(::connect(socket.get(), next->ai_addr, next->ai_addrlen), "connect");
      const int on = 1;
      ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      return socket;
    } catch (const std::system_error& failure) {
      error = failure.code().value();
    }
  }
  fail(Errc::launcher,
       fmt::format("the launcher does not answer at PMI_PORT={} ({})", address, std::system_category().message(error)));
}

bool succeeded(const PmiWords& reply) {
  const auto code = reply.find("rc");
  return code == reply.end() || code->second == "0";
}

}  // namespace

PmiWords parse_pmi_line(std::string_view line) {
  PmiWords words;
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(line.size(), word.size() + 1));
    if (const auto equals = word.find('='); equals != std::string_view::npos)
      words.emplace(word.substr(0, equals), word.substr(equals + 1));
  }
  return words;
}

std::unique_ptr<PmiClient> PmiClient::from_environment() {
  Job job{.local_size = parse_count(variable("MPI_LOCALNRANKS")).value_or(0)};
  if (variable("PMI_FD").empty() && !variable("PMI_PORT").empty()) {
    const int id = required_count("PMI_ID");
    return std::make_unique<PmiClient>(connect_to(variable("PMI_PORT")), std::move(job), id);
  }

  const int socket = required_count("PMI_FD");
  job.rank = required_count("PMI_RANK");
  job.size = required_count("PMI_SIZE");
  if (job.rank >= job.size)
    fail(Errc::launcher, fmt::format("PMI_RANK={} is not below PMI_SIZE={}", job.rank, job.size));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    fail(Errc::launcher,
         fmt::format("PMI_FD={} is not an open socket: a wrapper has closed it, or this is a rank's child, "
                     "which must set WEFT_LAUNCHER=none to run alone",
                     socket));
  }
  job.launcher_pid = peer.pid;
  const auto lock = exclude_fork();
  ::fcntl(socket, F_SETFD, FD_CLOEXEC);
  Fd owned{socket};
  job.apart = made_elsewhere(owned);
  return std::make_unique<PmiClient>(std::move(owned), std::move(job));
}

PmiClient::~PmiClient() {
  if (reactor_) reactor_->forget(socket_.get());
}

void PmiClient::connect(Reactor& reactor, std::function<void(Job)> done) {
  reactor_ = &reactor;
  reactor.watch(socket_.get(), EPOLLIN, [this] { receive(); });
  if (port_id_) introduce(*port_id_);
  ask({"cmd=init pmi_version=1 pmi_subversion=1\n", "response_to_init", [](PmiWords&) {}});
  ask({"cmd=get_my_kvsname\n", "my_kvsname", [this, done = std::move(done)](PmiWords& reply) {
         job_.name = reply["kvsname"];
         find_local_size(done);
       }});
}

void PmiClient::introduce(int port_id) {
  ask({fmt::format("cmd=initack pmiid={}\n", port_id), "initack", [](PmiWords&) {}});
  ask({"", "set", [this](PmiWords& reply) { job_.size = parse_count(reply["size"]).value_or(0); }});
  ask({"", "set", [this](PmiWords& reply) {
         job_.rank = parse_count(reply["rank"]).value_or(job_.size);
         if (job_.rank >= job_.size) fail(Errc::launcher, "the launcher at PMI_PORT gave no valid rank and size");
       }});
  ask({"", "set", [](PmiWords&) {}});
}

void PmiClient::find_local_size(std::function<void(Job)> done) {
  if (job_.local_size != 0 && job_.local_size <= job_.size) return done(job_);
  get("PMI_process_mapping", [this, done = std::move(done)](const std::optional<std::string>& mapping) {
    // If it is not known, assuming other hosts is what still works.
    job_.local_size = count_local_ranks(mapping.value_or(""), job_.rank, job_.size).value_or(1);
    done(job_);
  });
}

void PmiClient::publish(const std::string& record, Done done) {
  if (record.size() > longest_value_bytes) fail(Errc::launcher, "this rank's addresses are too long to publish");
  ask({fmt::format("cmd=put kvsname={} key=weft-{} value={}\n", job_.name, job_.rank, record), "put_result",
       [done = std::move(done)](PmiWords&) { done(); }});
}

void PmiClient::look_up(int rank, std::function<void(std::optional<std::string>)> done) {
  get(fmt::format("weft-{}", rank), std::move(done));
}

void PmiClient::get(std::string_view key, std::function<void(std::optional<std::string>)> done) {
  ask({fmt::format("cmd=get kvsname={} key={}\n", job_.name, key), "get_result",
       [done = std::move(done)](PmiWords& reply) {
         done(succeeded(reply) ? std::optional{reply["value"]} : std::nullopt);
       },
       true});
}

void PmiClient::barrier(Done done) {
  ask({"cmd=barrier_in\n", "barrier_out", [done = std::move(done)](PmiWords&) { done(); }});
}

void PmiClient::finalize(Done done) {
  ask({"cmd=finalize\n", "finalize_ack", [this, done = std::move(done)](PmiWords&) {
         std::exchange(reactor_, nullptr)->forget(socket_.get());
         done();
       }});
}

void PmiClient::describe(const std::function<void(LaunchFacts)>& done) {
  const auto facts = std::make_shared<LaunchFacts>();
  ask({"cmd=get_appnum\n", "appnum", [facts](PmiWords& reply) { facts->program = parse_count(reply["appnum"]); },
       true});
  ask({"cmd=get_universe_size\n", "universe_size",
       [facts, done](PmiWords& reply) {
         // Hydra says -1 where it knows of no limit.
         if (const auto size = parse_count(reply["size"]); size > 0) facts->universe_size = size;
         done(*facts);
       },
       true});
}

void PmiClient::abort(int status) noexcept {
  let_output_drain();
  std::array<char, 64> line{};
  std::snprintf(line.data(), line.size(), "cmd=abort exitcode=%d\n", status);
  pollfd hang_up{.fd = socket_.get(), .events = POLLRDHUP, .revents = 0};
  if (write(line.data())) ::poll(&hang_up, 1, static_cast<int>(abort_patience.count()));
}

void PmiClient::ask(Command command) {
  commands_.push_back(std::move(command));
  if (commands_.size() == 1) send_next();
}

// With one short command outstanding, the socket always has room.
bool PmiClient::write(std::string_view line) const noexcept {
  return ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT) ==
         static_cast<ssize_t>(line.size());
}

void PmiClient::send_next() {
  delay_point();
  const std::string& line = commands_.front().line;
  if (!line.empty() && !write(line)) fail(Errc::launcher, "the launcher has gone");
}

void PmiClient::receive() {
  std::array<char, 2048> bytes;
  const ssize_t size = ::recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size <= 0) fail(Errc::launcher, "the launcher has gone");
  received_.append(bytes.data(), static_cast<std::size_t>(size));
  for (std::size_t end = 0; (end = received_.find('\n')) != std::string::npos;) {
    const std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    on_reply(line);
  }
  if (received_.size() > longest_reply_bytes) fail(Errc::launcher, "the launcher's reply has no end");
}

void PmiClient::on_reply(const std::string& line) {
  PmiWords reply = parse_pmi_line(line);
  if (commands_.empty()) fail(Errc::launcher, fmt::format("the launcher said \"{}\" unasked", line));
  const Command command = std::move(commands_.front());
  commands_.pop_front();
  if (reply["cmd"] != command.answer || !(command.may_fail || succeeded(reply))) {
    fail(Errc::launcher, fmt::format("the launcher answered \"{}\" to \"{}\"", line,
                                     command.line.substr(0, command.line.find_first_of(" \n"))));
  }
  if (!commands_.empty()) send_next();
  command.done(reply);
}

}  // namespace weft::detail
