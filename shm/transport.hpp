#pragma once

#include <memory>
#include <weft/settings.hpp>

#include "core/os/membarrier.hpp"
#include "core/transport/transport.hpp"

namespace weft::shm {

/// The transport between workers of one host, named "shm".
std::unique_ptr<detail::Transport> make_transport(const Settings& settings, const detail::Membarrier& membarrier);

}  // namespace weft::shm
