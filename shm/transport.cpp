#include "shm/transport.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <fstream>

#include "core/os/random.hpp"
#include "shm/port.hpp"

namespace weft::shm {
namespace {

class ShmTransport final : public detail::Transport {
 public:
  ShmTransport(bool attach, bool fences) : attach_{attach}, fences_{fences} {}

  [[nodiscard]] std::string_view name() const noexcept override { return "shm"; }

  void start(const detail::Job& job) override {
    // Under Yama only a process's ancestors may attach to it, and its sibling ranks are none. This lets in the
    // launcher's descendants, and nobody else. Without Yama it fails, and nothing is needed.
    if (attach_ && job.launcher_pid > 0) ::prctl(PR_SET_PTRACER, job.launcher_pid, 0, 0, 0);
  }

  [[nodiscard]] bool reaches(const detail::PeerFacts& peer) const noexcept override { return peer.same_host; }

  std::unique_ptr<detail::Port> open(const detail::Wakeup& wakeup) override {
    return std::make_unique<ShmPort>(Host{.arena = Arena::instance(), .probe = probe(), .fences = fences_},
                                     wakeup.event);
  }

  void describe(std::vector<Capability>& capabilities) const override {
    capabilities.push_back({.name = "shm", .used = true, .reason = "carries messages between the workers of one host"});
    const std::string obstacle = attach_obstacle();
    capabilities.push_back({.name = "cross-memory attach",
                            .used = obstacle.empty(),
                            .reason = obstacle.empty()
                                          ? "large messages are copied once, to each peer that passes a probe"
                                          : obstacle + ", so large messages go through shared memory"});
  }

 private:
  [[nodiscard]] Probe probe() const noexcept {
    return attach_ ? Probe{.address = reinterpret_cast<std::uintptr_t>(&mark_), .value = mark_} : Probe{};
  }

  [[nodiscard]] std::string attach_obstacle() const {
    if (!attach_) return "turned off by WEFT_CROSS_MEMORY_ATTACH";
    if (!can_attach(::getpid(), probe())) return "the kernel refused it: " + std::system_category().message(errno);
    int yama = 0;
    std::ifstream{"/proc/sys/kernel/yama/ptrace_scope"} >> yama;
    return yama >= 3 || (yama == 2 && ::geteuid() != 0) ? "kernel.yama.ptrace_scope forbids it" : "";
  }

  const bool attach_;
  const bool fences_;
  const std::uint64_t mark_ = detail::random_id();
};

}  // namespace

std::unique_ptr<detail::Transport> make_transport(const Settings& settings, const detail::Membarrier& membarrier) {
  return std::make_unique<ShmTransport>(settings.cross_memory_attach, membarrier.host);
}

}  // namespace weft::shm
