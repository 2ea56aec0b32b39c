#include "core/os/membarrier.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "core/os/log.hpp"

namespace weft::detail {
namespace {

bool membarrier(int command) noexcept { return ::syscall(SYS_membarrier, command, 0, 0) == 0; }

std::string last_error() { return std::system_category().message(errno); }

void fence(int command) noexcept {
  // The kernel allocates a CPU mask, which can fail for a moment.
  while (!membarrier(command)) {
    if (errno == ENOMEM) continue;
    warn("membarrier worked at start-up and now fails (" + last_error() + "); set WEFT_MEMBARRIER=0");
    std::abort();
  }
}

}  // namespace

Membarrier Membarrier::enable() {
  Membarrier result;
  result.process = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  result.host = result.process && membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
  if (!result.host) result.reason = "the kernel refused it: " + last_error();
  return result;
}

void fence_process() noexcept { fence(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

void fence_host() noexcept { fence(MEMBARRIER_CMD_GLOBAL_EXPEDITED); }

}  // namespace weft::detail
