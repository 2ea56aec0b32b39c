#pragma once

#include <cstdint>
#include <string_view>
#include <weft/buffer.hpp>
#include <weft/envelope.hpp>
#include <weft/export.hpp>
#include <weft/request.hpp>

namespace weft {

namespace detail {
struct Route;
}

struct SendOptions {
  bool synchronous = false;  ///< Complete only once a receive has matched the message.
};

/// Where messages go: one worker of one process, within one group. It is a cheap handle, valid as long as its group
/// or its Connection.
/// The connection is made on first use, and messages to one endpoint match in the order of their sends.
class WEFT_API Endpoint {
 public:
  Request send(ConstBuffer data, Tag tag, SendOptions options = {}) const {
    return Request{options.synchronous ? post_synchronous(route_, data.data, data.size, tag)
                                       : post(route_, data.data, data.size, tag)};
  }

  /// False only for an empty one, from `Group::known_peer`. It cannot be sent to, and as a Source it is anybody.
  explicit operator bool() const noexcept { return route_ != nullptr; }

  [[nodiscard]] int rank() const noexcept;
  [[nodiscard]] int worker() const noexcept;

  /// The name of the transport that carries this endpoint's messages, or nothing until it is connected.
  [[nodiscard]] std::string_view transport() const;

 private:
  friend class Connection;
  friend class Group;
  friend class Source;
  friend class Worker;
  explicit Endpoint(detail::Route* route) noexcept : route_{route} {}

  static Request::Handle post(detail::Route* route, const void* data, std::size_t size, Tag tag);
  static Request::Handle post_synchronous(detail::Route* route, const void* data, std::size_t size, Tag tag);

  detail::Route* route_;
};

}  // namespace weft
