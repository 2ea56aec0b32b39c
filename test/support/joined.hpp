#pragma once

#include <weft/weft.hpp>

#include "test/support/ranks.hpp"

namespace weft::test {

/// A rank that has joined its job. Its peer is rank 1 for rank 0, and rank 0 for all others.
struct Joined {
  explicit Joined(Rank& self) : rank{self} {}

  Rank& rank;
  Context context;
  Worker worker{context};
  const bool first = rank.index == 0;
  const int other = first ? 1 : 0;
  const Endpoint peer = worker.peer(other);
};

}  // namespace weft::test
