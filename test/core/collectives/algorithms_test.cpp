// Every collective against a plain reference, on seeded cases.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "core/collectives/combiner.hpp"
#include "core/collectives/placement.hpp"
#include "test/core/collectives/cases.hpp"

namespace weft::test {

void for_each_group(const std::function<void(const Group&)>& body) {
  struct Story {
    const char* name;
    int (*host_of)(int rank);
    bool crowded;
  };
  static constexpr std::array<Story, 5> stories{{
      {"a host each", [](int rank) { return rank; }, false},
      {"one host", [](int) { return 0; }, false},
      {"one crowded host", [](int) { return 0; }, true},
      {"three to a host", [](int rank) { return (rank + 1) / 3; }, false},
      {"dealt to two crowded hosts", [](int rank) { return rank % 2; }, true},
  }};
  for (int size = 1; size <= world->size(); ++size) {
    for (const Story& story : std::span{stories}.first(size > 2 ? stories.size() : 2 * size - 1)) {
      SCOPED_TRACE(testing::Message{} << size << " ranks, " << story.name);
      const auto group = split(*world, world->rank() < size ? std::optional{0} : std::nullopt, -world->rank());
      if (!group) continue;
      detail::survey(*group, {.host = std::uint32_t(story.host_of(group->rank())), .crowded = story.crowded});
      body(*group);
    }
  }
}

namespace {

constexpr std::size_t most_maps = 20'000;

/// Cutting data out of one pool keeps the reference cheap, even unoptimised.
std::span<const Affine> maps_of(int rank, std::size_t count, std::size_t first = 0) {
  static const Maps pool = [] {
    std::minstd_rand random{1};
    Maps maps(10 * most_maps + 1000);
    for (Affine& map : maps) map = {static_cast<std::uint32_t>(random() | 1), static_cast<std::uint32_t>(random())};
    return maps;
  }();
  return std::span{pool}.subspan(first + 97 * std::size_t(rank), count);
}

/// The result for the lowest `ranks`.
std::span<const Affine> composed(int ranks, std::size_t count, std::size_t first = 0) {
  static std::vector<Maps> results;
  while (std::ssize(results) < ranks) {
    const auto next = maps_of(static_cast<int>(results.size()), most_maps);
    Maps result{next.begin(), next.end()};
    for (std::size_t i = 0; !results.empty() && i < most_maps; ++i) result[i] = compose(results.back()[i], result[i]);
    results.push_back(std::move(result));
  }
  return std::span{results[ranks - 1]}.subspan(first, count);
}

bool same(ConstBuffer a, ConstBuffer b) {
  return a.size == b.size && (a.size == 0 || !std::memcmp(a.data, b.data, a.size));
}
void fill(Buffer place, ConstBuffer from) {
  if (from.size != 0) std::memcpy(place.data, from.data, from.size);
}

/// One draw of everything that a collective can vary in.
struct Case {
  const Group& group;
  int rank;
  int size;
  std::size_t count;
  int root;
  bool in_place;
  bool nonblocking;
  unsigned seed;

  void run(const std::function<void(const Team&)>& collective) const {
    if (!nonblocking) return collective(group);
    Schedule schedule{group};
    collective(schedule);
    std::move(schedule).start().wait();
  }

  /// Up to `count`, and often none. It is the same either way round if the case is in place.
  [[nodiscard]] std::size_t uneven(int from, int to = 0) const {
    const std::size_t mixed = (seed + from * (in_place ? 7919U : 104'729U) + to * 7919U) * 2'654'435'761U >> 8;
    return mixed % 4 == 0 ? 0 : count - mixed / 4 % (count / 4 + 1);
  }
};

/// Parts of one buffer, in reverse and with a gap that must stay as it is.
struct Spread {
  Spread(int size, const std::function<std::size_t(int)>& count_of) : parts(size) {
    std::size_t total = 0;
    for (int rank = 0; rank < size; ++rank) total += count_of(rank) + 1;
    memory.resize(total);
    for (int rank = 0; rank < size; ++rank)
      parts[rank] = std::span{memory}.subspan(total -= count_of(rank) + 1, count_of(rank));
  }

  [[nodiscard]] std::vector<ConstBuffer> to_read() const { return {parts.begin(), parts.end()}; }

  [[nodiscard]] bool holds(const std::function<ConstBuffer(int)>& expected) const {
    for (int rank = 0; rank < std::ssize(parts); ++rank) {
      const Affine gap = static_cast<Affine*>(parts[rank].data)[parts[rank].size / sizeof(Affine)];
      if (!same(parts[rank], expected(rank)) || gap.a != 0) return false;
    }
    return true;
  }

  Maps memory;
  std::vector<Buffer> parts;
};

/// Draws a count between each two of `limits`, which straddle the sizes at which the algorithms change.
void for_each_case(std::initializer_list<std::size_t> limits, const std::function<void(const Case&)>& body) {
  std::minstd_rand random(GTEST_FLAG_GET(random_seed) + 1);
  for_each_group([&](const Group& group) {
    // Ranks that sat out the smaller groups have drawn less.
    auto seed = static_cast<unsigned>(random());
    broadcast(group, one(seed), 0);
    std::minstd_rand draw{seed};
    for (const auto* limit = limits.begin(); limit != limits.end(); limit += 2) {
      const std::size_t count = limit[0] + draw() % (limit[1] - limit[0] + 1);
      const bool nonblocking = draw() % 2 == 0;
      for (const bool in_place : {false, true}) {
        const Case drawn{group,
                         group.rank(),
                         group.size(),
                         count,
                         static_cast<int>(draw() % group.size()),
                         in_place,
                         nonblocking != in_place,
                         static_cast<unsigned>(draw())};
        SCOPED_TRACE(testing::Message{} << "count " << count << ", root " << drawn.root << ", in place " << in_place
                                        << ", nonblocking " << drawn.nonblocking);
        body(drawn);
      }
    }
  });
}

std::span<Affine> part_of(Maps& all, const Case& c, int rank) {
  return std::span{all}.subspan(rank * c.count, c.count);
}

bool holds_all(Maps& all, const Case& c, std::size_t first = 0) {
  for (int rank = 0; rank < c.size; ++rank)
    if (!same(part_of(all, c, rank), maps_of(rank, c.count, first))) return false;
  return true;
}

TEST(Algorithms, Broadcast) {
  for_each_case({0, 300, 18'500, most_maps}, [](const Case& c) {
    Maps data(c.count);
    fill(data, maps_of(c.rank, c.count));
    c.run([&](const Team& team) { broadcast(team, data, c.root); });
    EXPECT_TRUE(same(data, maps_of(c.root, c.count)));
  });
}

TEST(Algorithms, GatherAndScatter) {
  for_each_case({0, 9, 257, 600}, [](const Case& c) {
    const bool is_root = c.rank == c.root;
    Maps all(is_root ? c.count * c.size : 0);
    Maps apart(c.count);
    const std::span mine = is_root && c.in_place ? part_of(all, c, c.rank) : std::span{apart};
    fill(mine, maps_of(c.rank, c.count));
    c.run([&](const Team& team) { gather(team, mine, all, c.root); });
    EXPECT_TRUE(!is_root || holds_all(all, c));
    fill(apart, maps_of(c.rank + 1, c.count));
    c.run([&](const Team& team) { scatter(team, all, mine, c.root); });
    EXPECT_TRUE(same(mine, maps_of(c.rank, c.count)));
  });
}

TEST(Algorithms, UnevenGatherAndScatter) {
  for_each_case({0, 40}, [](const Case& c) {
    const auto input_of = [&](int rank) { return ConstBuffer{maps_of(rank, c.uneven(rank))}; };
    const Spread all{c.size, [&](int rank) { return c.uneven(rank); }};
    Maps apart(c.uneven(c.rank));
    const Buffer mine = c.rank == c.root && c.in_place ? all.parts[c.rank] : Buffer{apart};
    fill(mine, input_of(c.rank));
    c.run([&](const Team& team) { gatherv(team, mine, all.parts, c.root); });
    EXPECT_TRUE(c.rank != c.root || all.holds(input_of));
    std::ranges::fill(apart, Affine{});
    c.run([&](const Team& team) { scatterv(team, all.to_read(), mine, c.root); });
    EXPECT_TRUE(same(mine, input_of(c.rank)));
  });
}

TEST(Algorithms, Allgather) {
  for_each_case({0, 40, 900, 1000}, [](const Case& c) {
    Maps all(c.count * c.size);
    if (c.in_place) fill(part_of(all, c, c.rank), maps_of(c.rank, c.count));
    c.run([&](const Team& team) {
      allgather(team, c.in_place ? part_of(all, c, c.rank) : maps_of(c.rank, c.count), all);
    });
    EXPECT_TRUE(holds_all(all, c));

    const auto input_of = [&](int rank) { return ConstBuffer{maps_of(rank, c.uneven(rank))}; };
    const Spread uneven{c.size, [&](int rank) { return c.uneven(rank); }};
    if (c.in_place) fill(uneven.parts[c.rank], input_of(c.rank));
    c.run([&](const Team& team) {
      allgatherv(team, c.in_place ? uneven.parts[c.rank] : input_of(c.rank), uneven.parts);
    });
    EXPECT_TRUE(uneven.holds(input_of));
  });
}

TEST(Algorithms, Alltoall) {
  for_each_case({0, 32, 33, 300}, [](const Case& c) {
    const auto outgoing = maps_of(c.rank, c.count * c.size);
    Maps incoming(outgoing.size());
    if (c.in_place) fill(incoming, outgoing);
    c.run([&](const Team& team) { c.in_place ? alltoall(team, incoming) : alltoall(team, outgoing, incoming); });
    EXPECT_TRUE(holds_all(incoming, c, c.rank * c.count));
  });
}

void transpose_unevenly(const Case& c) {
  const Spread outgoing{c.size, [&](int to) { return c.uneven(c.rank, to); }};
  const Spread incoming{c.size, [&](int from) { return c.uneven(from, c.rank); }};
  for (int to = 0; to < c.size; ++to) fill(outgoing.parts[to], maps_of(c.rank, c.uneven(c.rank, to), to));
  c.run([&](const Team& team) {
    c.in_place ? alltoallv(team, outgoing.parts) : alltoallv(team, outgoing.to_read(), incoming.parts);
  });
  EXPECT_TRUE((c.in_place ? outgoing : incoming).holds([&](int from) {
    return ConstBuffer{maps_of(from, c.uneven(from, c.rank), c.rank)};
  }));
}

TEST(Algorithms, UnevenAlltoall) { for_each_case({0, 40}, transpose_unevenly); }

// These two algorithms need more data than every case should move.
TEST(Algorithms, LargePartsGoRoundARingAndAreTransposedInBatches) {
  const Group group = duplicate(*world);
  const Case c{group, group.rank(), group.size(), 9000, 0, true, false, 1};
  Maps all(c.count * c.size);
  allgather(group, maps_of(c.rank, c.count), all);
  EXPECT_TRUE(holds_all(all, c));
  transpose_unevenly(c);
}

TEST(Algorithms, ReductionsCombineInRankOrder) {
  for_each_case({0, 70, 4096, 4200}, [](const Case& c) {
    Maps out(c.count);
    const auto input = [&] {
      fill(out, maps_of(c.in_place ? c.rank : c.size, c.count));
      return c.in_place ? out : maps_of(c.rank, c.count);
    };
    const auto untouched = maps_of(c.in_place ? c.rank : c.size, c.count);
    c.run([&](const Team& team) { allreduce(team, input(), out, compose); });
    EXPECT_TRUE(same(out, composed(c.size, c.count)));
    c.run([&](const Team& team) { reduce(team, input(), out, compose, c.root); });
    EXPECT_TRUE(same(out, c.rank == c.root ? composed(c.size, c.count) : untouched));
    if (c.count > 100) return;
    c.run([&](const Team& team) { inclusive_scan(team, input(), out, compose); });
    EXPECT_TRUE(same(out, composed(c.rank + 1, c.count)));
    c.run([&](const Team& team) { exclusive_scan(team, input(), out, compose); });
    EXPECT_TRUE(same(out, c.rank != 0 ? composed(c.rank, c.count) : untouched));
  });
}

TEST(Algorithms, ALongAllreduceGoesInSegments) {
  for (const bool crowded : {false, true}) {
    const auto group = split(*world, world->rank() < 3 ? std::optional{0} : std::nullopt);
    if (!group) continue;
    detail::survey(*group, {.host = 0, .crowded = crowded});
    // Every member gives the same terms, which repeat at a distance that no segment has.
    const auto pattern = maps_of(0, most_maps - 1);
    std::vector<std::uint32_t> sums((crowded ? 27 : 7) * 2 * pattern.size());
    for (std::size_t at = 0; at < sums.size(); at += 2 * pattern.size()) fill({&sums[at], 0}, pattern);
    const std::vector<std::uint32_t> terms = sums;
    allreduce(*group, sums, sums, Op::sum);
    std::vector<std::uint32_t> expected = terms;
    for (int rank = 1; rank < group->size(); ++rank)
      Reduction::of<std::uint32_t>(Op::sum).kernel(terms.data(), expected.data(), expected.data(), terms.size(),
                                                   nullptr);
    EXPECT_TRUE(same(sums, expected));
  }
}

TEST(Algorithms, AnOperandIsCombinedHoweverItIsCut) {
  using Pair = Located<long>;
  std::minstd_rand random{5};
  const auto draw = [&] { return Pair{static_cast<long>(random() % 9), static_cast<int>(random() % 99)}; };
  std::vector<Pair> own(2000);
  std::vector<Pair> theirs(own.size());
  std::ranges::generate(own, draw);
  std::ranges::generate(theirs, draw);
  const Reduction reduction = Reduction::of<Pair>(Op::min_location);
  std::vector<Pair> expected(own.size());
  reduction.kernel(own.data(), theirs.data(), expected.data(), own.size(), nullptr);

  const ConstBuffer all{theirs};
  std::vector<std::byte> piece(6000);
  const detail::Combiner combiner{reduction, own.data(), true};
  for (std::size_t offset = 0; offset < all.size;) {
    const std::size_t size = std::min(all.size - offset, random() % 3 == 0   ? 16 - offset % 16
                                                         : random() % 3 == 0 ? random() % 5000
                                                                             : random() % 40);
    std::byte* const place = piece.data() + random() % 2;
    std::memcpy(place, static_cast<const std::byte*>(all.data) + offset, size);
    combiner.unpack(own.data(), std::exchange(offset, offset + size), {place, size});
  }
  EXPECT_TRUE(own == expected);
}

TEST(Algorithms, ReduceScatter) {
  for_each_case({0, 9, 900, 2000}, [](const Case& c) {
    const bool even = c.seed % 2 == 0;
    std::vector<std::size_t> counts;
    for (int rank = 0; rank < c.size; ++rank) counts.push_back(even ? c.count : c.uneven(rank));
    const auto before = [&](int rank) { return std::reduce(counts.begin(), counts.begin() + rank); };
    const auto input = maps_of(c.rank, before(c.size));
    Maps memory(input.size());
    if (c.in_place) fill(memory, input);
    const std::span out = std::span{memory}.first(counts[c.rank]);
    c.run([&](const Team& team) {
      reduce_scatter(team, c.in_place ? memory : input, out, compose, std::span{counts}.first(even ? 0 : c.size));
    });
    EXPECT_TRUE(same(out, composed(c.size, out.size(), before(c.rank))));
  });
}

TEST(Algorithms, FloatingPointSumsAreBracketedByTheNumberOfRanksAlone) {
  constexpr std::size_t checked = 20;
  const auto terms_of = [](int rank) {
    std::minstd_rand random(rank + 1);
    std::vector<double> terms(checked);
    for (double& term : terms) term = std::ldexp(static_cast<int>(random()) - 1e9, static_cast<int>(random() % 60));
    return terms;
  };
  for_each_case({checked, 70, 4096, 4200}, [&](const Case& c) {
    // The first ranks pair off until a power of two is left, and then all do.
    std::vector<std::vector<double>> sums;
    for (int rank = 0; rank < c.size; ++rank) sums.push_back(terms_of(rank));
    for (std::size_t pairs = c.size - std::bit_floor<unsigned>(c.size); sums.size() > 1; pairs = sums.size() / 2) {
      for (std::size_t pair = 0; pair < pairs; ++pair) {
        for (std::size_t i = 0; i < checked; ++i) sums[pair][i] += sums[pair + 1][i];
        sums.erase(sums.begin() + static_cast<std::ptrdiff_t>(pair) + 1);
      }
    }
    std::vector<double> mine = terms_of(c.rank);
    mine.resize(c.count);
    std::vector<double> out(c.count);
    c.run([&](const Team& team) {
      c.in_place ? allreduce(team, mine, out, Op::sum) : reduce(team, mine, out, Op::sum, c.root);
    });
    EXPECT_TRUE((!c.in_place && c.rank != c.root) || same(std::span{out}.first(checked), sums[0]));
  });
}

}  // namespace
}  // namespace weft::test
