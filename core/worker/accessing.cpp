#include "core/worker/accessing.hpp"

#include "core/os/check.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/replies.hpp"

namespace weft::detail {
namespace {

using Kind = Access::Kind;

/// Requests and their outcomes need no credit, so this is what bounds the queues that they wait in.
constexpr std::size_t most_under_way = 1024;

std::uint64_t place_of(const Access& access) noexcept { return Place{access.where.region, access.where.offset}.word(); }

/// Null unless that key has been opened.
const Window* find_window(RemoteSide& side, const RemoteSpan& key) noexcept {
  if (side.last_used && side.last_used->opens(key)) return side.last_used;
  const auto found = side.windows.find(key.region);
  return found != side.windows.end() && found->second.opens(key) ? side.last_used = &found->second : nullptr;
}

/// Does a valid access with plain loads and stores, if the region is mapped here.
bool access_mapped(Link& link, const Window& window, const Access& access) noexcept {
  if (!window.mapped) return false;
  std::byte* const target = window.mapped.at(access.where.offset);
  if (access.kind > Kind::get) {
    apply_atomic(target, access);
  } else if (access.size != 0) {
    access.kind == Kind::put ? std::memmove(target, access.data, access.size)
                             : std::memmove(access.data, target, access.size);
  }
  ++link.traffic.direct_accesses;
  return true;
}

/// Sends a valid put as one frame, if that is the best way and there is room.
bool put_at_once(Link& link, const Access& put) noexcept {
  if (put.size >= link.channel->least_one_sided_put_bytes ||
      !send_at_once(link, FrameHeader::make_word(FrameKind::eager, MatchIds::puts), put.data, put.size, place_of(put)))
    return false;
  link.remote->unflushed = true;
  ++link.traffic.served_accesses;
  return true;
}

/// An access that could not be done at once. They start in the order of their calls, as the one at the front of the
/// queue may open its key or flush.
class PendingAccess final : public Composite, public Hook<RemoteSide::Waiting> {
 public:
  PendingAccess(Link& link, const Access& access) noexcept : link_{link}, side_{*link.remote}, access_{access} {
    side_.waiting.push_back(*this);
  }

 private:
  enum class Step : std::uint8_t { queued, opening, flushing, under_way };

  static void wake_front(RemoteSide& side) noexcept {
    if (!side.waiting.empty()) static_cast<PendingAccess&>(side.waiting.front()).wake();
  }

  bool advance() noexcept override {
    operation().pattern.source = &link_;
    if (step_ == Step::queued && !start()) return false;
    if (!collect(part_)) return false;
    if (step_ == Step::opening && !failed()) {
      const Projection mapped = link_.channel ? link_.channel->map(grant_.exposure, grant_.size) : Projection{};
      side_.windows[access_.where.region] = {access_.where.region, access_.where.secret, grant_, mapped};
      step_ = Step::queued;
      return advance();
    }
    if (step_ == Step::flushing && !failed()) side_.unflushed = false;
    if (step_ != Step::under_way) {
      leave_queue();
    } else {
      --side_.under_way;
      wake_front(side_);
    }
    return true;
  }

  /// Returns false if its turn has not come.
  bool start() noexcept {
    if (&side_.waiting.front() != this || side_.under_way >= (access_.kind >= Kind::flush ? 1 : most_under_way))
      return false;
    if (access_.kind == Kind::release) {
      side_.last_used = nullptr;
      side_.windows.erase(access_.where.region);
      send_remote(link_, RemoteVerb::released, access_.where.region);
    } else if (!worker().running()) {
      fail_with(Errc::closed);
    } else if (link_.error != no_error) {
      fail_with(link_.error);
    } else if (access_.kind == Kind::flush) {
      std::atomic_thread_fence(std::memory_order_seq_cst);
      if (side_.unflushed) ask(Step::flushing, RemoteVerb::flush, {}, {});
    } else if (const Window* window = find_window(side_, access_.where); !window) {
      ask(Step::opening, RemoteVerb::open, {access_.where.region, access_.where.secret}, one(grant_));
    } else if (const Errc fault = fault_in(access_, window->grant); fault != no_error) {
      fail_with(fault);
    } else if (access_.size != 0 && !access_mapped(link_, *window, access_)) {
      transfer(window->grant);
      step_ = Step::under_way;
      ++side_.under_way;
      leave_queue();
    }
    return true;
  }

  void transfer(const Grant& grant) noexcept {
    if (access_.kind <= Kind::get && transfer_one_sided(grant)) return;
    ++link_.traffic.served_accesses;
    if (access_.kind == Kind::put) {
      side_.unflushed = true;
      part_ = send(worker().own_route(link_, *worker().puts), {access_.data, access_.size}, place_of(access_));
    } else {
      ask(Step::under_way, static_cast<RemoteVerb>(access_.kind),
          {place_of(access_), access_.size, access_.operand, access_.expected}, {access_.data, access_.size});
    }
  }

  bool transfer_one_sided(const Grant& grant) noexcept {
    Operation& part = worker().operations.take(worker());
    prepare(part, *worker().puts, Role::access, {&link_, 0}, access_.data, access_.size);
    part.size = access_.size;
    if (!link_.channel->access(
            {&part, access_.kind == Kind::put, part.data, part.size, grant.exposure, access_.where.offset})) {
      worker().operations.give_back(part);
      return false;
    }
    start_transfer(part, Stage::pulling);
    part_ = watch(&part);
    ++link_.traffic.direct_accesses;
    return true;
  }

  void ask(Step step, RemoteVerb verb, const ControlWords& words, Buffer answer) noexcept {
    step_ = step;
    const std::uint32_t tag = next_reply_tag(link_);
    part_ = receive(*worker().replies, {&link_, tag}, answer);
    if (part_->at() != Stage::finished) send_remote(link_, verb, tag, words);
  }

  void leave_queue() noexcept {
    side_.waiting.pop_front();
    wake_front(side_);
  }

  Link& link_;
  RemoteSide& side_;
  const Access access_;
  Operation* part_ = nullptr;
  Step step_ = Step::queued;
  Grant grant_{};
};

}  // namespace

RemoteSide& remote_side(Link& link) {
  if (!link.remote) link.remote = std::make_shared<RemoteSide>();
  return *link.remote;
}

void send_remote(Link& link, RemoteVerb verb, std::uint64_t tag, const ControlWords& words) noexcept {
  send_control(link,
               {FrameHeader::make(FrameKind::remote, static_cast<std::uint32_t>(verb), tag, sizeof words), words});
}

bool access_at_once(Link& link, const Access& access) noexcept {
  if (!is_ready_for_access(link)) return false;
  RemoteSide& side = *link.remote;
  if (access.kind == Kind::flush) {
    // Orders the stores to mapped regions before whatever tells the owner of them.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return side.under_way == 0 && !side.unflushed;
  }
  const Window* const window = find_window(side, access.where);
  return window && fault_in(access, window->grant) == no_error &&
         (access_mapped(link, *window, access) || (access.kind == Kind::put && put_at_once(link, access)));
}

Operation& post_access(Link& link, const Access& access) {
  if (!link.worker.running()) fail(Errc::closed, "cannot reach remote memory");
  remote_side(link);
  return Composite::launch<PendingAccess>(link.worker, *link.worker.puts, link, access);
}

bool on_revoke(Link& link, std::uint64_t region) noexcept {
  if (!link.remote) return false;
  const Access release{.kind = Kind::release, .where = {.region = region}};
  detach(Composite::launch<PendingAccess>(link.worker, *link.worker.puts, link, release));
  return true;
}

}  // namespace weft::detail
