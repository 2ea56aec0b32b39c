#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <weft/context.hpp>
#include <weft/new_job.hpp>
#include <weft/settings.hpp>

#include "core/base/job.hpp"
#include "core/base/reactor.hpp"

namespace weft::detail {

/// The program that started the job. No call blocks: each answer goes to its handler, at once or in a later turn of the
/// reactor. If the launcher is lost or refuses, that turn throws `std::system_error`.
class Launcher {
 public:
  using Done = std::function<void()>;

  virtual ~Launcher() = default;

  virtual void connect(Reactor& reactor, std::function<void(Job)> done) = 0;

  /// Publishes this rank's record, which any rank can look up after the next barrier.
  virtual void publish(const std::string& record, Done done) = 0;
  virtual void look_up(int rank, std::function<void(std::optional<std::string> record)> done) = 0;
  virtual void barrier(Done done) = 0;
  virtual void finalize(Done done) = 0;
  virtual void describe(const std::function<void(LaunchFacts)>& done) { done({}); }

  using SpawnFailed = std::function<void(const std::string& why)>;

  /// Starts a job, in which `find_parent` gives `port`. `failed` may also be called when that job has long been
  /// running.
  virtual void spawn(const NewJob&, const std::string& /*port*/, const SpawnFailed& failed) {
    failed("this launcher cannot spawn");
  }
  /// Gives an empty name if the parent left none.
  virtual void find_parent(const std::function<void(std::string port)>& done) { done({}); }
  [[nodiscard]] virtual bool serves_one_host() const noexcept { return false; }

  /// Asks for the whole job to be ended. Any thread may call it, and it may block for a moment.
  virtual void abort(int status) noexcept = 0;

  /// Gives the launcher a moment to read this rank's last words. Hydra drops what is unread when it hears of an abort.
  static void let_output_drain() noexcept;

 protected:
  /// How long an aborting rank leaves the launcher to end it. If it left first, it might be reported as having crashed.
  static constexpr std::chrono::milliseconds abort_patience{2000};
};

/// The launcher that the environment names, which serves a process once. With none, the process is a job of one, unless
/// it was started as one of several: that is an error.
std::unique_ptr<Launcher> find_launcher(const Settings& settings);

}  // namespace weft::detail
