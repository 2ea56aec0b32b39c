#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "core/bootstrap/launcher.hpp"
#include "core/control/control_network.hpp"
#include "core/service/service.hpp"
#include "core/service/worker_table.hpp"

namespace weft::detail {

/// Everything that the engine takes from outside.
struct Environment {
  std::shared_ptr<const Clock> clock;
  Membarrier membarrier;
  std::unique_ptr<Launcher> launcher;
  std::unique_ptr<ControlNetwork> network;
  std::vector<std::unique_ptr<Transport>> transports;  ///< The best first.
};

/// A process's presence in its job: the workers, and the service thread. Contexts keep it running; groups keep only its
/// memory.
class Engine {
 public:
  /// Joins the job, which waits for the other ranks. The engine comes with one Context counted.
  static std::shared_ptr<Engine> start(const Settings& settings, Environment environment);

  /// Counts another Context, unless the last has gone.
  [[nodiscard]] bool try_retain() noexcept;

  /// Uncounts a Context. The last one shuts the engine down, and waits for that.
  void release(Service::Departure how) noexcept;

  [[noreturn]] void abort(int status) noexcept;

  [[nodiscard]] const Job& job() const noexcept { return service_.job(); }
  [[nodiscard]] Commons& commons() noexcept { return *commons_; }
  [[nodiscard]] Service& service() noexcept { return service_; }
  [[nodiscard]] WorkerTable& workers() noexcept { return workers_; }
  [[nodiscard]] std::vector<Capability> capabilities() const;
  [[nodiscard]] bool forked() const noexcept { return generation_ != fork_generation(); }

 private:
  Engine(const Settings& settings, Environment& environment);
  void serve() noexcept;

  const unsigned generation_ = fork_generation();
  const std::shared_ptr<Commons> commons_;
  WorkerTable workers_;
  Service service_;
  std::thread thread_;
  std::atomic<int> contexts_{1};  // The release of each but the last publishes its thread's work to the last.
};

}  // namespace weft::detail
