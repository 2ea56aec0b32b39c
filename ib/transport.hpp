#pragma once

#include <memory>
#include <weft/settings.hpp>

#include "core/transport/allocations.hpp"
#include "core/transport/transport.hpp"

namespace weft::ib {

/// The transport over InfiniBand and RoCE v2, named "ib". It looks at no device, and calls no `allocations`, until a
/// peer needs it. Throws `Errc::bad_setting`.
std::unique_ptr<detail::Transport> make_transport(const Settings& settings, detail::Allocations& (*allocations)());

}  // namespace weft::ib
