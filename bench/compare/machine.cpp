#include "bench/compare/machine.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <fstream>

#include "bench/compare/fd.hpp"

namespace weft::compare {
namespace {

void write_file(const char* path, const std::string& text) {
  if (!(std::ofstream{path} << text << std::flush)) throw std::system_error{errno, std::system_category(), path};
}

std::string line_starting(const std::string& path, std::string_view start) {
  std::ifstream file{path};
  for (std::string line; std::getline(file, line);)
    if (line.starts_with(start)) return line;
  return {};
}

std::string threads_of_core(int cpu) {
  const auto list = line_starting(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu), "");
  return list.empty() ? std::to_string(cpu) : list;
}

}  // namespace

void isolate_network() {
  if (unshare(CLONE_NEWNET) != 0) {
    const auto user = fmt::format("{0} {0} 1", geteuid());
    const auto group = fmt::format("{0} {0} 1", getegid());
    checked(unshare(CLONE_NEWUSER | CLONE_NEWNET),
            "cannot make a private network namespace (run as root, or pass --host-network)");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", user);
    write_file("/proc/self/gid_map", group);
  }
  const Fd control{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"};
  ifreq loopback{.ifr_ifrn{"lo"}, .ifr_ifru{.ifru_flags = IFF_UP}};
  checked(ioctl(control.get(), SIOCSIFFLAGS, &loopback), "cannot bring loopback up");
}

std::vector<int> confine_to_two_cores(std::vector<int> wanted) {
  cpu_set_t allowed;
  checked(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  if (wanted.empty()) {
    for (int cpu = 0; cpu < CPU_SETSIZE && wanted.size() < 2; ++cpu)
      if (CPU_ISSET(cpu, &allowed) && (wanted.empty() || threads_of_core(cpu) != threads_of_core(wanted[0])))
        wanted.push_back(cpu);
  }
  if (wanted.size() != 2 || wanted[0] == wanted[1])
    throw std::runtime_error{"a comparison needs two cores; --cpus names two different CPUs"};

  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (const int cpu : wanted) {
    if (!CPU_ISSET(cpu, &allowed)) throw std::runtime_error{fmt::format("this process may not use CPU {}", cpu)};
    CPU_SET(cpu, &chosen);
  }
  checked(sched_setaffinity(0, sizeof chosen, &chosen), "sched_setaffinity");
  return wanted;
}

std::map<std::string, std::string> describe_machine() {
  utsname system{};
  checked(uname(&system), "uname");
  const auto model = line_starting("/proc/cpuinfo", "model name");
  std::map<std::string, std::string> facts{
      {"processor", model.empty() ? system.machine : model.substr(model.find(':') + 2)},
      {"kernel", fmt::format("{} {}", system.sysname, system.release)}};
  for (char** entry = environ; *entry; ++entry) {
    const std::string assignment = *entry;
    const auto equals = assignment.find('=');
    for (const char* family : {"WEFT_", "OMPI_", "UCX_", "MPIR_CVAR_", "I_MPI_", "FI_"})
      if (assignment.starts_with(family)) facts[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  return facts;
}

}  // namespace weft::compare
