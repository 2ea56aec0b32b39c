#pragma once

#include <memory>
#include <string>

#include "core/bootstrap/launcher.hpp"

namespace weft::detail {

/// The client side of PMIx, through libpmix, which it loads from `library` or where it finds one.
[[nodiscard]] std::unique_ptr<Launcher> make_pmix_client(const std::string& library);

}  // namespace weft::detail
