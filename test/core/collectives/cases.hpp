#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>
#include <weft/weft.hpp>

// Every rank of a job runs each test. All draw the same cases, and each can work out any other's input.

namespace weft::test {

inline const Worker* world;

/// The map x -> ax + b. Composing them is associative and does not commute.
struct Affine {
  std::uint32_t a;
  std::uint32_t b;
};
inline constexpr auto compose = [](Affine f, Affine g) { return Affine{f.a * g.a, f.a * g.b + f.b}; };

using Maps = std::vector<Affine>;

/// Runs `body` on a group of each size that the job allows, with the ranks in reverse. Each group is told another story
/// of where its members run, so that every algorithm has its turn.
void for_each_group(const std::function<void(const Group&)>& body);

}  // namespace weft::test
