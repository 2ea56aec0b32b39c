#include "core/worker/guest.hpp"

#include <fmt/core.h>

namespace weft::detail {

PeerKey GuestBook::take_keys(std::size_t count) {
  for (PeerKey first = last_ + 1;;) {
    if (!is_guest(first) || !is_guest(first + static_cast<PeerKey>(count - 1))) first = first_guest_key;
    const PeerKey last = first + static_cast<PeerKey>(count - 1);
    // Ranges do not overlap, so if any has a key in common with this one, the highest that starts before its end has.
    if (const auto guest = guests_.lower_bound(first); guest != guests_.end() && guest->first <= last) {
      first = guest->first + 1;
    } else if (const auto next = companies_.upper_bound(last);
               next != companies_.begin() && std::prev(next)->second.company->end_key() > first) {
      first = std::prev(next)->second.company->end_key();
    } else {
      last_ = last;
      return first;
    }
  }
}

void GuestBook::add(const std::shared_ptr<Guest>& guest) {
  const std::lock_guard lock{mutex_};
  guest->key = take_keys(1);
  guests_.emplace(guest->key, guest);
}

void GuestBook::add(const std::shared_ptr<Company>& company) {
  const std::lock_guard lock{mutex_};
  company->first_key = take_keys(company->members.size());
  companies_.emplace(company->first_key, Party{company});
  first_keys_[company->id] = company->first_key;
}

std::shared_ptr<Guest> GuestBook::find(PeerKey key) {
  const std::lock_guard lock{mutex_};
  if (const auto found = guests_.find(key); found != guests_.end()) return found->second;
  const auto next = companies_.upper_bound(key);
  if (next == companies_.begin()) return nullptr;
  const auto& [company, closed] = std::prev(next)->second;
  if (closed || key >= company->end_key()) return nullptr;
  auto guest = std::make_shared<Guest>();
  guest->key = key;
  guest->name = fmt::format("rank {} of another job", company->member(key).rank);
  guest->company = company;
  return guests_[key] = guest;
}

PeerKey GuestBook::key_of(std::uint64_t company_id, std::uint64_t place, std::uint64_t process_id) {
  const std::lock_guard lock{mutex_};
  const auto first = first_keys_.find(company_id);
  if (first == first_keys_.end()) return 0;
  const auto& members = companies_.at(first->second).company->members;
  return place < members.size() && members[place].id == process_id ? first->second + static_cast<PeerKey>(place) : 0;
}

std::vector<PeerKey> GuestBook::close(const Company& company) {
  const std::lock_guard lock{mutex_};
  std::vector<PeerKey> keys;
  const auto party = companies_.find(company.first_key);
  if (party == companies_.end()) return keys;
  party->second.closed = true;
  for (auto next = guests_.lower_bound(company.first_key); next != guests_.end() && next->first < company.end_key();
       ++next)
    keys.push_back(next->first);
  tidy(company);
  return keys;
}

std::vector<PeerKey> GuestBook::close_all() {
  const std::lock_guard lock{mutex_};
  for (auto& [key, party] : companies_) party.closed = true;
  std::vector<PeerKey> keys;
  keys.reserve(guests_.size());
  for (const auto& [key, guest] : guests_) keys.push_back(key);
  return keys;
}

void GuestBook::erase(PeerKey key) noexcept {
  const std::lock_guard lock{mutex_};
  if (const auto node = guests_.extract(key); node && node.mapped()->company) tidy(*node.mapped()->company);
}

void GuestBook::tidy(const Company& company) noexcept {
  const auto guest = guests_.lower_bound(company.first_key);
  const auto party = companies_.find(company.first_key);
  if (!party->second.closed || (guest != guests_.end() && guest->first < company.end_key())) return;
  first_keys_.erase(company.id);
  companies_.erase(party);
}

}  // namespace weft::detail
