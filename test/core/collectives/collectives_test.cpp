// Every rank of a job runs these. Each draws the same cases, and can work out any other's input.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>
#include <weft/weft.hpp>

namespace weft {
namespace {

const Worker* world;

/// Runs `body` on a group of each size that the job allows, with the ranks in reverse.
template <class Body>
void for_each_size(Body body) {
  for (int size = 1; size <= world->size(); ++size) {
    SCOPED_TRACE(testing::Message{} << size << " ranks");
    const auto color = world->rank() < size ? std::optional{0} : std::nullopt;
    if (const std::optional<Group> group = split(*world, color, -world->rank())) body(*group);
  }
}

/// Counts of 8-byte elements: the smallest, and seeded ones on either side of where the algorithms change.
std::vector<std::size_t> counts(const Group& group) {
  std::minstd_rand random(group.size());
  return {0, 1, 2 + random() % 9, 129 + random() % 999, 4096 + random() % 99, 15000 + random() % 999};
}

/// The map x -> ax + b. Composing them is associative and does not commute.
struct Affine {
  std::uint32_t a;
  std::uint32_t b;
  friend bool operator==(Affine, Affine) = default;
};
constexpr auto compose = [](Affine f, Affine g) { return Affine{f.a * g.a, f.a * g.b + f.b}; };

std::vector<Affine> maps_of(int rank, std::size_t count) {
  std::minstd_rand random(rank + 1);
  std::vector<Affine> maps(count);
  for (Affine& map : maps) map = {static_cast<std::uint32_t>(random() | 1), static_cast<std::uint32_t>(random())};
  return maps;
}

std::vector<Affine> composed(int ranks, std::size_t count) {
  std::vector<Affine> result = maps_of(0, count);
  for (int rank = 1; rank < ranks; ++rank)
    std::ranges::transform(result, maps_of(rank, count), result.begin(), compose);
  return result;
}

TEST(Collectives, NobodyLeavesABarrierBeforeTheLastArrives) {
  for_each_size([](const Group& group) {
    for (int last = 0; last < group.size(); ++last) {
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
      EXPECT_FALSE(early.wait_for(std::chrono::milliseconds{2}));
      barrier(group);
      early.wait();
      for (int other = 2; other < group.size(); ++other) group.receive({}, Tag{2}).wait();
    }
  });
}

TEST(Collectives, BroadcastReachesEverybodyFromEveryRoot) {
  for_each_size([](const Group& group) {
    for (const std::size_t count : counts(group)) {
      for (int root = 0; root < group.size(); ++root) {
        std::vector<Affine> data = maps_of(group.rank(), count);
        broadcast(group, data, root);
        EXPECT_TRUE(data == maps_of(root, count)) << count << " from " << root;
      }
    }
  });
}

TEST(Collectives, AllgatherKeepsRankOrder) {
  for_each_size([](const Group& group) {
    for (const std::size_t count : counts(group)) {
      std::vector<Affine> expected;
      for (int rank = 0; rank < group.size(); ++rank) std::ranges::copy(maps_of(rank, count), back_inserter(expected));
      const std::vector<Affine> mine = maps_of(group.rank(), count);
      std::vector<Affine> all(expected.size());
      allgather(group, mine, all);
      EXPECT_TRUE(all == expected) << count;

      std::ranges::fill(all, Affine{});
      const std::span own = std::span{all}.subspan(group.rank() * count, count);
      std::ranges::copy(mine, own.begin());
      allgather(group, own, all);
      EXPECT_TRUE(all == expected) << count << " in place";
    }
  });
}

TEST(Collectives, ReductionsCombineInRankOrder) {
  for_each_size([](const Group& group) {
    for (const std::size_t count : counts(group)) {
      const std::vector<Affine> expected = composed(group.size(), count);
      const std::vector<Affine> mine = maps_of(group.rank(), count);
      for (const bool in_place : {false, true}) {
        std::vector<Affine> out = in_place ? mine : std::vector<Affine>(count);
        const std::vector<Affine> before = out;
        allreduce(group, in_place ? std::as_const(out) : mine, out, compose);
        EXPECT_TRUE(out == expected) << count << (in_place ? " in place" : "");
        for (int root = 0; root < group.size(); ++root) {
          out = before;
          reduce(group, in_place ? std::as_const(out) : mine, out, compose, root);
          EXPECT_TRUE(out == (group.rank() == root ? expected : before)) << count << " to " << root;
        }
      }
    }
  });
}

TEST(Collectives, FloatingPointSumsAgreeAcrossRanksRootsAndSizes) {
  for_each_size([](const Group& group) {
    std::mt19937 random(group.rank());
    std::vector<double> mine(5000);
    for (double& value : mine) value = std::ldexp(static_cast<int>(random()), static_cast<int>(random() % 60));
    std::vector<double> sums(mine.size());
    allreduce(group, mine, sums, Op::sum);

    std::vector<double> other = sums;
    broadcast(group, other, 0);
    EXPECT_TRUE(other == sums);
    for (const std::size_t count : {100, 5000}) {
      other.assign(count, 0);
      allreduce(group, std::span{mine}.first(count), other, Op::sum);
      EXPECT_TRUE(std::equal(other.begin(), other.end(), sums.begin()));
      for (int root = 0; root < group.size(); ++root) reduce(group, std::span{mine}.first(count), other, Op::sum, root);
      EXPECT_TRUE(std::equal(other.begin(), other.end(), sums.begin()));
    }
  });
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
  EXPECT_THROW(std::ignore = duplicate(*world, {.worker = max_workers}), std::system_error);
  EXPECT_EQ(allreduce(*world, 1, Op::sum), world->size());
}

TEST(Collectives, MembersThatDisagreeOnTheSizeGetAnError) {
  const Group pair = *split(*world, world->rank() / 2);
  for (const std::size_t sent : {1, 3}) {
    std::vector<int> data(pair.rank() == 0 ? sent : 2);
    if (pair.rank() == 0)
      EXPECT_NO_THROW(broadcast(pair, data, 0));
    else
      EXPECT_THROW(broadcast(pair, data, 0), std::system_error);
  }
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
}  // namespace weft

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const weft::Context context;
  const weft::Worker worker{context};
  weft::world = &worker;
  return RUN_ALL_TESTS();
}
