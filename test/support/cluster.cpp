#include "test/support/cluster.hpp"

#include <sys/epoll.h>

#include <mutex>
#include <thread>
#include <vector>

#include "api/assembly.hpp"
#include "core/group/group_access.hpp"

namespace weft::test {
namespace {

using namespace detail;

struct Hub {
  explicit Hub(int ranks) : records(ranks), barrier_out(ranks) {}

  std::mutex mutex;
  std::vector<std::string> records;
  std::vector<Event> barrier_out;
  std::size_t arrivals = 0;
};

class ThreadLauncher final : public Launcher {
 public:
  ThreadLauncher(Hub& hub, int rank) : hub_{hub}, rank_{rank} {}

  void connect(Reactor& reactor, std::function<void(Job)> done) override {
    reactor.watch(hub_.barrier_out[rank_].fd().get(), EPOLLIN, [this] {
      hub_.barrier_out[rank_].clear();
      std::exchange(after_barrier_, {})();
    });
    const int size = static_cast<int>(hub_.records.size());
    done({.rank = rank_, .size = size, .local_size = size, .name = "cluster"});
  }

  void publish(const std::string& record, Done done) override {
    std::unique_lock lock{hub_.mutex};
    hub_.records[rank_] = record;
    lock.unlock();
    done();
  }

  void look_up(int rank, std::function<void(std::optional<std::string>)> done) override { done(hub_.records[rank]); }

  void barrier(Done done) override {
    after_barrier_ = std::move(done);
    const std::lock_guard lock{hub_.mutex};
    if (++hub_.arrivals % hub_.records.size() != 0) return;
    for (const Event& event : hub_.barrier_out) event.signal();
  }

  void finalize(Done done) override { done(); }
  void abort(int) noexcept override {}

 private:
  Hub& hub_;
  const int rank_;
  Done after_barrier_;
};

}  // namespace

void run_cluster(int ranks, const Settings& settings, const std::function<void(const Context&)>& body) {
  Hub hub{ranks};
  std::vector<Environment> environments(ranks);
  for (Environment& environment : environments) environment = system_environment(settings);
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    environments[rank].launcher = std::make_unique<ThreadLauncher>(hub, rank);
    threads.emplace_back(
        [&, rank] { body(GroupAccess::context(Engine::start(settings, std::move(environments[rank])))); });
  }
}

}  // namespace weft::test
