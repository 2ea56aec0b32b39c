#include "ib/queue_pair.hpp"

#include <algorithm>
#include <bit>

#include "core/base/wire.hpp"
#include "core/os/random.hpp"

namespace weft::ib {
namespace {

/// Soft-RoCE takes 7 to mean for ever.
constexpr std::uint8_t transport_retries = 6;
/// For ever, every 0.64 ms, so that a receiver stopped in a debugger is not taken for dead.
constexpr std::uint8_t not_ready_retries = 7;
constexpr std::uint8_t not_ready_timer = 12;

constexpr int wanted_reads = 16;
constexpr std::uint32_t sequence_number_bits = 0xffffff;

}  // namespace

std::uint8_t ack_timeout_exponent(std::size_t timeout_ms) noexcept {
  const std::uint64_t units = timeout_ms * 1'000'000 / 4096 / (transport_retries + 1);
  // 0 would mean no timeout, and adapters round anything below 8 up.
  return static_cast<std::uint8_t>(std::clamp(static_cast<int>(std::bit_width(units)) - 1, 8, 31));
}

QueuePair::QueuePair(const Device& device, ibv_cq& completions, ibv_srq& receives)
    : depth{std::min(most_depth, static_cast<std::uint32_t>(device.limits.max_qp_wr))}, device_{device} {
  // No query gives the inline limit. A provider refuses to make a queue that asks for too much.
  for (std::uint32_t wanted = most_inline_bytes; !pair_; wanted = wanted > 32 ? wanted / 2 : 0) {
    ibv_qp_init_attr shape{};
    shape.send_cq = shape.recv_cq = &completions;
    shape.srq = &receives;
    shape.cap.max_send_wr = depth;
    shape.cap.max_send_sge = 1;
    shape.cap.max_inline_data = wanted;
    shape.qp_type = IBV_QPT_RC;
    pair_.reset(verbs().create_qp(device.domain.get(), &shape));
    if (!pair_ && wanted == 0) fail_verb(errno, "making a queue pair");
    inline_bytes = std::min(shape.cap.max_inline_data, most_inline_bytes);
  }
  ibv_qp_attr start{};
  start.qp_state = IBV_QPS_INIT;
  start.pkey_index = device.partition_index;
  start.port_num = device.port;
  start.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  check_verb(verbs().modify_qp(get(), &start, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
             "initialising a queue pair");
}

void QueuePair::introduce(const Address* peer, const std::string& own_address) {
  const auto peer_gid = peer ? std::bit_cast<ibv_gid>(peer->gid) : ibv_gid{};
  const ibv_gid_entry& entry = device_.gid_for(peer ? &peer_gid : nullptr, own_address);
  gid_index_ = static_cast<std::uint8_t>(entry.gid_index);
  // A random start keeps out the late packets of an earlier pair that had this number.
  own_ = {.gid = std::bit_cast<decltype(own_.gid)>(entry.gid),
          .version = detail::wire_version,
          .pair_number = pair_->qp_num,
          .first_sequence_number = static_cast<std::uint32_t>(detail::random_id()) & sequence_number_bits,
          .longest_message_bytes = device_.link.max_msg_sz,
          .lid = device_.link.lid,
          .reads_served = static_cast<std::uint16_t>(std::min(device_.limits.max_qp_rd_atom, wanted_reads)),
          .mtu = static_cast<std::uint16_t>(device_.link.active_mtu),
          .infiniband = device_.infiniband,
          .needs_global_route = !device_.infiniband || (device_.link.flags & IBV_QPF_GRH_REQUIRED) != 0};
}

ibv_ah_attr QueuePair::path_to(const Address& peer, const Settings& settings) const {
  if (peer.infiniband != own_.infiniband) throw std::runtime_error{"one end is InfiniBand, and the other RoCE"};
  constexpr std::size_t subnet_prefix_bytes = 8;
  ibv_ah_attr path{};
  path.port_num = device_.port;
  path.dlid = peer.lid;
  path.sl = static_cast<std::uint8_t>(settings.ib_service_level);
  path.is_global = own_.needs_global_route || peer.needs_global_route ||
                   !std::equal(own_.gid.begin(), own_.gid.begin() + subnet_prefix_bytes, peer.gid.begin());
  if (path.is_global) {
    path.grh.dgid = std::bit_cast<ibv_gid>(peer.gid);
    path.grh.sgid_index = gid_index_;
    path.grh.hop_limit = 64;
    path.grh.traffic_class = static_cast<std::uint8_t>(settings.ib_traffic_class);
  }
  return path;
}

void QueuePair::connect(const Address& peer, const Settings& settings) {
  most_reads = static_cast<std::uint32_t>(
      std::min({device_.limits.max_qp_init_rd_atom, wanted_reads, static_cast<int>(peer.reads_served)}));
  longest_transfer_bytes = std::min(own_.longest_message_bytes, peer.longest_message_bytes);

  ibv_qp_attr receiving{};
  receiving.qp_state = IBV_QPS_RTR;
  receiving.ah_attr = path_to(peer, settings);
  receiving.path_mtu = static_cast<ibv_mtu>(std::min(own_.mtu, peer.mtu));
  receiving.dest_qp_num = peer.pair_number;
  receiving.rq_psn = peer.first_sequence_number & sequence_number_bits;
  receiving.max_dest_rd_atomic = static_cast<std::uint8_t>(own_.reads_served);
  receiving.min_rnr_timer = not_ready_timer;
  check_verb(verbs().modify_qp(get(), &receiving,
                               IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
             "making a queue pair ready to receive");

  ibv_qp_attr sending{};
  sending.qp_state = IBV_QPS_RTS;
  sending.sq_psn = own_.first_sequence_number;
  sending.max_rd_atomic = static_cast<std::uint8_t>(most_reads);
  sending.retry_cnt = transport_retries;
  sending.rnr_retry = not_ready_retries;
  sending.timeout = ack_timeout_exponent(settings.ib_timeout_ms);
  check_verb(verbs().modify_qp(get(), &sending,
                               IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                                   IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT),
             "making a queue pair ready to send");
}

void QueuePair::halt() noexcept {
  ibv_qp_attr halted{};
  halted.qp_state = IBV_QPS_ERR;
  verbs().modify_qp(get(), &halted, IBV_QP_STATE);
}

}  // namespace weft::ib
