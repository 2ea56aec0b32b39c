#pragma once

#include <unistd.h>
#include <cerrno>
#include <system_error>

namespace weft::compare {

/// The result of a system call, or its failure as an exception.
inline int checked(long result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::system_category(), call};
  return static_cast<int>(result);
}

class Fd {
 public:
  Fd(long result, const char* call) : fd_{checked(result, call)} {}
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { close(fd_); }

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace weft::compare
