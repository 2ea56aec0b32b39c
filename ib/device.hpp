#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ib/discovery.hpp"

namespace weft::ib {

/// One worker's own opening of a port, so that it shares no doorbell, lock or event queue with another.
struct Device {
  explicit Device(const Candidate& chosen);

  /// Null, with `errno` set, if the kernel refuses.
  [[nodiscard]] Owned<ibv_mr> try_register(std::span<const std::byte> memory, unsigned access) const noexcept;

  /// The GID that is likeliest to reach a peer: of the peer's family if that is known, then the one with the address
  /// that the control link uses, then IPv4, then a global one.
  [[nodiscard]] const ibv_gid_entry& gid_for(const ibv_gid* peer, const std::string& own_address) const;

  const std::string name;
  const std::uint8_t port;
  const bool infiniband;
  const Owned<ibv_context> context;
  const ibv_device_attr limits;
  const ibv_port_attr link;
  const std::vector<ibv_gid_entry> gids;
  const std::uint16_t partition_index;
  const Owned<ibv_pd> domain;
  /// The kernel copies pinned pages at a fork, so registering a user's memory changes nothing that the user sees.
  const bool fork_safe = verbs().is_fork_initialized() == IBV_FORK_UNNEEDED;
};

}  // namespace weft::ib
