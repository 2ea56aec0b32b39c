#pragma once

#include <cerrno>
#include <string>
#include <system_error>
#include <weft/error.hpp>

namespace weft::detail {

[[noreturn]] inline void fail(Errc code, const std::string& what) { throw std::system_error{code, what}; }

[[noreturn]] inline void fail_errno(const char* call) { throw std::system_error{errno, std::system_category(), call}; }

/// Passes on a system call's result, or throws its `errno`.
template <class Result>
Result check(Result result, const char* call) {
  if (result < 0) fail_errno(call);
  return result;
}

}  // namespace weft::detail
