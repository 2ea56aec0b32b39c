#pragma once

#include <memory>

#include "core/transport/transport.hpp"

namespace weft::detail {

/// The port of a worker's one link to itself. It needs no handshake, and a message that finds its receive is copied
/// once.
std::unique_ptr<Port> make_loopback();

}  // namespace weft::detail
