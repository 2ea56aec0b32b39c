#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <limits>
#include <weft/settings.hpp>

#include "core/base/spelling.hpp"
#include "core/os/check.hpp"

namespace weft {
namespace {

using detail::fail;
using detail::nearest;

constexpr std::string_view prefix = "WEFT_";

std::string variable_name(const std::string& field) { return std::string{prefix} + boost::to_upper_copy(field); }

void parse(const std::string&, const std::string& text, std::string& value) { value = text; }

void parse(const std::string& variable, const std::string& text, bool& value) {
  const std::array<std::string, 8> words{"0", "1", "no", "yes", "off", "on", "false", "true"};
  const auto* word = std::ranges::find(words, boost::to_lower_copy(text));
  if (word == words.end())
    fail(Errc::bad_setting,
         fmt::format("{}={} is neither on nor off; did you mean {}?", variable, text, nearest(text, words)));
  value = (word - words.begin()) % 2 == 1;
}

void parse(const std::string& variable, const std::string& text, std::size_t& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string unit = boost::trim_copy(boost::to_lower_copy(std::string{end}));
  const bool bytes = variable.ends_with("_BYTES");
  int shift = unit.empty() ? 0 : -1;
  for (int power = 1; bytes && power <= 3; ++power) {
    const std::string letter{" kmg"[power]};
    if (unit == letter || unit == letter + "b" || unit == letter + "ib") shift = 10 * power;
  }
  // Far more than any use, and small enough that no unit or sum of them overflows.
  const std::size_t most = bytes ? std::size_t{1} << 40 : 1'000'000'000;
  if (error != std::errc{} || shift < 0 || value > most >> shift) {
    fail(Errc::bad_setting, fmt::format("{}={} is not a whole number from 0 to {}{}", variable, text, most,
                                        bytes ? ", in bytes or with K, M or G" : ""));
  }
  value <<= shift;
}

void assign(Settings& settings, const std::string& variable, const std::string& text) {
  std::vector<std::string> known;
#define WEFT_ASSIGN(type, field, initial, meaning)           \
  if (known.emplace_back(variable_name(#field)) == variable) \
    return text.empty() ? void() : parse(variable, text, settings.field);
  WEFT_SETTINGS(WEFT_ASSIGN)
#undef WEFT_ASSIGN
  fail(Errc::bad_setting, fmt::format("{} is not a setting; did you mean {}?", variable, nearest(variable, known)));
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string_view text{*entry};
    const auto equals = text.find('=');
    if (!text.starts_with(prefix) || equals == std::string_view::npos) continue;
    assign(settings, std::string{text.substr(0, equals)}, boost::trim_copy(std::string{text.substr(equals + 1)}));
  }
  return settings;
}

void Settings::check() const {
  Settings unused;
  for (const SettingInfo& setting : describe()) assign(unused, setting.variable, setting.value);
}

std::vector<SettingInfo> Settings::describe() const {
  const Settings defaults;
#define WEFT_DESCRIBE(type, field, initial, meaning) \
  {variable_name(#field), fmt::format("{}", field), fmt::format("{}", defaults.field), meaning},
  return {WEFT_SETTINGS(WEFT_DESCRIBE)};
#undef WEFT_DESCRIBE
}

}  // namespace weft
