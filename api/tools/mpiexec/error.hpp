#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace weft::mpiexec {

// The statuses that shells and timeout(1) give for the same causes.
inline constexpr int status_failure = 1;
inline constexpr int status_usage = 2;
inline constexpr int status_timeout = 124;
inline constexpr int status_cannot_run = 126;
inline constexpr int status_not_found = 127;
inline constexpr int status_signal_base = 128;

/// Why a job cannot start: words and an exit status for a user, and an errno value for a rank that asked for a spawn.
struct LaunchError : std::runtime_error {
  LaunchError(int exit_status, int error_number, const std::string& message)
      : std::runtime_error{message}, status{exit_status}, code{error_number} {}
  int status;
  int code;
};

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw LaunchError{status_usage, EINVAL, fmt::format(format, std::forward<Args>(args)...)};
}

/// Passes on the result of a system call that worked.
inline int checked(int result, const char* action) {
  if (result >= 0) return result;
  const int code = errno;
  throw LaunchError{status_failure, code, fmt::format("cannot {}: {}", action, std::strerror(code))};
}

}  // namespace weft::mpiexec
