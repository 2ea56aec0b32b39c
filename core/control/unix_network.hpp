#pragma once

#include <optional>
#include <string>

#include "core/control/control_network.hpp"
#include "core/control/doorway.hpp"

namespace weft::detail {

/// Control links between the processes of one host. Each listens under its id: in the abstract namespace, where nothing
/// can be left behind, or in `folder` if there is one.
class UnixNetwork final : public ControlNetwork {
 public:
  explicit UnixNetwork(std::string folder) noexcept : folder_{std::move(folder)} {}
  ~UnixNetwork() override;

  std::string listen(Reactor& reactor, const Job& job, std::uint64_t own_id, Acceptor accept) override;
  std::unique_ptr<ControlLink> dial(std::uint64_t id, std::string_view address) override;

  /// Null unless a process of this user listens under that id.
  [[nodiscard]] std::unique_ptr<ControlLink> dial_if_here(std::uint64_t id);

  [[nodiscard]] static bool is_socket_name(std::string_view name) noexcept;

 private:
  [[nodiscard]] std::string socket_name(std::uint64_t id) const;

  std::string folder_;
  std::string own_name_;
  Reactor* reactor_ = nullptr;
  std::optional<Doorway> doorway_;
};

}  // namespace weft::detail
