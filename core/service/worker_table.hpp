#pragma once

#include <bitset>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/worker/worker_core.hpp"

namespace weft::detail {

/// The workers of a process. One is made when it is first used or sent to, and then stays. Any thread may call.
class WorkerTable {
 public:
  explicit WorkerTable(std::shared_ptr<Commons> commons) noexcept : commons_{std::move(commons)} {}

  /// If a request is still out, a thread may be waiting for it, and a wait looks at the commons and at other workers.
  /// So they are all kept, until a later table's end finds them unused.
  ~WorkerTable();

  WorkerCore& get(int index);
  [[nodiscard]] bool has(int index) const noexcept {
    return index >= 0 && index < max_workers &&
           commons_->workers[static_cast<std::size_t>(index)].load(std::memory_order_relaxed) != nullptr;
  }

  /// Those made after the first `known`, in order.
  [[nodiscard]] std::vector<WorkerCore*> made_after(std::size_t known);

  /// Reserves an index for one Worker: the given one, or the lowest that is free.
  int claim(std::optional<int> index);
  void release(int index) noexcept;

 private:
  const std::shared_ptr<Commons> commons_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<WorkerCore>> workers_;
  std::bitset<max_workers> claimed_;
};

/// Throws unless it is from 0 to `max_workers - 1`.
void check_worker_index(int index);

}  // namespace weft::detail
