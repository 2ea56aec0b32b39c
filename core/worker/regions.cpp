#include "core/worker/regions.hpp"

#include <fmt/core.h>

#include "core/os/check.hpp"
#include "core/os/random.hpp"
#include "core/worker/accessing.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/replies.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {

class ExposedRegion final : public Composite {
 public:
  ExposedRegion(Buffer memory, const RemoteSpan& key) noexcept
      : base_{static_cast<std::byte*>(memory.data)}, key_{key} {}

  /// The region of that number, if the link's peer holds it.
  static ExposedRegion* held_by(Link& link, std::uint64_t number) noexcept {
    return link.remote && link.remote->lent.contains(number) ? link.worker.regions[number] : nullptr;
  }

  /// Null if it lies outside.
  [[nodiscard]] std::byte* at(std::uint64_t offset, std::uint64_t size) const noexcept {
    return offset <= key_.size && size <= key_.size - offset ? base_ + offset : nullptr;
  }

  [[nodiscard]] std::optional<Grant> lend(Link& link, std::uint64_t secret) {
    if (secret != key_.secret || withdrawn_) return std::nullopt;
    const auto [holder, is_new] = holders_.try_emplace(&link);
    if (is_new) holder->second = link.channel->grant(base_, key_.size);
    remote_side(link).lent.insert(key_.region);
    return Grant{key_.size, reinterpret_cast<std::uintptr_t>(base_) % sizeof(std::uint64_t), holder->second};
  }

  void take_back(Link& link) noexcept {
    link.channel->revoke(holders_.extract(&link).mapped());
    link.remote->lent.erase(key_.region);
    if (withdrawn_) wake();
  }

  /// Keeps the region until a transfer to or from it has ended.
  void serve(Operation& transfer) noexcept {
    ++serving_;
    transfer.at() == Stage::finished ? finished(transfer) : void(watch(&transfer));
  }

  void cancel() noexcept override {
    if (std::exchange(withdrawn_, true)) return;
    for (const auto& [link, exposure] : holders_) send_remote(*link, RemoteVerb::revoke, key_.region);
    wake();
  }
  void close() noexcept override { cancel(); }

 private:
  bool advance() noexcept override {
    const bool over = withdrawn_ && holders_.empty() && serving_ == 0;
    worker().regions[key_.region] = over ? nullptr : this;
    if (over) worker().free_regions.push_back(key_.region);
    return over;
  }

  void finished(Operation& transfer) noexcept override {
    recycle(transfer);
    if (--serving_ == 0 && withdrawn_) wake();
  }

  std::byte* const base_;
  const RemoteSpan key_;
  std::unordered_map<Link*, Exposure> holders_;
  std::size_t serving_ = 0;
  bool withdrawn_ = false;
};

namespace {

void serve_open(Link& link, std::uint64_t reply_tag, std::uint64_t number, std::uint64_t secret) {
  const auto& regions = link.worker.regions;
  const auto grant = number < regions.size() && regions[number] ? regions[number]->lend(link, secret) : std::nullopt;
  if (!grant) return send_outcome(link, reply_tag, Errc::bad_key);
  send_outcome(link, reply_tag, no_error, std::bit_cast<ControlWords>(*grant), sizeof(Grant));
}

bool serve_access(Link& link, RemoteVerb verb, std::uint64_t reply_tag, const ControlWords& words) {
  WorkerCore& worker = link.worker;
  const auto [place, size, operand, expected] = words;
  ExposedRegion* const region = ExposedRegion::held_by(link, Place::of(place).region);
  std::byte* const memory = region ? region->at(Place::of(place).offset, size) : nullptr;
  if (!memory) return false;
  if (verb != RemoteVerb::get) {
    if ((size != 4 && size != 8) || reinterpret_cast<std::uintptr_t>(memory) % size != 0) return false;
    ControlWords old{};
    apply_atomic(memory, {static_cast<Access::Kind>(verb), {}, old.data(), size, operand, expected});
    send_outcome(link, reply_tag, no_error, old, size);
  } else if (const Route route = worker.own_route(link, *worker.replies);
             worker.running() && !send_at_once(route, memory, size, reply_tag)) {
    // It is only queued, as the channel is in the middle of delivering.
    Operation& send = make_send(route, Role::send, memory, size, reply_tag);
    queue_send(send);
    region->serve(send);
  }
  return true;
}

}  // namespace

std::pair<Operation*, RemoteSpan> expose(WorkerCore& worker, Space& space, Buffer memory) {
  if (!worker.running()) fail(Errc::closed, "cannot expose memory");
  if (!memory.data) fail(Errc::invalid_argument, "the memory to expose is null");
  if (memory.size > max_region_bytes)
    fail(Errc::invalid_argument, fmt::format("a region has at most {} bytes, not {}", max_region_bytes, memory.size));
  if (worker.free_regions.empty()) {
    if (worker.regions.size() == max_regions)
      fail(Errc::invalid_argument, fmt::format("a worker exposes at most {} regions at a time", max_regions));
    worker.regions.push_back(nullptr);
    worker.free_regions.reserve(worker.regions.capacity());  // So that giving a number back cannot fail.
    worker.free_regions.push_back(worker.regions.size() - 1);
  }
  const RemoteSpan key{.secret = random_id(), .region = worker.free_regions.back(), .offset = 0, .size = memory.size};
  Operation& operation = Composite::launch<ExposedRegion>(worker, space, memory, key);
  worker.free_regions.pop_back();
  return {&operation, key};
}

bool expect_put(Link& link, std::uint64_t tag, std::size_t size) noexcept {
  WorkerCore& worker = link.worker;
  const Place place = Place::of(tag);
  ExposedRegion* const region = ExposedRegion::held_by(link, place.region);
  std::byte* const memory = region ? region->at(place.offset, size) : nullptr;
  if (!memory) return false;
  worker.operations.reserve(worker);
  region->serve(post_at_once(worker, *worker.puts, {&link, tag}, memory, size));
  return true;
}

bool on_remote(Link& link, FrameHeader header, const std::byte* payload) noexcept {
  ControlWords words;
  if (header.size() != sizeof words || header.tag == any_tag.value) return false;
  std::memcpy(words.data(), payload, sizeof words);
  switch (const auto verb = static_cast<RemoteVerb>(header.space())) {
    case RemoteVerb::get:
    case RemoteVerb::fetch_add:
    case RemoteVerb::swap:
    case RemoteVerb::compare_swap: return serve_access(link, verb, header.tag, words);
    case RemoteVerb::flush:
      // A side that is disconnecting drops puts.
      send_outcome(link, header.tag, link.parting == Link::Parting::no ? no_error : Errc::peer_closed);
      return true;
    case RemoteVerb::open: serve_open(link, header.tag, words[0], words[1]); return true;
    case RemoteVerb::revoke: return on_revoke(link, header.tag);
    case RemoteVerb::released: {
      ExposedRegion* const region = ExposedRegion::held_by(link, header.tag);
      if (region) region->take_back(link);
      return region != nullptr;
    }
  }
  return false;
}

void take_back_regions(Link& link) noexcept {
  while (link.remote && !link.remote->lent.empty()) link.worker.regions[*link.remote->lent.begin()]->take_back(link);
}

}  // namespace weft::detail
