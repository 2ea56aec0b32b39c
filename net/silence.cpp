#include "net/silence.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace weft::detail::net {

Hearing hearing_of(const Fd& socket, std::chrono::seconds limit) noexcept {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (limit.count() == 0 || ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
    return Hearing::settled;
  if (info.tcpi_unacked == 0 && info.tcpi_notsent_bytes == 0) return Hearing::settled;
  // Into a closed window the kernel sends up to two minutes apart, so silence alone proves nothing. Any answer resets
  // the count of probes, but not that of retransmissions.
  const bool ignored = info.tcpi_probes >= 3 || (info.tcpi_retransmits >= 2 && info.tcpi_snd_wnd != 0);
  return ignored && std::chrono::milliseconds{info.tcpi_last_ack_recv} >= limit ? Hearing::silent : Hearing::awaited;
}

}  // namespace weft::detail::net
