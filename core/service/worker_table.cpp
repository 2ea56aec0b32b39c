#include "core/service/worker_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/worker/sleeping.hpp"

namespace weft::detail {
namespace {

bool unused(const std::unique_ptr<WorkerCore>& worker) noexcept {
  if (worker->forked()) return false;
  const Hold hold{*worker};
  bool none = true;
  worker->operations.for_each([&](const Operation&) { none = false; });
  return none;
}

/// What is left of a table that has ended.
struct Remains {
  std::shared_ptr<Commons> commons;
  std::vector<std::unique_ptr<WorkerCore>> workers;
};

}  // namespace

void check_worker_index(int index) {
  if (index < 0 || index >= max_workers)
    fail(Errc::invalid_argument, fmt::format("worker index {} is not from 0 to {}", index, max_workers - 1));
}

WorkerTable::~WorkerTable() {
  // Never destroyed, as requests may outlive statics.
  static auto* const orphans = new std::vector<Remains>;
  std::vector<Remains> ended;
  {
    const auto lock = exclude_fork();
    ended.swap(*orphans);
  }
  ended.push_back({.commons = commons_, .workers = std::move(workers_)});
  for (Remains& remains : ended) {
    if (std::ranges::all_of(remains.workers, unused)) remains.workers.clear();
  }
  std::erase_if(ended, [](const Remains& remains) { return remains.workers.empty(); });
  commons_->transports.clear();
  const auto lock = exclude_fork();
  std::ranges::move(ended, std::back_inserter(*orphans));
}

WorkerCore& WorkerTable::get(int index) {
  check_worker_index(index);
  auto& slot = commons_->workers[static_cast<std::size_t>(index)];
  if (WorkerCore* worker = slot.load(std::memory_order_acquire)) return *worker;
  const std::lock_guard lock{mutex_};
  if (!slot.load(std::memory_order_relaxed)) {
    slot.store(workers_.emplace_back(std::make_unique<WorkerCore>(*commons_, index)).get(), std::memory_order_release);
    commons_->caretaker->resume_ticking();
  }
  return *slot.load(std::memory_order_relaxed);
}

std::vector<WorkerCore*> WorkerTable::made_after(std::size_t known) {
  const std::lock_guard lock{mutex_};
  std::vector<WorkerCore*> made;
  for (std::size_t i = known; i < workers_.size(); ++i) made.push_back(workers_[i].get());
  return made;
}

int WorkerTable::claim(std::optional<int> index) {
  const std::lock_guard lock{mutex_};
  if (!index) {
    if (claimed_.all()) fail(Errc::invalid_argument, fmt::format("a process has at most {} workers", max_workers));
    for (index = 0; claimed_[static_cast<std::size_t>(*index)];) ++*index;
  }
  check_worker_index(*index);
  if (claimed_[static_cast<std::size_t>(*index)])
    fail(Errc::invalid_argument, fmt::format("worker index {} is in use", *index));
  claimed_.set(static_cast<std::size_t>(*index));
  return *index;
}

void WorkerTable::release(int index) noexcept {
  const std::lock_guard lock{mutex_};
  claimed_[static_cast<std::size_t>(index)] = false;
}

}  // namespace weft::detail
