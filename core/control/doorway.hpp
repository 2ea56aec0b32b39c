#pragma once

#include <functional>

#include "core/base/reactor.hpp"
#include "core/os/fd.hpp"

namespace weft::detail {

/// Accepts the connections of a listening socket. When descriptors have run out it hangs up on callers, so that they
/// get an error and do not wait.
class Doorway {
 public:
  Doorway(Reactor& reactor, Fd listener, std::function<void(Fd socket)> accept);
  ~Doorway() { reactor_.forget(listener_.get()); }

  /// Leaves callers in the kernel's queue for a while.
  void pause(Duration time);

 private:
  void resume();
  void accept_one();
  void turn_away();

  Reactor& reactor_;
  Reactor::Timer timer_;
  Fd listener_;
  Fd spare_;  // Given up to make room for a caller who is turned away.
  std::function<void(Fd socket)> accept_;
  bool warned_ = false;
};

}  // namespace weft::detail
