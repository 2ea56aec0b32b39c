#pragma once

#include <string>

#include "core/stalls/inquiry.hpp"

namespace weft::detail {

/// The stall report on what processes have said, job by job.
[[nodiscard]] std::string write_report(const std::vector<Account>& accounts);

}  // namespace weft::detail
