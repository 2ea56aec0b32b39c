// How collectives behave. algorithms_test.cpp checks what they compute.

#include <algorithm>
#include <array>
#include <atomic>
#include <random>
#include <thread>

#include "test/core/collectives/cases.hpp"

namespace weft::test {
namespace {

TEST(Collectives, NobodyLeavesABarrierBeforeTheLastArrives) {
  for_each_group([](const Group& group) {
    for (const int last : {0, group.size() - 1}) {
      // The others report once they have left, and the last one first makes sure that each has reached the barrier.
      if (group.rank() != last) {
        group.peer(last).send({}, Tag{1}).wait();
        barrier(group);
        group.peer(last).send({}, Tag{2}).wait();
        continue;
      }
      for (int other = 1; other < group.size(); ++other) group.receive({}, Tag{1}).wait();
      if (group.size() == 1) continue;
      Request early = group.receive({}, Tag{2});
      EXPECT_FALSE(early.wait_for(std::chrono::milliseconds{1}));
      barrier(group);
      early.wait();
      for (int other = 2; other < group.size(); ++other) group.receive({}, Tag{2}).wait();
    }
  });
}

TEST(Collectives, ManyRunAtOnceAndOutliveTheirGroup) {
  std::array<int, 40> values{};
  std::vector<Request> requests;
  {
    const Group group = duplicate(*world);
    for (int index = 0; index < std::ssize(values); ++index) {
      values[index] = index + group.rank();
      const auto value = one(values[index]);
      requests.push_back(index % 2 == 0 ? async::allreduce(group, value, value, Op::max)
                                        : async::broadcast(group, value, group.size() - 1));
      if (index % 10 == 0) barrier(group);
    }
  }
  for (int index = std::ssize(values) - 1; index >= 0; --index) {
    requests[index].wait();
    EXPECT_EQ(values[index], index + world->size() - 1);
  }
}

TEST(Collectives, AScheduleMovesWhileItsOwnerComputes) {
  int value = 1;
  std::atomic<int> seen{0};
  Schedule schedule{*world};
  allreduce(schedule, one(value), one(value), Op::sum);
  allreduce(schedule, one(value), one(value), Op::sum);
  schedule.then([&] { seen = value; });
  Request request = std::move(schedule).start();
  while (seen == 0) std::this_thread::sleep_for(std::chrono::microseconds{200});
  EXPECT_EQ(seen, world->size() * world->size());
  request.wait();
}

TEST(Collectives, TheCallersFunctionRunsInAnyWaitOfTheApplication) {
  const Group elsewhere = duplicate(*world, {.worker = 3});
  int value = 1;
  const auto add = [caller = std::this_thread::get_id()](int a, int b) {
    return std::this_thread::get_id() == caller ? a + b : 0;
  };
  // The function is a temporary, and the last rank cannot finish unless rank 0 combines while it waits for a message.
  Request sum = async::allreduce(*world, one(value), one(value), decltype(add){add});
  const int last = world->size() - 1;
  if (world->rank() == last) {
    sum.wait();
    elsewhere.peer(0).send({}, Tag{1}).wait();
  }
  if (world->rank() == 0) elsewhere.receive({}, Tag{1}).wait();
  sum.wait();
  EXPECT_EQ(value, world->size());
}

TEST(Collectives, APartOfATeamWorksAlone) {
  const int half = world->size() / 2;
  const Team part = world->rank() < half ? Team{*world}.part(0, half) : Team{*world}.part(half, world->size() - half);
  int lowest = world->rank();
  allreduce(part, one(lowest), one(lowest), Op::min);
  EXPECT_EQ(lowest, world->rank() - part.rank());
  EXPECT_THROW(std::ignore = Team{*world}.part(0, world->rank()), std::system_error);
}

TEST(Collectives, AWildcardReceiveTakesNoneOfTheirMessages) {
  const Request listening = world->receive({}, any_tag);
  EXPECT_EQ(allreduce(*world, world->rank() + 1, Op::sum), world->size() * (world->size() + 1) / 2);
  EXPECT_FALSE(listening.test());
}

TEST(Collectives, BadArgumentsThrowBeforeAnythingIsSent) {
  std::array<int, 2> two{};
  std::array<int, 3> three{};
  EXPECT_THROW(broadcast(*world, two, world->size()), std::system_error);
  EXPECT_THROW(reduce(*world, two, two, Op::sum, -1), std::system_error);
  EXPECT_THROW(allreduce(*world, two, three, Op::sum), std::system_error);
  EXPECT_THROW(allreduce(*world, three, three, Reduction::of<double>(Op::sum)), std::system_error);
  EXPECT_THROW(allgather(*world, two, three), std::system_error);
  EXPECT_THROW(alltoall(*world, two, three), std::system_error);
  EXPECT_THROW(allgatherv(*world, two, {}), std::system_error);
  EXPECT_THROW(reduce_scatter(*world, three, two, Op::sum), std::system_error);
  EXPECT_THROW(std::ignore = async::broadcast(*world, two, -1), std::system_error);
  EXPECT_THROW(std::ignore = duplicate(*world, {.worker = max_workers}), std::system_error);
  EXPECT_EQ(allreduce(*world, 1, Op::sum), world->size());
}

TEST(Collectives, MembersThatDisagreeOnTheSizeGetAnError) {
  const Group pair = *split(*world, world->rank() / 2);
  for (const std::size_t sent : {1, 3}) {
    std::vector<int> data(pair.rank() == 0 ? sent : 2);
    if (pair.rank() == 0) {
      broadcast(pair, data, 0);
      async::broadcast(pair, data, 0).wait();
    } else {
      EXPECT_THROW(broadcast(pair, data, 0), std::system_error);
      EXPECT_THROW(async::broadcast(pair, data, 0).wait(), std::system_error);
    }
  }
}

TEST(Collectives, AMemberThatIsScatteredEverythingDoesNotGetEverybodysInput) {
  const auto received_bytes = [] {
    const std::vector<Counter> counters = world->counters();
    return std::ranges::find(counters, std::string_view{"received_bytes"}, &Counter::name)->value;
  };
  std::vector<int> data(50'000, 1);
  std::vector<std::size_t> counts(world->size());
  counts[0] = data.size();
  const std::span mine = std::span{data}.first(counts[world->rank()]);
  const auto before = received_bytes();
  reduce_scatter(*world, data, mine, Op::sum, counts);
  EXPECT_LT(received_bytes() - before, 4 * sizeof(int) * data.size());
  EXPECT_EQ(std::ranges::count(mine, world->size()), std::ssize(mine));
  barrier(*world);
}

TEST(Split, RanksByKeyAndThenByParentRank) {
  std::minstd_rand random{3};
  for (int round = 0; round < 20; ++round) {
    std::vector<std::array<int, 3>> choices;  // Colour, key and rank.
    choices.reserve(world->size());
    for (int rank = 0; rank < world->size(); ++rank)
      choices.push_back({static_cast<int>(random() % 3) - 1, static_cast<int>(random() % 3) - 1, rank});
    const auto mine = choices[world->rank()];
    const Group group = *split(*world, mine[0], mine[1]);

    std::erase_if(choices, [&](const auto& choice) { return choice[0] != mine[0]; });
    std::ranges::sort(choices);
    ASSERT_EQ(group.size(), std::ssize(choices));
    EXPECT_EQ(choices[group.rank()], mine);
    std::vector<int> members(group.size());
    allgather(group, one(mine[2]), members);
    for (int rank = 0; rank < group.size(); ++rank) EXPECT_EQ(members[rank], choices[rank][2]);
  }
}

TEST(Split, MovesToTheLeadersWorkerOnlyIfAllNameOne) {
  const Group moved = *split(*world, 0, -world->rank(), {.worker = 10 + world->rank()});
  EXPECT_EQ(moved.worker_index(), 10 + world->size() - 1);
  const Group stayed = duplicate(moved, {.worker = moved.rank() == moved.size() - 1 ? std::nullopt : std::optional{5}});
  EXPECT_EQ(stayed.worker_index(), moved.worker_index());
  EXPECT_EQ(allreduce(stayed, 1, Op::sum), world->size());
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const weft::Context context;
  const weft::Worker worker{context};
  weft::test::world = &worker;
  return RUN_ALL_TESTS();
}
