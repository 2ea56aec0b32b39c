#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>
#include <weft/weft.hpp>

#include "net/address.hpp"
#include "test/support/joined.hpp"
#include "test/support/payload.hpp"

// Jobs over TCP, and ways to look at and to disturb their own sockets.

namespace weft::test {

using detail::net::Address;

inline constexpr Tag tag{1};

/// Stands between Weft and the kernel, for IP sockets. Set it before the process has a Context.
struct Interference {
  /// May change where a connection goes. It returns an `errno` to fail with, or 0.
  std::function<int(Address&)> connect;
  /// So many more descriptors of any kind can join an epoll set, and then one cannot. It may be set at any time.
  std::atomic<int> watches_until_refusal{-1};
  bool no_ipv4 = false;
  bool cut_up = false;  ///< Each direct read or write moves a random few of its bytes.
};
inline Interference interference;

/// One rank of two.
struct Side : Joined {
  using Joined::Joined;

  /// Trades a message with the other rank's worker of the same index, and expects TCP to have carried it.
  void greet(const Worker& through) const;
};

/// Runs two ranks that may use only TCP.
void run_over_tcp(const std::function<void(Rank&)>& body, std::vector<std::string> environment = {});
/// The same, once they are connected.
void run_connected(const std::function<void(Side&)>& body, std::vector<std::string> environment = {});

/// This process's open descriptors, and those that are IP sockets.
std::vector<int> descriptors();
std::vector<int> ip_sockets();
/// The one IP socket of a process that has one connection.
int data_socket();

/// A blocking connection that nothing interferes with.
int connect_plainly(const Address& address);

}  // namespace weft::test
