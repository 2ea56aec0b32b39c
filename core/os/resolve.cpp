#include "core/os/resolve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/tokenizer.hpp>
#include <charconv>
#include <cstdint>
#include <vector>

#include "core/os/check.hpp"

namespace weft::detail {

Resolved resolve(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  const std::string_view port = colon == std::string_view::npos ? "" : address.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.begin(), port.end(), number);
  if (error != std::errc{} || end != port.end() || host.empty() || host.find('\0') != std::string_view::npos ||
      bracketed != (host.find(':') != std::string_view::npos))
    fail(Errc::invalid_argument,
         fmt::format("\"{}\" is not an address like 192.0.2.1:7000, [::1]:7000 or name:7000", address));

  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV | (bracketed ? AI_NUMERICHOST : 0);
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(std::string{host}.c_str(), std::string{port}.c_str(), &hints, &found); code != 0)
    fail(bracketed ? Errc::invalid_argument : Errc::unreachable,
         fmt::format("the host of \"{}\" has no address ({})", address, ::gai_strerror(code)));
  return {found, &::freeaddrinfo};
}

std::string make_numeric(std::string_view addresses) {
  const std::string text{addresses};
  std::vector<std::string> seen;
  std::string all;
  for (const std::string& word : boost::tokenizer{text, boost::char_separator<char>{", \t\r\n"}}) {
    const Resolved found = resolve(word);
    for (const addrinfo* next = found.get(); next; next = next->ai_next) {
      std::array<char, NI_MAXHOST> host{};
      std::array<char, NI_MAXSERV> port{};
      ::getnameinfo(next->ai_addr, next->ai_addrlen, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV);
      const std::string one = next->ai_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                                          : fmt::format("{}:{}", host.data(), port.data());
      if (std::ranges::find(seen, one) == seen.end()) all += (all.empty() ? "" : ",") + seen.emplace_back(one);
    }
  }
  if (all.empty()) fail(Errc::invalid_argument, "the address is empty");
  return all;
}

}  // namespace weft::detail
