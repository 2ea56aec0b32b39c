#include "core/stalls/inquiry.hpp"

#include <fmt/core.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <unordered_map>

#include "core/control/unix_link.hpp"
#include "core/control/unix_network.hpp"
#include "core/service/control_message.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr Duration longest_inquiry = std::chrono::seconds{2};

/// So many are asked at a time, to stay within the usual limit on descriptors.
constexpr std::size_t most_at_once = 512;

/// A folder's entries. Processes come and go, and others' are not ours to read.
std::vector<fs::path> entries(const fs::path& folder) {
  std::vector<fs::path> all;
  std::error_code error;
  for (fs::directory_iterator next{folder, error}, end; !error && next != end; next.increment(error))
    all.push_back(next->path());
  return all;
}

std::string target_of(const fs::path& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

std::vector<pid_t> processes_below(std::span<const pid_t> roots) {
  std::vector<pid_t> found{roots.begin(), roots.end()};
  std::multimap<pid_t, pid_t> children;
  for (const fs::path& folder : entries("/proc")) {
    const std::string name = folder.filename();
    pid_t process = 0;
    std::string status;
    if (std::from_chars(name.data(), name.data() + name.size(), process).ec != std::errc{} ||
        !std::getline(std::ifstream{folder / "stat"}, status, '\0'))
      continue;
    char state = 0;
    pid_t parent = 0;
    std::istringstream{status.substr(status.rfind(')') + 1)} >> state >> parent;
    roots.empty() ? found.push_back(process) : void(children.emplace(parent, process));
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  return found;
}

/// The names of the listening control sockets in a process's network namespace, by how its descriptors show them.
std::unordered_map<std::string, std::string> control_sockets(const fs::path& process) {
  constexpr std::string_view listening = "00010000";
  std::unordered_map<std::string, std::string> names;
  std::ifstream table{process / "net/unix"};
  for (std::string line; std::getline(table, line);) {
    std::string skipped;
    std::string flags;
    std::string inode;
    std::string name;
    std::istringstream row{line};
    std::getline(row >> skipped >> skipped >> skipped >> flags >> skipped >> skipped >> inode >> std::ws, name);
    if (flags != listening || !UnixNetwork::is_socket_name(name)) continue;
    if (name.front() == '@') name.front() = '\0';
    names.emplace(fmt::format("socket:[{}]", inode), name);
  }
  return names;
}

std::map<std::string, pid_t> find_sockets(std::span<const pid_t> roots) {
  std::map<std::string, pid_t> found;
  std::map<std::string, std::unordered_map<std::string, std::string>> by_namespace;
  for (const pid_t process : processes_below(roots)) {
    const fs::path folder = fmt::format("/proc/{}", process);
    const auto [place, is_new] = by_namespace.try_emplace(target_of(folder / "ns/net"));
    if (is_new && !place->first.empty()) place->second = control_sockets(folder);
    if (place->second.empty()) continue;
    for (const fs::path& descriptor : entries(folder / "fd")) {
      const auto socket = place->second.find(target_of(descriptor));
      if (socket == place->second.end()) continue;
      const std::string& name = socket->second;
      found.emplace(name.front() == '\0' || name.front() == '/' ? name : (folder / "cwd" / name).string(), process);
    }
  }
  return found;
}

}  // namespace

std::vector<Account> inquire(std::span<const pid_t> roots) {
  const auto sockets = find_sockets(roots);
  std::vector<Account> accounts;
  accounts.reserve(sockets.size());
  const SteadyClock clock;
  for (auto next = sockets.begin(); next != sockets.end();) {
    Reactor reactor{clock};
    std::vector<std::unique_ptr<UnixLink>> links;
    for (; next != sockets.end() && links.size() < most_at_once; ++next) {
      links.push_back(std::make_unique<UnixLink>(reactor, next->first));
      links.back()->on_message = [&account = accounts.emplace_back(Account{next->second})](Greeting greeting) {
        const ControlMessage message = decode(std::move(greeting));
        if (const auto* standing = std::get_if<Standing>(&message)) account.standing = *standing;
        if (const auto* item = std::get_if<Item>(&message)) account.items.push_back(*item);
      };
    }
    std::size_t open = links.size();
    for (const auto& link : links) {
      link->on_closed = [&](const std::string&) { --open; };
      link->send(encode(Inquiry{}));
    }
    Reactor::Timer limit{reactor};
    limit.start(longest_inquiry, [] {});
    while (open != 0 && limit.running()) reactor.turn(true);
  }
  return accounts;
}

}  // namespace weft::detail
