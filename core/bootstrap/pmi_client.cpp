#include "core/bootstrap/pmi_client.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>

#include "core/base/delay.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t longest_reply_bytes = 64 << 10;

/// Slurm reads a command with one read of 1,024 bytes, and the other words need their share.
constexpr std::size_t longest_value_bytes = 700;

/// How long an aborting rank leaves the launcher to end it. If it left first, it might be reported as having crashed.
constexpr int abort_patience_ms = 2000;

int number_in(const char* variable, std::optional<int> otherwise = {}) {
  const char* found = std::getenv(variable);
  if (!found && otherwise) return *otherwise;
  const std::string_view text = found ? found : "";
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0)
    fail(Errc::launcher, fmt::format("the launcher should have set {} to a number, and it is \"{}\"", variable, text));
  return value;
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
  static std::atomic<bool> taken{false};
  if (taken.exchange(true)) fail(Errc::launcher, "this process has already left its job, and cannot join it again");

  Job job{.rank = number_in("PMI_RANK"), .size = number_in("PMI_SIZE")};
  if (job.rank >= job.size)
    fail(Errc::launcher, fmt::format("PMI_RANK={} is not below PMI_SIZE={}", job.rank, job.size));
  job.local_size = std::max(1, number_in("MPI_LOCALNRANKS", job.size));

  const int socket = number_in("PMI_FD");
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    fail(Errc::launcher,
         fmt::format("PMI_FD={} is not an open socket: a wrapper has closed it, or this is a rank's child, "
                     "which must unset PMI_FD to run alone",
                     socket));
  }
  job.launcher_pid = peer.pid;
  const auto lock = exclude_fork();
  ::fcntl(socket, F_SETFD, FD_CLOEXEC);
  return std::make_unique<PmiClient>(Fd{socket}, std::move(job));
}

PmiClient::~PmiClient() {
  if (reactor_) reactor_->forget(socket_.get());
}

void PmiClient::connect(Reactor& reactor, std::function<void(Job)> done) {
  reactor_ = &reactor;
  reactor.watch(socket_.get(), EPOLLIN, [this] { receive(); });
  ask({"cmd=init pmi_version=1 pmi_subversion=1\n", "response_to_init", [](PmiWords&) {}});
  ask({"cmd=get_my_kvsname\n", "my_kvsname", [this, done = std::move(done)](PmiWords& reply) {
         job_.name = reply["kvsname"];
         done(job_);
       }});
}

void PmiClient::publish(const std::string& record, Done done) {
  if (record.size() > longest_value_bytes) fail(Errc::launcher, "this rank's addresses are too long to publish");
  ask({fmt::format("cmd=put kvsname={} key=weft-{} value={}\n", job_.name, job_.rank, record), "put_result",
       [done = std::move(done)](PmiWords&) { done(); }});
}

void PmiClient::look_up(int rank, std::function<void(std::optional<std::string>)> done) {
  ask({fmt::format("cmd=get kvsname={} key=weft-{}\n", job_.name, rank), "get_result",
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

void PmiClient::abort(int status) noexcept {
  std::array<char, 64> line{};
  fmt::format_to_n(line.data(), line.size() - 1, "cmd=abort exitcode={}\n", status);
  pollfd hang_up{.fd = socket_.get(), .events = POLLRDHUP, .revents = 0};
  if (write(line.data())) ::poll(&hang_up, 1, abort_patience_ms);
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
  if (!write(commands_.front().line)) fail(Errc::launcher, "the launcher has gone");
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
