#pragma once

#include <memory>
#include <weft/settings.hpp>

#include "core/control/control_network.hpp"

namespace weft::detail::net {

/// Control links to anywhere: on a local socket to a process that answers there, and else on TCP. Throws `bad_setting`.
[[nodiscard]] std::unique_ptr<ControlNetwork> make_ip_network(const Settings& settings);

}  // namespace weft::detail::net
