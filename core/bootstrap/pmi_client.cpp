#include "core/bootstrap/pmi_client.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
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

/// Hydra has fixed room for a spawn and for its arguments.
constexpr std::size_t longest_spawn_bytes = 48 << 10;
constexpr std::size_t most_arguments = 900;

constexpr std::string_view parent_key = "weft-parent";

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

/// A reply has underscores in place of blanks, and Weft's own launcher sends the true text in hexadecimal too.
std::string reason_in(PmiWords& reply) {
  const std::string& digits = reply["weft_msg"];
  std::string text(digits.size() / 2, '?');
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = '?';
    std::from_chars(&digits[2 * at], &digits[2 * at] + 2, byte, 16);
    text[at] = static_cast<char>(byte);
  }
  return text.empty() ? fmt::format("the launcher refused (rc={} {})", reply["rc"], reply["msg"]) : text;
}

/// The lines of a spawn. PMI has no escapes, so what a server would take for more lines, or for their end, is refused.
struct SpawnText {
  std::string lines = "mcmd=spawn\n";
  std::string objection;

  void add(std::string_view name, std::string_view value) {
    if (value.find_first_of(std::string_view{"\n\0", 2}) != std::string_view::npos || value.ends_with("endcmd"))
      objection = fmt::format("PMI cannot carry {:?}, which has a line break or ends in \"endcmd\"", value);
    lines += fmt::format("{}={}\n", name, value);
  }

  void add_pairs(std::string_view kind, std::vector<std::pair<std::string_view, std::string_view>> pairs) {
    std::erase_if(pairs, [](const auto& pair) { return pair.second.empty(); });
    add(fmt::format("{}_num", kind), std::to_string(pairs.size()));
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      add(fmt::format("{}_key_{}", kind, i), pairs[i].first);
      add(fmt::format("{}_val_{}", kind, i), pairs[i].second);
    }
  }

  SpawnText(const NewJob& program, std::string_view port, std::string_view watch_tag) {
    add("nprocs", std::to_string(program.count));
    add("execname", program.command);
    add("totspawns", "1");
    add("spawnssofar", "1");
    for (std::size_t i = 0; i < program.arguments.size(); ++i) add(fmt::format("arg{}", i + 1), program.arguments[i]);
    add("argcnt", std::to_string(program.arguments.size()));
    add_pairs("preput", {{parent_key, port}});
    add_pairs("info", {{"host", program.host},
                       {"wdir", program.directory},
                       {"path", program.search_path},
                       {"weft_watch", watch_tag}});
    lines += "endcmd\n";
    if (lines.size() > longest_spawn_bytes || program.arguments.size() > most_arguments)
      objection =
          fmt::format("PMI carries at most {} arguments, and {} KiB in all", most_arguments, longest_spawn_bytes >> 10);
  }
};

bool under_slurm(const Job& job) {
  const std::string_view id = variable("SLURM_JOB_ID");
  return !id.empty() && job.name.starts_with(fmt::format("{}.", id));
}

/// Slurm spawns with another srun, which would wait for this step's processors for ever.
bool slurm_would_wait(const Job& job) { return under_slurm(job) && variable("SLURM_OVERLAP").empty(); }

bool all_read_by_peer(const Fd& socket) noexcept {
  int unread = 0;
  return ::ioctl(socket.get(), SIOCOUTQ, &unread) == 0 && unread == 0;
}

constexpr std::string_view spawn_answer = "spawn_result";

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
  Job job{.local_size = parse_count(variable("MPI_LOCALNRANKS")).value_or(0),
          .spawned = variable("PMI_SPAWNED") == "1"};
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

void PmiClient::spawn(const NewJob& program, const std::string& port, const SpawnFailed& failed) {
  if (slurm_would_wait(job_))
    return failed("under srun --mpi=pmi2, spawning needs SLURM_OVERLAP=1 in srun's environment");
  const std::string tag = serves_one_host() ? std::to_string(++spawns_) : "";
  SpawnText text{program, port, tag};
  if (!text.objection.empty()) return failed(text.objection);
  ask({std::move(text.lines), spawn_answer,
       [this, tag, failed](PmiWords& reply) {
         if (!succeeded(reply)) return failed(reason_in(reply));
         if (!tag.empty()) watched_.emplace(tag, failed);
       },
       true});
}

void PmiClient::find_parent(const std::function<void(std::string)>& done) {
  get(parent_key, [done](const std::optional<std::string>& port) { done(port.value_or("")); });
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
  if (commands_.size() == 1 || set_spawn_aside()) send_next();
}

// Slurm may never answer a spawn whose job is over in a few dozen milliseconds, so nothing waits for that answer. It
// must have read the spawn, though, or the next command could be taken for a part of it.
bool PmiClient::set_spawn_aside() {
  if (commands_.front().answer != spawn_answer || !under_slurm(job_) || !all_read_by_peer(socket_)) return false;
  spawns_aside_.push_back(std::move(commands_.front().done));
  ++answers_owed_;
  commands_.pop_front();
  return true;
}

// An answer does not name its spawn, so a refusal fails every spawn that is still waiting for its job.
bool PmiClient::answer_spawn_aside(PmiWords& reply) {
  if (reply["cmd"] != spawn_answer || answers_owed_ == 0) return false;
  if (!succeeded(reply)) {
    for (const auto& done : std::exchange(spawns_aside_, {})) done(reply);
    if (!commands_.empty() && commands_.front().answer == spawn_answer) return false;
  }
  if (--answers_owed_ == 0) spawns_aside_.clear();
  return true;
}

// With one command outstanding, the socket always has room.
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
  if (reply["cmd"] == "weft_spawn_report") {
    if (const auto watch = watched_.extract(reply["tag"])) watch.mapped()(reason_in(reply));
    return;
  }
  if (answer_spawn_aside(reply)) return;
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
