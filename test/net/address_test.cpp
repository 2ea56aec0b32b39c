#include "net/address.hpp"

#include <gtest/gtest.h>

namespace weft::detail::net {
namespace {

TEST(Address, ReadsWhatItWrites) {
  for (const char* text : {"192.0.2.7:80", "[::1]:0", "[2001:db8::5]:65535", "[fe80::1%3]:9"})
    EXPECT_EQ(Address::parse(text).value_or(Address{}).text(), text);
}

TEST(Address, TurnsAMappedAddressIntoIpv4) {
  EXPECT_EQ(Address::parse("[::ffff:127.0.0.1]:5"), Address::loopback(AF_INET, 5));
}

TEST(Address, RefusesWhatIsNotNumeric) {
  for (const char* text : {"", "localhost:80", "192.0.2.7", "192.0.2.7:", "192.0.2.7:65536", "192.0.2.7:8x", "::1:80",
                           "[192.0.2.7]:80", "[::1]", "[fe80::1%no-such-link]:9"})
    EXPECT_FALSE(Address::parse(text)) << text;
}

}  // namespace
}  // namespace weft::detail::net
