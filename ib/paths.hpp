#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "core/base/clock.hpp"
#include "core/os/signalling.hpp"
#include "ib/device.hpp"

namespace weft::ib {

/// On RoCE, connecting a queue pair has the kernel look up the peer's Ethernet address, which blocks for up to a
/// second. So a thread that holds no worker looks first, and leaves the answer in the kernel's cache. It lives only
/// while there are searches.
class PathFinder {
 public:
  struct Search {
    static constexpr int pending = -1;

    ibv_ah_attr path;
    detail::Time deadline;
    std::atomic<int> error{pending};  ///< An `errno`, or 0. It publishes nothing.
  };

  /// `done` is signalled whenever a search has ended.
  PathFinder(const Device& device, const detail::Event& done) noexcept : device_{device}, done_{done} {}

  /// Tries until `timeout` has passed, or the result is dropped. Throws if it cannot start.
  [[nodiscard]] std::shared_ptr<const Search> find(const ibv_ah_attr& path, detail::Duration timeout);

 private:
  void run() noexcept;
  [[nodiscard]] std::shared_ptr<Search> next() noexcept;

  const Device& device_;
  const detail::Event& done_;
  std::mutex mutex_;
  std::deque<std::weak_ptr<Search>> searches_;
  bool running_ = false;
  std::jthread thread_;
};

}  // namespace weft::ib
