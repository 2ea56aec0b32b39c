#pragma once

#include <optional>
#include <string>

#include "core/control/control_network.hpp"

namespace weft::detail {

/// Control links between the processes of one host. Each listens under its id: in the abstract namespace, where nothing
/// can be left behind, or in `folder` if there is one.
class UnixNetwork final : public ControlNetwork {
 public:
  explicit UnixNetwork(std::string folder) noexcept : folder_{std::move(folder)} {}
  ~UnixNetwork() override;

  std::string listen(Reactor& reactor, const Job& job, std::uint64_t own_id, Acceptor accept) override;
  std::unique_ptr<ControlLink> dial(std::uint64_t id, std::string_view address) override;

 private:
  [[nodiscard]] std::string socket_name(std::uint64_t id) const;
  void accept_all();

  std::string folder_;
  std::string own_name_;
  Reactor* reactor_ = nullptr;
  Acceptor accept_;
  Fd listener_;
  Fd spare_;  // Given up when descriptors run out, so that a caller can be accepted and dropped, and does not wait.
};

}  // namespace weft::detail
