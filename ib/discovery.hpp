#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ib/library.hpp"

namespace weft::ib {

/// One entry of WEFT_IB_DEVICE.
struct Wish {
  std::string device;
  std::optional<unsigned> port{};
  std::optional<unsigned> gid_index{};
};

/// A port that is active, and can do all that the transport needs.
struct Candidate {
  std::string device;
  std::uint8_t port = 1;
  std::optional<unsigned> gid_index{};
  bool infiniband = false;  ///< Otherwise RoCE.
  double rate_gbps = 0;
  int distance = 0;  ///< From this process's processors.

  [[nodiscard]] std::string name() const { return device + ':' + std::to_string(port); }
};

/// The names of the devices that programs can use. It asks the kernel, and loads no library.
std::vector<std::string> device_names();

/// Reads WEFT_IB_DEVICE. Throws `Errc::bad_setting` if it is malformed or names a device that is not `present`.
std::vector<Wish> parse_wishes(const std::string& setting, const std::vector<std::string>& present);

/// The usable ports that are wished for, or all. Throws, with what is wrong with each, if there is none.
std::vector<Candidate> find_candidates(std::span<const Wish> wishes);

/// InfiniBand before RoCE, then the fastest, then the nearest. Among equals it is the first, which is the same fabric
/// on every host of a cluster; with `deal` they go to the ranks in turn.
const Candidate& choose(std::span<const Candidate> candidates, bool deal, int rank);

Owned<ibv_context> open_context(const std::string& device);
ibv_device_attr query_device(ibv_context& context);
ibv_port_attr query_port(ibv_context& context, std::uint8_t port);

/// The GIDs of a port that a queue pair may use: the one of `index`, or InfiniBand's, or those of RoCE v2.
std::vector<ibv_gid_entry> usable_gids(ibv_context& context, std::uint8_t port, std::optional<unsigned> index);

}  // namespace weft::ib
