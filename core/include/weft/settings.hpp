#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>
#include <weft/export.hpp>

// The one table of settings: X(type, field, default, meaning). A field's variable is WEFT_ and its name in capitals.
#define WEFT_SETTINGS(X)                                                                                              \
  X(std::string, transports, "", "The transports that may carry messages between processes, with commas; empty: all") \
  X(std::string, socket_dir, "", "A folder for control sockets, to share memory across network namespaces")           \
  X(std::string, interfaces, "", "The interfaces or subnets to be reached at, with commas; ^ excludes; empty: all")   \
  X(std::string, launcher, "auto", "How to join the job: auto, pmi, pmix, or none to run alone under any launcher")   \
  X(std::string, pmix_library, "", "The libpmix to load under PMIx; empty: the system's, or else the launcher's")     \
  X(std::size_t, credit_pool_bytes, 32 << 20, "Memory lent to senders for messages that no receive has matched yet")  \
  X(std::size_t, spin_us, 50, "How long a waiting thread with a core to itself polls before it sleeps")               \
  X(bool, cross_memory_attach, true, "Copy large messages straight between processes, where the kernel allows it")    \
  X(bool, io_uring, true, "Serve TCP connections through io_uring, where the kernel allows it")                       \
  X(bool, membarrier, true, "Use membarrier to spare lone threads and busy rings their fences")                       \
  X(std::size_t, late_peer_warning_s, 30, "Warn when a live peer has not answered a handshake for so long; 0: never") \
  X(std::size_t, link_timeout_s, 30, "Fail a peer whose host has not answered on the network for so long; 0: never")  \
  X(std::string, ib_device, "", "The RDMA ports to choose from, as DEVICE[:PORT[:GID]] with commas; empty: all")      \
  X(std::size_t, ib_timeout_ms, 8000, "How long verbs retries an unacknowledged packet before the peer fails")        \
  X(std::size_t, ib_service_level, 0, "The InfiniBand service level of verbs traffic")                                \
  X(std::size_t, ib_traffic_class, 0, "The traffic class of routed verbs traffic: on RoCE, four times the DSCP")      \
  X(std::string, trace_dir, "", "A folder in which to write a timeline of each job, for Perfetto; empty: none")       \
  X(std::size_t, delay_seed, 0, "Seeds random delays at each handshake step, in a build that has them; 0: none")

namespace weft {

/// One setting, for display.
struct SettingInfo {
  std::string variable;
  std::string value;
  std::string default_value;
  std::string meaning;
};

struct WEFT_API Settings {
#define WEFT_FIELD(type, field, initial, meaning) type field = initial;
  WEFT_SETTINGS(WEFT_FIELD)
#undef WEFT_FIELD

  /// The defaults, overridden by the `WEFT_*` variables. An unknown name or a bad value throws `std::system_error`,
  /// whose text has the nearest valid one.
  [[nodiscard]] static Settings from_environment();

  /// Throws as `from_environment` does if a field has a value that its variable could not.
  void check() const;

  [[nodiscard]] std::vector<SettingInfo> describe() const;

  friend bool operator==(const Settings&, const Settings&) = default;
};

}  // namespace weft
