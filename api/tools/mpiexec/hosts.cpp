#include "api/tools/mpiexec/hosts.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <memory>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/fd.hpp"
#include "api/tools/mpiexec/text.hpp"

namespace weft::mpiexec {
namespace {

constexpr std::size_t host_file_limit_bytes = 16 << 20;

/// The bytes of a numeric address; empty for anything else.
std::string numeric_address(std::string_view name) {
  std::array<char, sizeof(in6_addr)> bytes{};
  const std::string text{name};
  if (::inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return {bytes.data(), sizeof(in_addr)};
  if (::inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return {bytes.data(), sizeof(in6_addr)};
  return {};
}

std::string_view bytes_of(const sockaddr* address) {
  if (address != nullptr && address->sa_family == AF_INET) {
    return {reinterpret_cast<const char*>(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr), sizeof(in_addr)};
  }
  if (address != nullptr && address->sa_family == AF_INET6) {
    return {reinterpret_cast<const char*>(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr),
            sizeof(in6_addr)};
  }
  return {};
}

bool is_local_address(const std::string& address) {
  if (address.size() == sizeof(in_addr) && address.front() == IN_LOOPBACKNET) return true;
  if (address == numeric_address("::1")) return true;
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (bytes_of(each->ifa_addr) == address) return true;
  }
  return false;
}

int parse_slots(std::string_view text) {
  const auto slots = to_number(text);
  if (!slots || *slots < 1) reject("'{}' is not a positive number of slots", excerpt(text));
  return *slots;
}

bool is_host_name(std::string_view name) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '@';
  };
  return !name.empty() && name.front() != '-' && std::all_of(name.begin(), name.end(), fits);
}

Host parse_host(std::string_view word) {
  if (!numeric_address(word).empty()) return {std::string{word}};
  const auto colon = word.ends_with(']') ? std::string_view::npos : word.rfind(':');
  auto name = word.substr(0, colon);
  const bool bracketed = name.starts_with('[') && name.ends_with(']');
  if (bracketed) name = name.substr(1, name.size() - 2);
  if (bracketed ? numeric_address(name).empty() : !is_host_name(name)) reject("'{}' is not a host name", excerpt(word));
  return {std::string{name}, colon == std::string_view::npos ? 1 : parse_slots(word.substr(colon + 1))};
}

/// People type `slots = 4` and `name : 4` as well.
std::string without_blanks_at_signs(std::string_view row) {
  std::string result;
  for (const auto word : split(row, " \t\r")) {
    const bool joined = result.empty() || result.ends_with('=') || result.ends_with(':') || word.starts_with('=') ||
                        word.starts_with(':');
    result.append(joined ? "" : " ").append(word);
  }
  return result;
}

Host parse_row(std::string_view row) {
  const auto words = split(row, " ");
  Host host = parse_host(words.front());
  std::optional<int> slots;
  std::optional<int> max_slots;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const auto [before, value] = cut(words[i], '=');
    const std::string key = lowercase(before);
    if (value && (key == "slots" || key == "cpu" || key == "count")) {
      slots = parse_slots(*value);
    } else if (value && (key == "max_slots" || key == "max-slots")) {
      max_slots = parse_slots(*value);
    } else if (!value || (key != "ifhn" && key != "user" && key != "username" && key != "port")) {
      reject("'{}' is not understood: write NAME, NAME:SLOTS or NAME slots=SLOTS", excerpt(words[i]));
    }
  }
  host.slots = slots.value_or(max_slots.value_or(host.slots));
  return host;
}

std::string read_text(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text;
  std::array<char, 4096> block{};
  ssize_t size = -1;
  while (file && (size = ::read(file.get(), block.data(), block.size())) > 0) {
    text.append(block.data(), static_cast<std::size_t>(size));
    if (text.size() > host_file_limit_bytes) reject("'{}' is too large to be a host file", path);
  }
  if (size < 0) reject("cannot read the host file '{}': {}", path, std::strerror(errno));
  return text;
}

}  // namespace

std::vector<Host> parse_host_list(std::string_view list) {
  std::vector<Host> hosts;
  for (const auto word : split(list, ", ")) hosts.push_back(parse_host(word));
  if (hosts.empty()) reject("the list of hosts is empty");
  return hosts;
}

std::vector<Host> read_host_file(const std::string& path) {
  const std::string text = read_text(path);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::optional<std::string_view> rest = text;
  if (rest->starts_with(byte_order_mark)) rest->remove_prefix(byte_order_mark.size());
  std::vector<Host> hosts;
  for (int number = 1; rest; ++number) {
    const auto [line, after] = cut(*rest, '\n');
    rest = after;
    const std::string row = without_blanks_at_signs(cut(line, '#').before);
    try {
      if (!row.empty()) hosts.push_back(parse_row(row));
    } catch (const LaunchError& error) {
      reject("host file {}:{}: {}", path, number, error.what());
    }
  }
  if (hosts.empty()) reject("the host file '{}' names no host", path);
  return hosts;
}

bool is_this_host(std::string_view name) {
  name = cut(name, '@').after.value_or(name);
  if (const std::string address = numeric_address(name); !address.empty()) return is_local_address(address);
  if (name.ends_with('.')) name.remove_suffix(1);
  const std::string given = lowercase(name);
  if (given == "localhost" || given == "localhost.localdomain" || given == "ip6-localhost") return true;
  std::array<char, HOST_NAME_MAX + 1> buffer{};
  checked(::gethostname(buffer.data(), buffer.size() - 1), "read this host's name");
  const std::string own = lowercase(buffer.data());
  return given == own || given == cut(own, '.').before || cut(given, '.').before == own;
}

}  // namespace weft::mpiexec
