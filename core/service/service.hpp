#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "core/base/errands.hpp"
#include "core/base/mailbox.hpp"
#include "core/base/reactor.hpp"
#include "core/bootstrap/launcher.hpp"
#include "core/control/control_network.hpp"
#include "core/service/calls.hpp"
#include "core/service/peers.hpp"
#include "core/service/reception.hpp"
#include "core/service/rounds.hpp"
#include "core/service/switchboard.hpp"
#include "core/service/witness.hpp"
#include "core/service/worker_table.hpp"

namespace weft::detail {

/// All that the service thread does, as a state machine that one thread at a time turns: joining the job, carrying
/// letters, looking after workers, and shutting down. It starts no thread and never runs user code.
class Service final : public Caretaker {
 public:
  Service(Commons& commons, WorkerTable& workers, std::unique_ptr<Launcher> launcher,
          std::unique_ptr<ControlNetwork> network);

  /// Does what is due. With `block`, it sleeps until something is. Throws if the launcher is lost.
  void turn(bool block);

  /// Whether every rank has published its record. `job` is valid from then on.
  [[nodiscard]] bool joined() const noexcept { return state_ > State::joining; }
  [[nodiscard]] bool stopped() const noexcept { return state_ == State::stopped; }
  [[nodiscard]] const Job& job() const noexcept { return job_; }
  /// What others on this host can dial.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }

  // For errands.
  [[nodiscard]] Launcher& launcher() noexcept { return *launcher_; }
  [[nodiscard]] Peers& peers() noexcept { return *peers_; }
  [[nodiscard]] Reception& reception() noexcept { return *reception_; }
  [[nodiscard]] Calls& calls() noexcept { return *calls_; }
  [[nodiscard]] Switchboard& switchboard() noexcept { return *switchboard_; }
  [[nodiscard]] ControlNetwork& network() noexcept { return *network_; }

  // From any thread.

  /// Has the service thread do something that must not block or throw. Returns false once the shutdown has begun.
  bool run(Errands::Errand errand) { return errands_.post(std::move(errand)); }

  enum class Departure : std::uint8_t {
    none,
    orderly,  ///< Flush, meet the other ranks, and say goodbye.
    abrupt,   ///< Look to the peers like a death.
  };
  void leave(Departure how) noexcept;
  void abort(int status) noexcept { launcher_->abort(status); }
  void forward(Letter letter) override;
  void resume_ticking() noexcept override;
  void hasten() noexcept override;
  void watch(WorkerCore& worker) noexcept override {
    if (!rounds_.watch(worker)) resume_ticking();
  }

 private:
  enum class State : std::uint8_t {
    joining,
    running,
    flushing,
    meeting,  ///< In the launcher's barrier, after which nobody contacts anybody.
    finishing,
    parting,
    finalizing,
    closing,
    stopped,
  };

  void join(Job job);
  void post(Letter letter);
  void tell_all(const Letter& letter);
  void close_doors();
  [[nodiscard]] Standing standing() const noexcept;
  [[nodiscard]] bool advance();
  [[nodiscard]] bool all_reach(Phase phase);
  [[nodiscard]] bool close_workers();

  Commons& commons_;
  WorkerTable& workers_;
  Reactor reactor_;
  std::unique_ptr<Launcher> launcher_;
  std::unique_ptr<ControlNetwork> network_;
  Errands errands_;
  Event doorbell_;
  Mailbox<Letter> mailbox_;
  Rounds rounds_;
  Reactor::Timer retry_;
  Witness witness_;
  Job job_;
  std::uint64_t id_ = 0;
  std::optional<Peers> peers_;
  std::optional<Switchboard> switchboard_;
  std::optional<Reception> reception_;
  std::optional<Calls> calls_;
  State state_ = State::joining;
  bool more_to_do_ = true;
  std::vector<int> close_letters_;                     // How many each worker has had, in the order of Rounds::workers.
  std::atomic<Departure> departure_{Departure::none};  // It publishes nothing.
};

}  // namespace weft::detail
