// A private copy of the one function of fmt's that the launcher calls. The shared libfmt would bring in the shared
// libstdc++, and loading those two is a fifth of the cost of a launch.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

[[gnu::used]] std::string (*const instantiated)(fmt::string_view, fmt::format_args) = &fmt::vformat;

}  // namespace
