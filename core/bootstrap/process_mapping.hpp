#pragma once

#include <optional>
#include <string_view>

namespace weft::detail {

/// How many of a job's ranks share the host of `rank`, by PMI_process_mapping. Nothing if the text makes no sense.
///
/// The text is "(vector,BLOCKS)", and starts over until every rank has a host. A block is "(first host, hosts, ranks on
/// each)", a host's number for one rank, or "[BLOCKS]xTIMES".
[[nodiscard]] std::optional<int> count_local_ranks(std::string_view mapping, int rank, int size);

}  // namespace weft::detail
