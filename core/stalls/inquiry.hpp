#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <vector>

#include "core/service/testimony.hpp"

namespace weft::detail {

/// What one process has said.
struct Account {
  pid_t process = 0;
  std::optional<Standing> standing{};  ///< Nothing if it has not answered in time.
  std::vector<Item> items{};
};

/// Finds the processes and asks them, all at once.
[[nodiscard]] std::vector<Account> inquire(std::span<const pid_t> roots);

}  // namespace weft::detail
