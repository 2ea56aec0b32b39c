#pragma once

#include <memory>
#include <weft/settings.hpp>

#include "core/engine/engine.hpp"

namespace weft::detail {

/// The real clock, control links and transports: all but the launcher.
Environment system_environment(const Settings& settings);

}  // namespace weft::detail
