#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>
#include <weft/settings.hpp>
#include <weft/worker.hpp>

#include "core/base/clock.hpp"
#include "core/os/membarrier.hpp"
#include "core/transport/transport.hpp"
#include "core/worker/guest.hpp"

namespace weft::detail {

class TraceFile;
struct WorkerCore;

/// What workers need of the service thread. Any thread may call, and no call blocks.
class Caretaker {
 public:
  /// Takes a letter for another worker, of this process or of a peer.
  virtual void forward(Letter letter) = 0;
  /// Some worker is no longer armed, so it needs looking after.
  virtual void resume_ticking() noexcept = 0;
  /// Messages wait for their sender's next poll, so a worker that nobody polls needs looking after sooner.
  virtual void hasten() noexcept = 0;
  /// Visit this armed worker when its poll set is next readable.
  virtual void watch(WorkerCore& worker) noexcept = 0;

 protected:
  ~Caretaker() = default;
};

/// The ids under which this process receives. Each is even; the odd one after it is its group's collective lane. An id
/// is not used again until all have been, so a straggler for an ended group is dropped.
class MatchIds {
 public:
  static constexpr std::uint32_t world = 0;
  // The engine's own spaces, which are the same in every process.
  static constexpr std::uint32_t active = 2;
  static constexpr std::uint32_t replies = 3;
  static constexpr std::uint32_t puts = 4;
  static constexpr std::uint32_t streams = 5;
  static constexpr std::uint32_t invalid = ~std::uint32_t{0};

  std::uint32_t reserve() {
    const std::lock_guard lock{mutex_};
    do {
      last_ += 2;
    } while (last_ == (invalid & ~1U) || !live_.insert(last_).second);
    return last_;
  }

  void release(std::uint32_t id) noexcept {
    const std::lock_guard lock{mutex_};
    live_.erase(id);
  }

  [[nodiscard]] bool live(std::uint32_t id) {
    const std::lock_guard lock{mutex_};
    return live_.contains(id & ~1U);
  }

 private:
  std::mutex mutex_;
  std::unordered_set<std::uint32_t> live_{world, active, puts};
  std::uint32_t last_ = world;
};

/// What the workers of a process have in common. Nothing here is written on the way of a message.
struct Commons {
  Settings settings;
  Membarrier membarrier;
  std::shared_ptr<const Clock> clock;
  PeerKey self = 0;
  double core_share = 1;
  Caretaker* caretaker = nullptr;
  std::shared_ptr<const TraceFile> trace{};  ///< Null unless it is asked for.
  std::atomic<bool> inquiring{false};        ///< A stall report is being made. It publishes nothing.

  struct Choice {
    std::unique_ptr<Transport> transport;
    bool allowed;  ///< Between processes. Workers of one process may use any.
  };
  std::vector<Choice> transports;  ///< The best first.

  std::atomic<std::int64_t> spare_credit{0};  ///< What is left to lend. It publishes nothing.
  /// Composites that wait for any application thread. Sequentially consistent with WorkerCore::armed: a thread on its
  /// way to sleep sees the count, or the composite sees that it must signal that thread's worker.
  std::atomic<int> asking{0};
  MatchIds match_ids;
  GuestBook guests{};

  /// By index. The release in WorkerTable::get publishes a new worker.
  std::array<std::atomic<WorkerCore*>, max_workers> workers{};
};

}  // namespace weft::detail
