#include "api/assembly.hpp"

#include "ib/transport.hpp"
#include "net/control/ip_network.hpp"
#include "net/transport.hpp"
#include "shm/arena.hpp"
#include "shm/transport.hpp"

namespace weft::detail {

Environment system_environment(const Settings& settings) {
  Environment environment;
  environment.clock = std::make_shared<SteadyClock>();
  environment.membarrier =
      settings.membarrier ? Membarrier::enable() : Membarrier{.reason = "turned off by WEFT_MEMBARRIER"};
  environment.network = net::make_ip_network(settings);
  environment.transports.push_back(shm::make_transport(settings, environment.membarrier));
  environment.transports.push_back(
      ib::make_transport(settings, []() -> Allocations& { return shm::Arena::instance(); }));
  environment.transports.push_back(net::make_transport(settings));
  return environment;
}

}  // namespace weft::detail
