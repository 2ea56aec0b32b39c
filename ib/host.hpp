#pragma once

#include <mutex>
#include <set>
#include <string>
#include <weft/settings.hpp>

namespace weft::ib {

/// What the ports of a process have in common.
class Host {
 public:
  explicit Host(Settings chosen) : settings{std::move(chosen)} {}

  /// Says on stderr why verbs is passed over for `whom`, unless that reason has been given before.
  void explain_fallback(std::string_view whom, const std::string& why);

  const Settings settings;
  int rank = 0;

 private:
  std::mutex mutex_;
  std::set<std::string> explained_;
};

}  // namespace weft::ib
