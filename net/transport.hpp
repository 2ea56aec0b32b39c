#pragma once

#include <memory>
#include <weft/settings.hpp>

#include "core/transport/transport.hpp"

namespace weft::detail::net {

/// The transport named "tcp". It makes no system call until a worker has a peer for it.
[[nodiscard]] std::unique_ptr<Transport> make_transport(const Settings& settings);

}  // namespace weft::detail::net
