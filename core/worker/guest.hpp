#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/worker/letter.hpp"

namespace weft::detail {

/// Keys from here to the largest `int` are guests'. No job has so many ranks.
inline constexpr PeerKey first_guest_key = PeerKey{1} << 30;

[[nodiscard]] constexpr bool is_guest(PeerKey key) noexcept {
  return key >= first_guest_key && key <= std::numeric_limits<int>::max();
}

/// The members of a bridge that spans jobs. Those of other jobs can become guests, each under the key at its place.
/// It is constant once it is in the GuestBook.
struct Company {
  struct Member {
    std::uint64_t job;
    int rank;
    std::uint64_t id;
    std::string address{};  ///< Empty if they are all on one host.
  };

  std::uint64_t id = 0;  ///< The same in every member.
  std::uint32_t own_place = 0;
  PeerKey first_key = 0;
  std::vector<Member> members;

  [[nodiscard]] PeerKey end_key() const noexcept { return first_key + static_cast<PeerKey>(members.size()); }
  [[nodiscard]] const Member& member(PeerKey key) const noexcept { return members[key - first_key]; }
};

/// A peer that is no member of the job, and comes and goes at run time. Two connections between the same processes are
/// two guests.
struct Guest {
  PeerKey key = 0;
  std::string name;                        ///< For messages.
  int remote_worker = 0;                   ///< The worker at the far end of the connection.
  std::shared_ptr<const Company> company;  ///< Null for a client or a server.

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
  void add(const std::shared_ptr<Guest>& guest);
  /// Gives the company its keys. A member becomes a guest when it is first found.
  void add(const std::shared_ptr<Company>& company);

  [[nodiscard]] std::shared_ptr<Guest> find(PeerKey key);
  /// 0 unless that process has that place in the company.
  [[nodiscard]] PeerKey key_of(std::uint64_t company_id, std::uint64_t place, std::uint64_t process_id);

  /// No more members become guests. Returns those that have. The company is forgotten with the last of them.
  std::vector<PeerKey> close(const Company& company);
  /// Likewise for every company. Returns every guest.
  std::vector<PeerKey> close_all();

  void erase(PeerKey key) noexcept;

 private:
  struct Party {
    std::shared_ptr<const Company> company;
    bool closed = false;
  };

  PeerKey take_keys(std::size_t count);
  void tidy(const Company& company) noexcept;

  std::mutex mutex_;
  std::map<PeerKey, std::shared_ptr<Guest>> guests_;
  std::map<PeerKey, Party> companies_;                     // By their first key.
  std::unordered_map<std::uint64_t, PeerKey> first_keys_;  // By their id.
  PeerKey last_ = 0;
};

}  // namespace weft::detail
