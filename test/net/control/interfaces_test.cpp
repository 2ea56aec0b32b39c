#include "net/control/interfaces.hpp"

#include <gtest/gtest.h>

#include "test/support/payload.hpp"

namespace weft::detail::net {
namespace {

Interface interface(std::string name, std::string_view host, int prefix_bits, long speed_mbps = 0) {
  return {.name = std::move(name), .subnet = {*Address::parse_host(host), prefix_bits}, .speed_mbps = speed_mbps};
}

const std::vector<Interface> host{interface("lo", "127.0.0.1", 8),
                                  interface("docker0", "203.0.113.1", 24),
                                  interface("eth0", "192.0.2.1", 24, 1000),
                                  interface("eth0", "192.0.2.9", 24, 1000),
                                  interface("ib0", "198.51.100.1", 25, 100'000),
                                  interface("ib0", "2001:db8::1", 64, 100'000)};

std::string chosen(const std::string& setting) { return join_addresses(InterfaceFilter{setting}.choose(host), 1000); }

std::string dialled(std::string_view peer) {
  return join_addresses(order_for_dialling(split_addresses(peer), host), 1000);
}

TEST(Interfaces, TheFastestComeFirstAndBridgesLast) {
  EXPECT_EQ(chosen(""), "198.51.100.1:0,[2001:db8::1]:0,192.0.2.1:0,192.0.2.9:0,203.0.113.1:0");
}

TEST(Interfaces, TheSettingNamesAndExcludes) {
  EXPECT_EQ(chosen("lo"), "127.0.0.1:0");
  EXPECT_EQ(chosen(" eth* ,\r\n"), "192.0.2.1:0,192.0.2.9:0");
  EXPECT_EQ(chosen("192.0.2.8/29"), "192.0.2.9:0");
  EXPECT_EQ(chosen("192.0.2.1 2001:db8::/32"), "[2001:db8::1]:0,192.0.2.1:0");
  EXPECT_EQ(chosen("^eth0,^docker0,^::/0"), "198.51.100.1:0");
  EXPECT_EQ(chosen("ib0,^198.51.100.0/24"), "[2001:db8::1]:0");
}

TEST(Interfaces, ABadSettingIsNamed) {
  for (const std::string bad : {"192.0.2.0/33", "192.0.2.0/", "192.0.2/24", "eth0/24", "::/129", "::/-1", "^"})
    EXPECT_TRUE(test::throws(Errc::bad_setting, "WEFT_INTERFACES=" + bad, [&] { InterfaceFilter{bad}; }));
  EXPECT_TRUE(test::throws(Errc::bad_setting, "ib0 198.51.100.1", [] { chosen("eth7"); }));
}

TEST(Interfaces, NeighboursAreDialledFirstAndASharedAddressNever) {
  EXPECT_EQ(dialled("198.51.100.200:5,203.0.113.1:5,203.0.113.2:5,192.0.2.2:5"),
            "192.0.2.2:5,198.51.100.200:5,203.0.113.2:5");
}

TEST(Interfaces, APeerWithOnlyThisHostsAddressesIsDialledHere) {
  EXPECT_EQ(dialled("203.0.113.1:5,192.0.2.1:5"), "192.0.2.1:5,203.0.113.1:5");
}

TEST(Interfaces, ALongListIsCutBetweenAddresses) {
  EXPECT_EQ(join_addresses(split_addresses("192.0.2.1:5,nonsense,192.0.2.2:5,192.0.2.3:5"), 30),
            "192.0.2.1:5,192.0.2.2:5");
}

}  // namespace
}  // namespace weft::detail::net
