#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "core/worker/letter.hpp"

namespace weft::detail {

/// Keys from here to the largest `int` are guests'. No job has so many ranks.
inline constexpr PeerKey first_guest_key = PeerKey{1} << 30;

[[nodiscard]] constexpr bool is_guest(PeerKey key) noexcept {
  return key >= first_guest_key && key <= std::numeric_limits<int>::max();
}

/// A peer that is no member of the job, and comes and goes at run time. Two connections between the same processes are
/// two guests.
struct Guest {
  PeerKey key = 0;
  std::string name;       ///< For messages.
  int remote_worker = 0;  ///< The worker at the far end of the connection.

  // The user's doing. Neither publishes anything.
  std::atomic<bool> closing{false};
  std::atomic<bool> dropped{false};

  /// The release in Peers::lose publishes `error` and `reason` to Connection::ending.
  std::atomic<bool> ended{false};
  Errc error{};
  std::string reason;
  std::function<void()> on_end;  ///< Only the service thread uses it.
};

/// The guests of a process. A key is not used again until all have been. Any thread may call.
class GuestBook {
 public:
  /// Gives the guest its key.
  void add(const std::shared_ptr<Guest>& guest) {
    const std::lock_guard lock{mutex_};
    do {
      last_ = is_guest(last_ + 1) ? last_ + 1 : first_guest_key;
    } while (!guests_.try_emplace(last_, guest).second);
    guest->key = last_;
  }

  [[nodiscard]] std::shared_ptr<Guest> find(PeerKey key) {
    const std::lock_guard lock{mutex_};
    const auto found = guests_.find(key);
    return found == guests_.end() ? nullptr : found->second;
  }

  void erase(PeerKey key) noexcept {
    const std::lock_guard lock{mutex_};
    guests_.erase(key);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<PeerKey, std::shared_ptr<Guest>> guests_;
  PeerKey last_ = 0;
};

}  // namespace weft::detail
