#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "core/bootstrap/launcher.hpp"
#include "core/os/fd.hpp"

namespace weft::detail {

/// The `key=value` words of one line of PMI-1.
using PmiWords = std::map<std::string, std::string, std::less<>>;
PmiWords parse_pmi_line(std::string_view line);

/// How the names of the jobs of Weft's own mpiexec start.
inline constexpr std::string_view own_launcher_prefix = "weft_";

/// The client side of PMI-1.1, on a socket that the launcher left open. It has one command outstanding at a time,
/// because some servers take whatever one read returns for one command.
class PmiClient final : public Launcher {
 public:
  /// What the job leaves open is asked of the launcher: with a `port_id` its rank and size, and with a `local_size` of
  /// 0 that.
  PmiClient(Fd socket, Job job, std::optional<int> port_id = {}) noexcept
      : socket_{std::move(socket)}, job_{std::move(job)}, port_id_{port_id} {}
  ~PmiClient() override;

  /// From PMI_FD, PMI_RANK and PMI_SIZE, or else from PMI_PORT and PMI_ID.
  static std::unique_ptr<PmiClient> from_environment();

  void connect(Reactor& reactor, std::function<void(Job)> done) override;
  void publish(const std::string& record, Done done) override;
  void look_up(int rank, std::function<void(std::optional<std::string>)> done) override;
  void barrier(Done done) override;
  void finalize(Done done) override;
  void describe(const std::function<void(LaunchFacts)>& done) override;
  void spawn(const NewJob& program, const std::string& port, const SpawnFailed& failed) override;
  void find_parent(const std::function<void(std::string)>& done) override;
  [[nodiscard]] bool serves_one_host() const noexcept override { return job_.name.starts_with(own_launcher_prefix); }
  void abort(int status) noexcept override;

 private:
  struct Command {
    std::string line;         // Empty if the last command has more replies than one.
    std::string_view answer;  // The `cmd` of the reply.
    std::function<void(PmiWords& reply)> done;
    bool may_fail = false;
  };

  void introduce(int port_id);
  void find_local_size(std::function<void(Job)> done);
  void get(std::string_view key, std::function<void(std::optional<std::string>)> done);
  void ask(Command command);
  bool set_spawn_aside();
  bool answer_spawn_aside(PmiWords& reply);
  [[nodiscard]] bool write(std::string_view line) const noexcept;
  void send_next();
  void receive();
  void on_reply(const std::string& line);

  Fd socket_;
  Job job_;
  std::optional<int> port_id_;
  Reactor* reactor_ = nullptr;  // Null while the socket is not watched.
  std::deque<Command> commands_;
  std::deque<std::function<void(PmiWords&)>> spawns_aside_;  // Sent, perhaps unanswered, and holding nothing up.
  std::size_t answers_owed_ = 0;
  std::string received_;
  std::map<std::string, SpawnFailed> watched_;  // By tag: the spawns on which Weft's mpiexec has yet to report.
  std::uint64_t spawns_ = 0;
};

}  // namespace weft::detail
