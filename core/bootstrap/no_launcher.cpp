#include "core/bootstrap/no_launcher.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/bootstrap/pmi_client.hpp"

namespace weft::detail {
namespace {

/// Where `mpiexec --adopt` expects its socket.
constexpr int adoption_fd = 3;

/// The one on PATH may be another MPI's.
std::string own_mpiexec() {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&own_mpiexec), &library);
  std::string folder = library.dli_fname ? library.dli_fname : "";
  folder.resize(folder.rfind('/') + 1);
  const std::string installed = folder + WEFT_BIN_FROM_LIB "/mpiexec";
  const std::string built = folder + "../bin/mpiexec";
  return ::access(installed.c_str(), X_OK) == 0 || ::access(built.c_str(), X_OK) != 0 ? installed : built;
}

/// Returns this process's end of the server's socket.
Fd start_server() {
  std::array<Fd, 2> ends;
  {
    const auto lock = exclude_fork();
    std::array<int, 2> numbers{};
    check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, numbers.data()), "creating a socket");
    ends = {Fd{numbers[0]}, Fd{numbers[1]}};
  }
  std::string file = own_mpiexec();
  std::string option = "--adopt";
  const std::array<char*, 3> arguments{file.data(), option.data(), nullptr};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1].get(), adoption_fd);
  // The calling thread blocks every signal.
  sigset_t none;
  ::sigemptyset(&none);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error = ::posix_spawn(nullptr, file.c_str(), &actions, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error{error, std::system_category(), "starting " + file};
  return std::move(ends[0]);
}

class NoLauncher final : public Launcher {
 public:
  void connect(Reactor& reactor, std::function<void(Job)> done) override {
    reactor_ = &reactor;
    done({});
  }
  void publish(const std::string&, Done done) override { done(); }
  void look_up(int, std::function<void(std::optional<std::string>)> done) override { done(std::nullopt); }
  void barrier(Done done) override { done(); }
  void finalize(Done done) override { server_ ? server_->finalize(std::move(done)) : done(); }

  // The server ends the spawned jobs when this process ends without finalizing.
  void abort(int) noexcept override {}

  [[nodiscard]] bool serves_one_host() const noexcept override { return true; }

  void spawn(const NewJob& program, const std::string& port, const SpawnFailed& failed) override {
    try {
      if (!server_) {
        auto server = std::make_unique<PmiClient>(start_server(), Job{.name = std::string{own_launcher_prefix}});
        server->connect(*reactor_, [](const Job&) {});
        server_ = std::move(server);
      }
    } catch (const std::system_error& error) {
      return failed(fmt::format("a process with no launcher needs Weft's mpiexec to spawn ({})", error.what()));
    }
    server_->spawn(program, port, failed);
  }

 private:
  Reactor* reactor_ = nullptr;
  std::unique_ptr<PmiClient> server_;
};

}  // namespace

std::unique_ptr<Launcher> make_no_launcher() { return std::make_unique<NoLauncher>(); }

}  // namespace weft::detail
