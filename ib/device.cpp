#include "ib/device.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <tuple>

namespace weft::ib {
namespace {

/// Two limited members of a partition cannot talk to each other, and entry 0 is often a limited one.
std::uint16_t first_full_partition(ibv_context& context, std::uint8_t port, std::uint16_t entries) noexcept {
  constexpr std::uint16_t full_member = 0x8000;
  for (std::uint16_t index = 0; index < entries; ++index) {
    __be16 key = 0;
    if (verbs().query_pkey(&context, port, index, &key) == 0 && ntohs(key) > full_member) return index;
  }
  return 0;
}

}  // namespace

Device::Device(const Candidate& chosen)
    : name{chosen.name()},
      port{chosen.port},
      infiniband{chosen.infiniband},
      context{open_context(chosen.device)},
      limits{query_device(*context)},
      link{query_port(*context, port)},
      gids{usable_gids(*context, port, chosen.gid_index)},
      partition_index{first_full_partition(*context, port, link.pkey_tbl_len)},
      domain{own(verbs().alloc_pd(context.get()), "making a protection domain")} {
  if (link.state != IBV_PORT_ACTIVE || gids.empty()) throw std::runtime_error{"the port has gone down"};
}

Owned<ibv_mr> Device::try_register(std::span<const std::byte> memory, unsigned access) const noexcept {
  // Where nothing is read before its completion, the bus may reorder. A peer's puts have none on this side. A kernel
  // that does not know the flag ignores it.
  if ((access & IBV_ACCESS_REMOTE_WRITE) == 0) access |= IBV_ACCESS_RELAXED_ORDERING;
  return Owned<ibv_mr>{verbs().reg_mr_iova2(domain.get(), const_cast<std::byte*>(memory.data()), memory.size(),
                                            reinterpret_cast<std::uintptr_t>(memory.data()), access)};
}

const ibv_gid_entry& Device::gid_for(const ibv_gid* peer, const std::string& own_address) const {
  if (infiniband) return gids.front();
  in6_addr control{};
  ::inet_pton(AF_INET6, (own_address.find(':') == std::string::npos ? "::ffff:" + own_address : own_address).c_str(),
              &control);
  const auto family = [](const ibv_gid& gid) {
    const auto address = std::bit_cast<in6_addr>(gid);
    return IN6_IS_ADDR_V4MAPPED(&address) ? 2 : IN6_IS_ADDR_LINKLOCAL(&address) ? 0 : 1;
  };
  return *std::ranges::max_element(gids, {}, [&](const ibv_gid_entry& entry) {
    return std::tuple{peer && family(*peer) == family(entry.gid), std::ranges::equal(entry.gid.raw, control.s6_addr),
                      family(entry.gid)};
  });
}

}  // namespace weft::ib
