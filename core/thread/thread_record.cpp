#include "core/thread/thread_record.hpp"

#include <pthread.h>

#include <vector>

#include "core/os/fd.hpp"

namespace weft::detail {
namespace {

// Guarded by exclude_fork, which a forked child finds unlocked. Never destroyed, as threads may outlive statics.
std::vector<ThreadRecord*>& spare_records() {
  static auto* const records = new std::vector<ThreadRecord*>;
  return *records;
}

void give_back(void* record) {
  ThreadRecord::cached = &ThreadRecord::stranger;
  ThreadRecord::awake.fetch_sub(1, std::memory_order_relaxed);
  const auto lock = exclude_fork();
  spare_records().push_back(static_cast<ThreadRecord*>(record));
}

}  // namespace

constinit ThreadRecord ThreadRecord::stranger;

ThreadRecord& ThreadRecord::adopt() {
  // A key's destructor runs after those of thread_local objects, which may still call Weft.
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, give_back);
    return made;
  }();
  const auto lock = exclude_fork();
  auto& spare = spare_records();
  if (spare.empty()) spare.push_back(new ThreadRecord);
  cached = spare.back();
  spare.pop_back();
  pthread_setspecific(key, cached);
  awake.fetch_add(1, std::memory_order_relaxed);
  return *cached;
}

}  // namespace weft::detail
