#include <gtest/gtest.h>
#include <sys/resource.h>

#include <vector>
#include <weft/weft.hpp>

#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

TEST(OutOfMemory, AMessageStillFindsItsReceiveWhenTheIndexCannotGrow) {
  run_ranks({.ranks = 1}, [](Rank&) {
    constexpr std::uint64_t count = 100'000;
    const Context context;
    const Worker worker{context};
    std::vector<Request> receives;
    receives.reserve(count);
    for (std::uint64_t tag = 0; tag < count; ++tag) receives.push_back(worker.receive({}, Tag{tag}));
    worker.peer(0).send({}, Tag{10'000}).wait();

    rlimit before{};
    ::getrlimit(RLIMIT_DATA, &before);
    const rlimit none{.rlim_cur = 1, .rlim_max = before.rlim_max};
    ::setrlimit(RLIMIT_DATA, &none);
    // What the heap has spare would let the index grow all the same.
    std::array<void*, 4096> ballast{};
    for (void*& block : ballast) block = ::operator new(256 << 10, std::nothrow);
    worker.peer(0).send({}, Tag{count - 1}).wait();
    for (void* block : ballast) ::operator delete(block);
    ::setrlimit(RLIMIT_DATA, &before);

    EXPECT_EQ(ballast.back(), nullptr);
    EXPECT_EQ(receives.back().wait().tag, Tag{count - 1});
  });
}

}  // namespace
}  // namespace weft::test
