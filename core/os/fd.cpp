#include "core/os/fd.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

namespace weft::detail {
namespace {

unsigned generation = 0;  // Written only in a child that has one thread.

// A recursive mutex would not do: a forked child's thread has another id than the one that locked it.
thread_local int exclusions = 0;

struct Registry {
  std::mutex mutex;
  std::vector<bool> open;
};

Registry& registry();

void bar_fork() {
  if (exclusions++ == 0) registry().mutex.lock();
}

void admit_fork() {
  if (--exclusions == 0) registry().mutex.unlock();
}

void close_all_in_child() {
  Registry& all = registry();
  for (std::size_t number = 0; number < all.open.size(); ++number) {
    if (all.open[number]) ::close(static_cast<int>(number));
    all.open[number] = false;
  }
  ++generation;
  admit_fork();
}

Registry& registry() {
  // Never destroyed: a Context with static storage may outlive any other static.
  static Registry* const all = [] {
    auto* made = new Registry;
    pthread_atfork(bar_fork, admit_fork, close_all_in_child);
    return made;
  }();
  return *all;
}

}  // namespace

ForkExclusion::ForkExclusion() { bar_fork(); }

ForkExclusion::~ForkExclusion() { admit_fork(); }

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
