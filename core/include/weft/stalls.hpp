#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <weft/export.hpp>

namespace weft {

/// Asks this user's Weft processes on this host what they wait for, and gives the report as text. With `roots` it asks
/// only those processes and their descendants. It needs no Context, takes up to two seconds, and ends nothing.
/// The text is empty if there are none.
[[nodiscard]] WEFT_API std::string stall_report(std::span<const pid_t> roots = {});

}  // namespace weft
