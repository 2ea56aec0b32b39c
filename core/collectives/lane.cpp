#include "core/collectives/lane.hpp"

#include <fmt/core.h>

#include <array>
#include <weft/error.hpp>

namespace weft::detail {

void Lane::check_root(int root) const {
  if (root < 0 || root >= size()) reject(fmt::format("the root is {}, in a group of {}", root, size()));
}

void Lane::reject(const std::string& reason) const {
  static constexpr std::array names{"barrier", "broadcast", "allgather", "reduce", "allreduce"};
  throw std::system_error{Errc::invalid_argument,
                          fmt::format("{}: {}", names[static_cast<std::size_t>(collective_)], reason)};
}

void Lane::reject_size(const Envelope& got, std::size_t expected_bytes) const {
  reject(fmt::format("the members disagree on the size: rank {} sent {} bytes where rank {} expects {}", got.source,
                     got.size, rank(), expected_bytes));
}

}  // namespace weft::detail
