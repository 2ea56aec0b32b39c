#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <system_error>
#include <weft/layout.hpp>

#include "test/core/layout/type_map.hpp"

namespace weft::test {
namespace {

using Unit = Layout::Unit;

struct Twin {
  Layout layout;
  TypeMap map;
};

Twin random_layout(Dice& roll, int depth);

Twin random_record(Dice& roll, int depth) {
  TypeMap map;
  std::vector<Layout::Field> fields;
  const bool is_long = roll(0, 5) == 0;
  for (long left = is_long ? roll(15, 24) : roll(0, 4); left > 0; --left) {
    const Twin part = random_layout(roll, is_long ? 0 : depth - 1);
    const long count = roll(0, 2);
    const long offset = map.true_bounds().upper - part.map.true_bounds().lower + (roll(0, 1) * roll(0, 9));
    fields.push_back({offset, part.layout, static_cast<std::size_t>(count)});
    map.add(part.map, offset, count);
  }
  return {Layout::record(fields), map};
}

Twin random_list(Dice& roll, const Twin& old, long most) {
  TypeMap map;
  std::vector<Layout::Block> blocks;
  const long same_length = roll(0, 2);
  const long gap_odds = roll(1, 8);
  for (long left = roll(0, most), next = roll(-3, 3); left > 0; --left) {
    const long length = same_length != 0 ? same_length : roll(0, 3);
    blocks.push_back({next, static_cast<std::size_t>(length)});
    map.add(old.map, next * old.map.extent(), length);
    next += length + (roll(1, gap_odds) == 1 ? roll(1, 3) : 0);
  }
  return {old.layout.indexed(blocks), map};
}

Twin random_layout(Dice& roll, int depth) {
  if (depth == 0) {
    const long alignment = 1L << roll(0, 3);
    const long size = alignment * (roll(0, 2) == 0 ? roll(1, 10) : 1);
    return {Layout::bytes(size, alignment), {.items = {{0, size, alignment}}}};
  }
  const long kind = roll(0, 5);
  if (kind == 0) return random_record(roll, depth);
  Twin old = random_layout(roll, depth - 1);
  const long most = old.map.items.size() > 20 ? 2
                    : roll(0, 3) == 0         ? 70 / std::max<long>(std::ssize(old.map.items), 1)
                                              : 5;
  if (kind == 1) return random_list(roll, old, most);
  if (kind == 2) {
    const long lower = roll(-8, 8);
    old.map.markers = {
        {lower, lower + (roll(0, 5) == 0 ? roll(-40, 40) : old.map.true_bounds().extent() + roll(0, 9))}};
    return {old.layout.resized(old.map.markers[0]), old.map};
  }
  const std::size_t count = roll(roll(0, 9) == 0 ? 0 : 1, most);
  if (kind == 3) return {old.layout.repeated(count), old.map.times(static_cast<long>(count))};
  const long length = roll(1, 3);
  const long stride =
      ((length + roll(0, 2)) * old.map.extent() * (roll(0, 3) == 0 ? -1 : 1)) + (kind == 4 ? 0 : roll(0, 3));
  TypeMap map;
  for (long block = 0; std::cmp_less(block, count); ++block) map.add(old.map, block * stride, length);
  return {old.layout.strided({count, static_cast<std::size_t>(length), stride}, Unit::bytes), map};
}

/// Calls `use` for pieces that cover `size` bytes, last first.
void in_pieces(Dice& roll, long size, auto use) {
  const long longest = roll(0, 1) == 0 ? size : roll(1, 100);
  for (long end = size; end > 0;) {
    const long length = std::min(end, roll(1, longest));
    end -= length;
    use(static_cast<std::size_t>(end), static_cast<std::size_t>(length));
  }
}

TEST(Layout, RandomOnesAgreeWithATypeMap) {
  int unpacked = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    Dice roll{std::mt19937{seed}};
    const Twin twin = random_layout(roll, static_cast<int>(roll(1, 4)));
    const Layout& layout = twin.layout;
    ASSERT_EQ(layout.bounds(), twin.map.bounds());
    const long count = roll(0, twin.map.items.size() < 5 && roll(0, 3) == 0 ? 150 : 4);
    const TypeMap all = twin.map.times(count);
    ASSERT_EQ(layout.true_bounds(count), all.true_bounds());

    Canvas source{all, seed};
    const Canvas::Bytes expected = source.packed();
    ASSERT_EQ(layout.size() * count, expected.size());
    const auto jumps = [](long left, long right) { return right != left + 1; };
    ASSERT_EQ(layout.is_contiguous(count), std::ranges::adjacent_find(source.offsets, jumps) == source.offsets.end());
    Canvas::Bytes packed(expected.size());
    in_pieces(roll, std::ssize(packed), [&](std::size_t at, std::size_t size) {
      const Buffer piece{&packed[at], size};
      if (seed % 2 == 0 || !layout.at(source.base()).arrangement->pack_past_caches(source.base(), at, piece))
        layout.pack(source.base(), piece, at);
    });
    ASSERT_EQ(packed, expected);

    if (all.overlaps() || packed.empty()) continue;
    Canvas target{all, ~seed};
    const Canvas::Bytes filled = target.with(packed);
    in_pieces(roll, std::ssize(packed),
              [&](std::size_t at, std::size_t size) { layout.unpack(target.base(), {&packed[at], size}, at); });
    ASSERT_EQ(target.memory, filled);
    ++unpacked;
  }
  EXPECT_GT(unpacked, 500);
}

// A plan that listed these runs, or walked up to the offset, would never end.
TEST(Layout, HugeOnesAreSmallAndSeekAtOnce) {
  const std::array<char, 5> memory{'a', '-', 'b', '-', 'c'};
  const Layout three = Layout::of<char>().strided({.count = 3, .stride = 2});
  const Layout huge = three.strided({.count = 1UL << 33, .stride = 0}).strided({.count = 1UL << 25, .stride = 0});
  ASSERT_EQ(huge.size(), 3UL << 58);
  std::string piece(7, ' ');
  huge.pack(memory.data(), piece, (3UL << 57) - 2);
  EXPECT_EQ(piece, "bcabcab");

  Layout doubled = three;
  for (int level = 0; level < 60; ++level) doubled = Layout::record({{0, doubled}, {0, doubled}});
  doubled.pack(memory.data(), piece, doubled.size() - 7);
  EXPECT_EQ(piece, "cabcabc");
}

TEST(Layout, NamesMembersAndBoxes) {
  struct Particle {
    double mass;
    int unsent;
    std::array<short, 2> cell;
  };
  const Layout some = Layout::of(&Particle::cell, &Particle::mass);
  const std::vector<Particle> sent{{1.5, 7, {1, 2}}, {2.5, 8, {3, 4}}};
  std::vector<Particle> got(2);
  std::array<std::byte, 24> packed{};
  some.pack(sent.data(), packed);
  some.unpack(got.data(), packed);
  EXPECT_EQ(std::tuple(got[1].mass, got[1].unsent, got[1].cell), std::tuple(2.5, 0, sent[1].cell));
  EXPECT_EQ(some.in(sent, 2).size, packed.size());
  EXPECT_FALSE(some.in(sent, 2).writable);
  EXPECT_TRUE(some.in(got, 2).writable);

  std::array<int, 20> grid{};
  std::iota(grid.begin(), grid.end(), 0);
  const Layout box =
      Layout::of<int>().subarray({{.size = 4, .start = 1, .count = 2}, {.size = 5, .start = 3, .count = 2}});
  std::array<int, 4> corner{};
  box.pack(grid.data(), corner);
  EXPECT_EQ(corner, (std::array{8, 9, 13, 14}));
  EXPECT_EQ(box.bounds(), (Bounds{0, sizeof grid}));
}

TEST(Layout, RefusesWhatDoesNotFit) {
  const Layout word = Layout::of<int>();
  std::array<int, 4> memory{};
  EXPECT_THROW((void)word.repeated(1UL << 61), std::system_error);
  EXPECT_THROW((void)word.strided({.count = 3, .stride = 1L << 60}), std::system_error);
  EXPECT_THROW((void)word.indexed({{PTRDIFF_MIN}, {0}}, Unit::bytes), std::system_error);
  EXPECT_THROW((void)word.subarray({{.size = 4, .start = 3, .count = 2}}), std::system_error);
  EXPECT_THROW((void)word.resized({0, 1L << 62}).at(memory.data(), 3), std::system_error);
  EXPECT_THROW((void)word.in(memory, 5), std::system_error);
  EXPECT_THROW((void)word.indexed({{-1}}).in(memory), std::system_error);
  EXPECT_THROW((void)Layout::bytes(1, 0), std::system_error);
}

}  // namespace
}  // namespace weft::test
