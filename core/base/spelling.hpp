#pragma once

#include <span>
#include <string>
#include <string_view>

namespace weft::detail {

/// The choice that the fewest edits turn `word` into, ignoring case. There is at least one.
std::string nearest(std::string_view word, std::span<const std::string> choices);

}  // namespace weft::detail
