#include "net/transport.hpp"

#include "net/port.hpp"

namespace weft::detail::net {
namespace {

class TcpTransport final : public Transport {
 public:
  explicit TcpTransport(PortOptions options) noexcept : options_{options} {}

  [[nodiscard]] std::string_view name() const noexcept override { return "tcp"; }

  [[nodiscard]] bool reaches(const PeerFacts& peer) const noexcept override {
    return peer.same_host || !peer.peer_address.empty();
  }

  std::unique_ptr<Port> open(const Wakeup& wakeup) override { return std::make_unique<TcpPort>(options_, wakeup); }

  void describe(std::vector<Capability>& capabilities) const override {
    capabilities.push_back(
        {.name = "tcp", .used = true, .reason = "carries messages to peers that no faster transport reaches"});
    const std::string obstacle = options_.io_uring ? io_uring_obstacle() : "turned off by WEFT_IO_URING";
    capabilities.push_back({.name = "io_uring",
                            .used = obstacle.empty(),
                            .reason = obstacle.empty()
                                          ? "one system call serves all busy TCP connections, and quiet ones need none"
                                          : obstacle + ", so TCP makes direct system calls"});
  }

 private:
  const PortOptions options_;
};

}  // namespace

std::unique_ptr<Transport> make_transport(const Settings& settings) {
  const std::chrono::seconds limit{settings.link_timeout_s};
  return std::make_unique<TcpTransport>(PortOptions{.io_uring = settings.io_uring, .silence_limit = limit});
}

}  // namespace weft::detail::net
