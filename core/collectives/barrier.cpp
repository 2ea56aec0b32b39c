#include <weft/collectives.hpp>

#include "core/collectives/lane.hpp"

namespace weft {

// Dissemination: after the step at distance d, a rank has heard, at first or second hand, from the 2d - 1 before it.
void barrier(const Group& group) {
  const detail::Lane lane{group, detail::Collective::barrier};
  const int rank = lane.rank();
  const int size = lane.size();
  for (int distance = 1; distance < size; distance *= 2) {
    const int after = rank + distance < size ? rank + distance : rank + distance - size;
    const int before = rank >= distance ? rank - distance : rank - distance + size;
    lane.exchange(after, {}, before, {});
  }
}

}  // namespace weft
