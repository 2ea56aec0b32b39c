#pragma once

#include <memory>

#include "core/bootstrap/launcher.hpp"

namespace weft::detail {

/// For a job of one that nothing launched. Its first spawn starts Weft's mpiexec, as a child that serves it.
[[nodiscard]] std::unique_ptr<Launcher> make_no_launcher();

}  // namespace weft::detail
