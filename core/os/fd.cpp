#include "core/os/fd.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace weft::detail {
namespace {

unsigned generation = 0;  // Written only in a child that has one thread.

struct Registry {
  std::recursive_mutex mutex;
  std::vector<bool> open;
};

Registry& registry();

void close_all_in_child() {
  Registry& all = registry();
  for (std::size_t number = 0; number < all.open.size(); ++number) {
    if (all.open[number]) ::close(static_cast<int>(number));
    all.open[number] = false;
  }
  ++generation;
  // The child's thread has another id than the one that locked, so it cannot unlock.
  std::construct_at(&all.mutex);
}

Registry& registry() {
  // Never destroyed: a Context with static storage may outlive any other static.
  static Registry* const all = [] {
    auto* made = new Registry;
    pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); }, close_all_in_child);
    return made;
  }();
  return *all;
}

}  // namespace

std::unique_lock<std::recursive_mutex> exclude_fork() { return std::unique_lock{registry().mutex}; }

unsigned fork_generation() noexcept { return generation; }

void close_in_children(int number, bool close) {
  const auto lock = exclude_fork();
  auto& open = registry().open;
  const auto index = static_cast<std::size_t>(number);
  if (index >= open.size()) open.resize(index + 1);
  open[index] = close;
}

Fd::Fd(int number) : number_{number}, generation_{generation} { close_in_children(number, true); }

Fd::~Fd() {
  if (number_ < 0 || generation_ != generation) return;
  const auto lock = exclude_fork();
  registry().open[static_cast<std::size_t>(number_)] = false;
  ::close(number_);
}

Fd Fd::duplicate() const {
  return open("duplicating a descriptor", [&] { return ::fcntl(number_, F_DUPFD_CLOEXEC, 0); });
}

void allow_descriptors(std::size_t count) noexcept {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count) return;
  limit.rlim_cur = std::min<rlim_t>(count, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace weft::detail
