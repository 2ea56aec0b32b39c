#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <random>

#include "core/match/arrival_queue.hpp"
#include "core/match/posted_queue.hpp"

namespace weft::detail {
namespace {

/// Draws labels and patterns. Each seed has its own number of tags, spacing of tags and depth to hover at.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_{seed}, tags_{1U << seed % 9}, shift_{seed * 7 % 56}, depth_{4U << seed % 7} {}

  std::size_t below(std::size_t end) { return random_() % end; }
  bool grows(std::size_t size) { return below(2 * depth_) >= size; }

  // The queues never follow a source, so any address will do.
  Pattern label() { return {.source = reinterpret_cast<Link*>(64 * (1 + below(4))), .tag = below(tags_) << shift_}; }
  Pattern pattern() {
    return {.source = below(3) == 0 ? nullptr : label().source, .tag = below(8) == 0 ? any_tag.value : label().tag};
  }

 private:
  std::mt19937 random_;
  std::size_t tags_;
  unsigned shift_;
  std::size_t depth_;
};

bool matches(const Pattern& receive, const Pattern& message) {
  if (receive.source && receive.source != message.source) return false;
  return receive.tag == any_tag.value || receive.tag == message.tag;
}

TEST(PostedQueue, AgreesWithAPlainList) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Dice dice{seed};
    std::list<Posted> reference;
    PostedQueue queue;
    for (int step = 0; step < 1500; ++step) {
      if (dice.grows(reference.size())) {
        reference.emplace_back().pattern = dice.pattern();
        queue.add(reference.back());
        continue;
      }
      const Pattern message = dice.label();
      auto chosen = std::ranges::find_if(reference, [&](const Posted& one) { return matches(one.pattern, message); });
      ASSERT_TRUE(!queue.oldest_is_fresh() || &queue.oldest_fresh() == &reference.front()) << "seed " << seed;
      ASSERT_EQ(queue.find(message), chosen == reference.end() ? nullptr : &*chosen) << "seed " << seed;
      const bool cancels = chosen == reference.end();
      if (cancels) chosen = std::next(reference.begin(), static_cast<long>(dice.below(reference.size())));
      queue.remove(*chosen);
      reference.erase(chosen);
    }
    for (Posted& receive : reference) queue.remove(receive);
    EXPECT_EQ(queue.find(dice.label()), nullptr);
  }
}

TEST(ArrivalQueue, AgreesWithAPlainList) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Dice dice{seed};
    std::list<Arrived> reference;
    ArrivalQueue queue;
    for (int step = 0; step < 1500; ++step) {
      if (dice.grows(reference.size())) {
        reference.emplace_back().label = dice.label();
        queue.add(reference.back());
        continue;
      }
      const Pattern receive = dice.pattern();
      auto chosen = std::ranges::find_if(reference, [&](const Arrived& one) { return matches(receive, one.label); });
      ASSERT_EQ(queue.find(receive), chosen == reference.end() ? nullptr : &*chosen) << "seed " << seed;
      const bool probes = dice.below(4) == 0;
      if (probes) continue;
      if (chosen == reference.end())
        chosen = std::next(reference.begin(), static_cast<long>(dice.below(reference.size())));
      queue.remove(*chosen);
      reference.erase(chosen);
    }
    for (Arrived& message : reference) queue.remove(message);
    EXPECT_TRUE(queue.empty());
  }
}

}  // namespace
}  // namespace weft::detail
