#include "api/tools/mpiexec/process_tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <map>
#include <memory>

#include "api/tools/mpiexec/fd.hpp"
#include "api/tools/mpiexec/text.hpp"

namespace weft::mpiexec {
namespace {

// From the kernel's linux/sched.h, to which proc(5) refers for the flags field.
constexpr unsigned pf_exiting = 0x4;
constexpr unsigned pf_signaled = 0x400;

struct Status {
  pid_t parent;
  unsigned flags;
};

bool proc_uses_our_numbers() {
  std::array<char, 32> link{};
  return ::readlink("/proc/self", link.data(), link.size() - 1) > 0 && to_number(link.data()) == ::getpid();
}

std::optional<Status> status_of(pid_t pid) {
  const Fd file{::open(fmt::format("/proc/{}/stat", pid).c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 256> buffer{};
  const ssize_t size = file ? ::read(file.get(), buffer.data(), buffer.size()) : 0;
  if (size <= 0) return std::nullopt;
  // The command's name comes first, in brackets, and may itself hold blanks and brackets.
  const std::string_view text{buffer.data(), static_cast<std::size_t>(size)};
  const auto fields = split(text.substr(text.rfind(')') + 1), " ");
  if (fields.size() < 7) return std::nullopt;
  return Status{to_number(fields[1]).value_or(0), to_number<unsigned>(fields[6]).value_or(0)};
}

}  // namespace

std::vector<pid_t> descendants() {
  const std::unique_ptr<DIR, int (*)(DIR*)> proc{::opendir("/proc"), ::closedir};
  if (!proc || !proc_uses_our_numbers()) return {};
  std::multimap<pid_t, pid_t> children;
  while (const dirent* entry = ::readdir(proc.get())) {
    const auto pid = to_number(entry->d_name);
    if (const auto status = pid ? status_of(*pid) : std::nullopt) children.emplace(status->parent, *pid);
  }
  std::vector<pid_t> found{::getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

bool is_dying(pid_t pid) {
  const auto status = proc_uses_our_numbers() ? status_of(pid) : std::nullopt;
  return status && (status->flags & (pf_exiting | pf_signaled)) != 0;
}

}  // namespace weft::mpiexec
