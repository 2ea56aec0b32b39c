#include "ib/paths.hpp"

#include "core/os/signals_blocked.hpp"

namespace weft::ib {

std::shared_ptr<const PathFinder::Search> PathFinder::find(const ibv_ah_attr& path, detail::Duration timeout) {
  auto search = std::make_shared<Search>();
  search->path = path;
  search->deadline = std::chrono::steady_clock::now() + timeout;
  const std::lock_guard lock{mutex_};
  searches_.push_back(search);
  if (!running_) {
    const detail::SignalsBlocked blocked;
    thread_ = std::jthread{[this] { run(); }};
    running_ = true;
  }
  return search;
}

std::shared_ptr<PathFinder::Search> PathFinder::next() noexcept {
  const std::lock_guard lock{mutex_};
  std::shared_ptr<Search> search;
  for (; !search && !searches_.empty(); searches_.pop_front()) search = searches_.front().lock();
  running_ = search != nullptr;
  return search;
}

void PathFinder::run() noexcept {
  while (const auto search = next()) {
    const Owned<ibv_ah> handle{verbs().create_ah(device_.domain.get(), &search->path)};
    const int error = handle ? 0 : errno;
    // The kernel's second is short for a large job, whose ranks all ask at once. The others get their turn in between.
    if (error == ETIMEDOUT && std::chrono::steady_clock::now() < search->deadline) {
      const std::lock_guard lock{mutex_};
      searches_.push_back(search);
      continue;
    }
    search->error.store(error, std::memory_order_relaxed);
    done_.signal();
  }
}

}  // namespace weft::ib
