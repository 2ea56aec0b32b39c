#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace weft::detail {

/// One line on stderr, in one write, so that the lines of several ranks do not mix.
inline void warn(std::string_view text) { std::fputs(("weft: " + std::string{text} + '\n').c_str(), stderr); }

}  // namespace weft::detail
