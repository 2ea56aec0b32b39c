#include "ib/transport.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <atomic>

#include "core/os/log.hpp"
#include "ib/port.hpp"

namespace weft::ib {
namespace {

void check_range(std::string_view variable, std::size_t value, std::size_t least, std::size_t most) {
  if (value < least || value > most)
    detail::fail(Errc::bad_setting, fmt::format("{}={} is not from {} to {}", variable, value, least, most));
}

class IbTransport final : public detail::Transport {
 public:
  IbTransport(const Settings& settings, detail::Allocations& (*allocations)())
      : host_{settings}, allocations_{allocations} {
    check_range("WEFT_IB_TIMEOUT_MS", settings.ib_timeout_ms, 10, 3'600'000);
    check_range("WEFT_IB_SERVICE_LEVEL", settings.ib_service_level, 0, 15);
    check_range("WEFT_IB_TRAFFIC_CLASS", settings.ib_traffic_class, 0, 255);
    if (!settings.ib_device.empty()) wishes_ = parse_wishes(settings.ib_device, device_names());
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "ib"; }

  void start(const detail::Job& job) override { host_.rank = job.rank; }

  [[nodiscard]] bool reaches(const detail::PeerFacts&) const noexcept override { return true; }

  std::unique_ptr<detail::Port> open(const detail::Wakeup& wakeup) override {
    const Survey& found = survey();
    std::string why = found.obstacle;
    try {
      if (why.empty()) {
        auto port = std::make_unique<IbPort>(host_, found.chosen, allocations_(), wakeup);
        opened_.store(true, std::memory_order_relaxed);
        return port;
      }
    } catch (const std::runtime_error& error) {
      why = fmt::format("{}: {}", found.chosen.name(), error.what());
    }
    if (found.equipped) host_.explain_fallback("its peers", why);
    throw std::runtime_error{why};
  }

  void describe(std::vector<Capability>& capabilities) const override {
    const Survey& found = survey();
    const std::string why = found.obstacle.empty() ? obstacle_to_opening(found.chosen) : found.obstacle;
    if (!why.empty()) return capabilities.push_back({.name = "ib", .used = false, .reason = why});
    capabilities.push_back(
        {.name = "ib",
         .used = true,
         .reason = fmt::format("carries messages between hosts, on {} ({}, {} Gb/s)", found.chosen.name(),
                               found.chosen.infiniband ? "InfiniBand" : "RoCE", found.chosen.rate_gbps)});
    const bool safe = verbs().is_fork_initialized() == IBV_FORK_UNNEEDED;
    const std::size_t limit = lockable_bytes();
    capabilities.push_back(
        {.name = "RDMA on any memory",
         .used = safe,
         .reason =
             !safe ? "this kernel cannot fork with pinned pages, so only weft::allocate's memory is read directly"
             : limit == RLIM_INFINITY
                 ? "large messages are read directly"
                 : fmt::format("large messages are read directly while RLIMIT_MEMLOCK ({} KiB) lasts", limit >> 10)});
  }

 private:
  struct Survey {
    bool equipped = false;  ///< There are a device and a library, so whoever runs this expects verbs.
    std::string obstacle;
    Candidate chosen;
  };

  const Survey& survey() const {
    const std::lock_guard lock{mutex_};
    if (survey_) return *survey_;
    Survey& found = survey_.emplace(Survey{});
    try {
      if (device_names().empty()) throw std::runtime_error{"this host has no RDMA device"};
      const SharedLibrary installed{Verbs::file};
      found.equipped = true;
      verbs();
      found.chosen = choose(find_candidates(wishes_), !wishes_.empty(), host_.rank);
    } catch (const std::exception& error) {
      found.obstacle = error.what();
    }
    return found;
  }

  /// Only a trial shows whether the kernel will lock a worker's buffers.
  [[nodiscard]] std::string obstacle_to_opening(const Candidate& chosen) const try {
    if (opened_.load(std::memory_order_relaxed)) return {};
    const Device device{chosen};
    const Packets packets{device};
    return {};
  } catch (const std::runtime_error& error) {
    return fmt::format("{}: {}", chosen.name(), error.what());
  }

  Host host_;
  std::atomic<bool> opened_{false};  // A worker has had a port. It publishes nothing.
  detail::Allocations& (*const allocations_)();
  std::vector<Wish> wishes_;
  mutable std::mutex mutex_;
  mutable std::optional<Survey> survey_;
};

}  // namespace

void Host::explain_fallback(std::string_view whom, const std::string& why) {
  const std::lock_guard lock{mutex_};
  if (explained_.insert(why).second)
    detail::warn(fmt::format("rank {} cannot use verbs to reach {}: {}", rank, whom, why));
}

std::unique_ptr<detail::Transport> make_transport(const Settings& settings, detail::Allocations& (*allocations)()) {
  return std::make_unique<IbTransport>(settings, allocations);
}

}  // namespace weft::ib
