#include "api/tools/mpiexec/pmi_server.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "api/tools/mpiexec/clock.hpp"
#include "api/tools/mpiexec/text.hpp"

namespace weft::mpiexec {
namespace {

// Hydra's limits, which count the terminating null. A client that works here then works there.
constexpr std::size_t key_space_name_max = 256;
constexpr std::size_t key_max = 64;
constexpr std::size_t value_max = 1024;

constexpr std::size_t buffer_limit_bytes = 4 << 20;
constexpr long long most_error_codes = 256;  // They must fit the client's line buffer.

/// A reply is split at blanks and ends at a newline.
std::string as_word(std::string_view text) {
  std::string word = excerpt(text, 300);
  std::replace(word.begin(), word.end(), ' ', '_');
  return word;
}

/// The same with nothing lost, for Weft's own library.
std::string as_digits(std::string_view text) {
  std::string digits;
  for (const char c : excerpt(text, 300)) digits += fmt::format("{:02x}", static_cast<unsigned char>(c));
  return digits;
}

std::string spawn_failure(const LaunchError& error, long long ranks, bool watched) {
  if (watched) return fmt::format("cmd=spawn_result rc=-1 weft_msg={}\n", as_digits(error.what()));
  std::string codes = std::to_string(error.code);
  for (long long i = 1; i < std::min(ranks, most_error_codes); ++i) codes += fmt::format(",{}", error.code);
  return fmt::format("cmd=spawn_result rc=-1 errcodes={} msg={}\n", codes, as_word(error.what()));
}

}  // namespace

// MPI libraries derive the names of shared segments from the key space's, so it must differ between launchers.
std::string PmiServer::unique_prefix() {
  return fmt::format("weft_{}_{:x}_", ::getpid(), Clock::now().time_since_epoch().count());
}

std::uint32_t PmiServer::add_job(int size, Variables keys) {
  keys["PMI_process_mapping"] = fmt::format("(vector,(0,1,{}))", size);
  jobs_.emplace(next_job_, Job{size, size, std::move(keys)});
  return next_job_++;
}

void PmiServer::drop_job(std::uint32_t job) {
  std::erase_if(clients_, [&](const auto& entry) {
    const Client& client = entry.second;
    if (client.id.job == job && client.socket) poller_.remove(client.socket.get());
    return client.id.job == job;
  });
  jobs_.erase(job);
}

Fd PmiServer::connect(RankId id, int appnum) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "create a socket");
  Fd ours{ends[0]};
  Fd theirs{ends[1]};
  add_client(id, appnum, std::move(ours));
  return theirs;
}

void PmiServer::add_client(RankId id, int appnum, Fd socket) {
  poller_.add(socket.get(), id.key());
  clients_.emplace(id.key(), Client{id, appnum, std::move(socket)});
}

void PmiServer::report_spawn(RankId parent, const std::string& tag, const std::string& what) {
  const auto client = clients_.find(parent.key());
  if (client == clients_.end() || client->second.stage != Stage::initialized) return;
  client->second.output += fmt::format("cmd=weft_spawn_report tag={} weft_msg={}\n", as_word(tag), as_digits(what));
  send(client->second);
}

Stage PmiServer::retire(RankId id) {
  Client& client = clients_.at(id.key());
  // A process that the rank left behind may still hold the socket, and must not keep this loop going.
  if (client.socket) ::shutdown(client.socket.get(), SHUT_RD);
  while (receive(client)) continue;
  hang_up(client);
  const Stage stage = client.stage;
  clients_.erase(id.key());
  if (--jobs_.at(id.job).unretired == 0) jobs_.erase(id.job);
  return stage;
}

void PmiServer::serve() {
  for (const epoll_event& event : poller_.ready()) {
    const std::uint64_t key = event.data.u64;
    Client& client = clients_.at(key);
    if ((event.events & EPOLLOUT) != 0) send(client);
    receive(client);
  }
}

/// Whether there may be more to read.
bool PmiServer::receive(Client& client) {
  if (!client.socket) return false;
  std::array<char, 16 << 10> buffer;
  const ssize_t size = ::recv(client.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) {
    if (size == 0 || errno != EAGAIN) hang_up(client);
    return false;
  }
  client.input.append(buffer.data(), static_cast<std::size_t>(size));
  try {
    std::string_view rest = client.input;
    while (const auto request = PmiRequest::take(rest)) client.output += answer(client, *request);
    client.input.erase(0, client.input.size() - rest.size());
    if (client.input.size() > buffer_limit_bytes) reject("'{}' never ends", excerpt(client.input));
    if (client.output.size() > buffer_limit_bytes) reject("it does not read the replies");
  } catch (const LaunchError& error) {
    listener_.on_bad_request(client.id, error.what());
    hang_up(client);
    return false;
  }
  send(client);
  return true;
}

void PmiServer::send(Client& client) {
  if (!client.socket || client.output.empty()) return;
  const ssize_t sent =
      ::send(client.socket.get(), client.output.data(), client.output.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0 || errno != EAGAIN) client.output.erase(0, sent >= 0 ? sent : client.output.size());
  const bool awaits_space = !client.output.empty();
  if (std::exchange(client.awaits_space, awaits_space) != awaits_space) {
    poller_.watch_writable(client.socket.get(), client.id.key(), awaits_space);
  }
}

void PmiServer::hang_up(Client& client) {
  if (!client.socket) return;
  poller_.remove(client.socket.get());
  client.socket = Fd{};
  Job& job = jobs_.at(client.id.job);
  if (!job.departed) job.departed = client.id;
  if (job.in_barrier > 0 && !client.in_barrier) listener_.on_desertion(client.id);
  listener_.on_hang_up(client.id, client.stage);
}

std::string PmiServer::answer(Client& client, const PmiRequest& request) {
  const std::string& command = request.command();
  if (command == "get") return get(request);
  if (command == "put") return put(request);
  if (command == "init") {
    const bool understood = request.number("pmi_version") == 1;
    if (understood) client.stage = Stage::initialized;
    return fmt::format("cmd=response_to_init rc={} pmi_version=1 pmi_subversion=1\n", understood ? 0 : -1);
  }
  if (command == "get_maxes") {
    return fmt::format("cmd=maxes rc=0 kvsname_max={} keylen_max={} vallen_max={}\n", key_space_name_max, key_max,
                       value_max);
  }
  if (command == "get_appnum") return fmt::format("cmd=appnum rc=0 appnum={}\n", client.appnum);
  if (command == "get_universe_size") return fmt::format("cmd=universe_size rc=0 size={}\n", universe_size_);
  if (command == "get_my_kvsname") {
    return fmt::format("cmd=my_kvsname rc=0 kvsname={}{}\n", key_space_prefix_, client.id.job);
  }
  if (command == "finalize") {
    client.stage = Stage::finalized;
    return "cmd=finalize_ack rc=0\n";
  }
  if (command == "spawn") return spawn(client, request);
  if (command == "publish_name" || command == "unpublish_name" || command == "lookup_name")
    return name_service(request);
  if (command == "barrier_in") {
    enter_barrier(client);
  } else if (command == "abort") {
    abort(client, request);
  } else {
    reject("'{}' is not a command of PMI-1.1", excerpt(command));
  }
  return {};
}

PmiServer::Job* PmiServer::job_named(std::string_view key_space) {
  if (!key_space.starts_with(key_space_prefix_)) return nullptr;
  const auto number = to_number<std::uint32_t>(key_space.substr(key_space_prefix_.size()));
  const auto job = number ? jobs_.find(*number) : jobs_.end();
  return job != jobs_.end() ? &job->second : nullptr;
}

std::string PmiServer::put(const PmiRequest& request) {
  Job* job = job_named(request.text("kvsname"));
  const std::string& key = request.text("key");
  const std::string& value = request.text("value");
  if (job == nullptr) return "cmd=put_result rc=-1 msg=unknown_kvsname\n";
  if (key.size() >= key_max) return "cmd=put_result rc=-1 msg=key_too_long\n";
  if (value.size() >= value_max) return "cmd=put_result rc=-1 msg=value_too_long\n";
  job->keys[key] = value;
  return "cmd=put_result rc=0\n";
}

std::string PmiServer::get(const PmiRequest& request) {
  const Job* job = job_named(request.text("kvsname"));
  if (job == nullptr) return "cmd=get_result rc=-1 msg=unknown_kvsname\n";
  const auto entry = job->keys.find(request.text("key"));
  if (entry == job->keys.end()) return "cmd=get_result rc=-1 msg=key_not_found\n";
  return fmt::format("cmd=get_result rc=0 value={}\n", entry->second);
}

std::string PmiServer::name_service(const PmiRequest& request) {
  const std::string& service = request.text("service");
  if (request.command() == "publish_name") {
    const bool is_new = published_.emplace(service, request.text("port")).second;
    return is_new ? "cmd=publish_result rc=0\n" : "cmd=publish_result rc=-1 msg=already_published\n";
  }
  if (request.command() == "unpublish_name") {
    const bool found = published_.erase(service) != 0;
    return found ? "cmd=unpublish_result rc=0\n" : "cmd=unpublish_result rc=-1 msg=service_not_found\n";
  }
  const auto entry = published_.find(service);
  if (entry == published_.end()) return "cmd=lookup_result rc=-1 msg=service_not_found\n";
  return fmt::format("cmd=lookup_result rc=0 port={}\n", entry->second);
}

std::string PmiServer::spawn(Client& client, const PmiRequest& request) {
  if (!client.spawn.add(request)) return {};
  long long ranks = 0;
  for (const Program& program : client.spawn.programs) ranks += program.count;
  const bool watched = !client.spawn.watch_tag.empty();
  try {
    listener_.on_spawn(client.id, std::exchange(client.spawn, {}));
    return "cmd=spawn_result rc=0\n";
  } catch (const LaunchError& error) {
    return spawn_failure(error, ranks, watched);
  }
}

void PmiServer::enter_barrier(Client& client) {
  if (client.in_barrier) reject("it entered a barrier that it was already in");
  client.in_barrier = true;
  Job& job = jobs_.at(client.id.job);
  if (++job.in_barrier < job.size) {
    if (job.departed) listener_.on_desertion(*job.departed);
    return;
  }
  job.in_barrier = 0;
  listener_.on_barrier(client.id.job);
  for (int rank = 0; rank < job.size; ++rank) {
    const auto member = clients_.find(RankId{client.id.job, static_cast<std::uint32_t>(rank)}.key());
    if (member == clients_.end()) continue;
    member->second.in_barrier = false;
    member->second.output += "cmd=barrier_out rc=0\n";
    send(member->second);
  }
}

void PmiServer::abort(Client& client, const PmiRequest& request) {
  const int code = request.has("exitcode") ? request.number("exitcode") : status_failure;
  const char* field = request.has("message") ? "message" : "error_msg";
  client.stage = Stage::aborted;
  listener_.on_abort(client.id, code, request.has(field) ? excerpt(request.text(field), value_max) : "");
}

}  // namespace weft::mpiexec
