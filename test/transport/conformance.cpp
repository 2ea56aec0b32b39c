// What every transport must do, tested through the public API. Each test forks a job of its own on this host.

#include "test/transport/conformance.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>

namespace weft::test {
namespace {

constexpr Tag sync_tag{0xffff'0000'0000};

std::string_view transport;
double scale = 1;

}  // namespace

std::size_t scaled(std::size_t count) {
  return std::max<std::size_t>(2, static_cast<std::size_t>(static_cast<double>(count) * scale));
}

void Party::sync(int with) const {
  Request sent = worker.peer(with).send({}, sync_tag);
  worker.receive({}, sync_tag, {.from = with}).wait();
  sent.wait();
}

void Party::connect(int with) const {
  sync(with);
  check_transport(worker.peer(with));
}

void check_transport(const Endpoint& endpoint) { EXPECT_EQ(endpoint.transport(), transport); }

void run_strangers(RankOptions options, const std::function<void(Party&)>& body) {
  // A scale below 1 stands for a slow machine.
  if (scale < 1) options.deadline *= 2;
  run_ranks(options, [&](Rank& rank) {
    Party party{rank};
    body(party);
  });
}

void run_connected(const RankOptions& options, const std::function<void(Party&)>& body) {
  run_strangers(options, [&](Party& party) {
    party.connect(party.other);
    for (int with = 2; party.first && with < options.ranks; ++with) party.connect(with);
    party.rank.meet();
    body(party);
  });
}

}  // namespace weft::test

int main(int argc, char** argv) {
  using namespace weft::test;
  testing::InitGoogleTest(&argc, argv);
  if (argc == 3) scale = std::strtod(argv[2], nullptr);
  if (argc < 2 || argc > 3 || !(scale > 0)) {
    std::cerr << "usage: conformance_test TRANSPORT [SCALE] [--gtest_filter=...]\n";
    return 2;
  }
  transport = argv[1];
  ::setenv("WEFT_TRANSPORTS", argv[1], 0);
  return RUN_ALL_TESTS();
}
