#include "core/control/unix_network.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "core/control/unix_link.hpp"

namespace weft::detail {

UnixNetwork::~UnixNetwork() {
  if (doorway_ && !folder_.empty()) ::unlink(own_name_.c_str());
}

std::string UnixNetwork::socket_name(std::uint64_t id) const {
  return (folder_.empty() ? std::string(1, '\0') : folder_ + '/') + fmt::format("weft-{:016x}", id);
}

bool UnixNetwork::is_socket_name(std::string_view name) noexcept {
  constexpr std::size_t digits = 16;
  return name.size() > digits && name.substr(0, name.size() - digits).ends_with("weft-");
}

std::string UnixNetwork::listen(Reactor& reactor, const Job&, std::uint64_t own_id, Acceptor accept) {
  reactor_ = &reactor;
  own_name_ = socket_name(own_id);
  doorway_.emplace(reactor, UnixLink::listen(own_name_), [this, accept = std::move(accept)](Fd socket) {
    accept(std::make_unique<UnixLink>(*reactor_, std::move(socket)));
  });
  return {};
}

std::unique_ptr<ControlLink> UnixNetwork::dial(std::uint64_t id, std::string_view) {
  return std::make_unique<UnixLink>(*reactor_, socket_name(id));
}

std::unique_ptr<ControlLink> UnixNetwork::dial_if_here(std::uint64_t id) {
  return UnixLink::dial_if_there(*reactor_, socket_name(id));
}

}  // namespace weft::detail
