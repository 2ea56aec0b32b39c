#include "ib/port.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>

#include <algorithm>

#include "core/worker/uplink.hpp"

namespace weft::ib {
namespace {

/// mlx5 adds one entry and rounds up to a power of two.
constexpr int wanted_queue_entries = 4095;
constexpr int completions_per_fetch = 32;

/// Looking for the device's events takes a system call.
constexpr std::uint64_t polls_between_looks = 1 << 14;

/// They keep their share of the allowance.
constexpr std::size_t most_remnants = 8;

/// No reliable-connected pair has this number.
constexpr std::uint32_t no_pair = 0;

}  // namespace

IbPort::IbPort(Host& process, const Candidate& chosen, detail::Allocations& allocations, const detail::Wakeup& wakeup)
    : host{process},
      device{chosen},
      packets{device},
      registrations{device, allocations},
      paths{device, wakeup.event},
      wakeup_{wakeup},
      notifications_{open_completion_channel(*device.context)},
      fetched_(completions_per_fetch) {
  const auto entries = static_cast<std::uint32_t>(std::min(wanted_queue_entries, device.limits.max_cqe));
  if (entries < packets.most_receive_buffers() + (2 * (most_remnants + 1) * QueuePair::most_depth))
    throw std::runtime_error{"its completion queues are too short"};
  allowance.total = entries - packets.most_receive_buffers();
  const int vector = host.rank % std::max(device.context->num_comp_vectors, 1);
  queue_ =
      own(verbs().create_cq(device.context.get(), static_cast<int>(entries), nullptr, notifications_.get(), vector),
          "making a completion queue");
  wakeup.set.watch(notifications_->fd, EPOLLIN);
  wakeup.set.watch(device.context->async_fd, EPOLLIN);
}

IbPort::~IbPort() {
  wakeup_.set.forget(notifications_->fd);
  wakeup_.set.forget(device.context->async_fd);
}

void IbPort::count(std::vector<Counter>& counters) const {
  counters.insert(counters.end(), {{"ib.frames", statistics.frames},
                                   {"ib.packets", statistics.packets},
                                   {"ib.packet_bytes", statistics.packet_bytes},
                                   {"ib.reads", statistics.reads},
                                   {"ib.read_bytes", statistics.read_bytes},
                                   {"ib.writes", statistics.writes},
                                   {"ib.write_bytes", statistics.write_bytes},
                                   {"ib.posts", statistics.posts},
                                   {"ib.send_completions", statistics.send_completions},
                                   {"ib.receive_completions", statistics.receive_completions},
                                   {"ib.receive_buffers", packets.receive_buffers()},
                                   {"ib.registrations", registrations.made}});
}

std::unique_ptr<detail::Channel> IbPort::make_channel(detail::Link& link, const detail::PeerFacts& peer) try {
  if (!fault_.empty()) throw std::runtime_error{fault_};
  return std::make_unique<IbChannel>(*this, link, peer);
} catch (const std::runtime_error& error) {
  const std::string why = describe_failure(error.what());
  host.explain_fallback(detail::peer_name(link), why);
  throw std::runtime_error{why};
}

std::string IbPort::describe_failure(std::string_view status) const {
  return fmt::format("{}: {}{}", device.name, status, port_down_ ? ", and the port is down" : "");
}

void IbPort::add(IbChannel& channel, const ibv_qp& pair) {
  channels_.emplace(pair.qp_num, &channel);
  last_found_ = {};
}

void IbPort::remove(IbChannel& channel, Remnant remnant, bool destroy_now) noexcept {
  if (channel.listed) detail::unlink<void>(channel);
  channels_.erase(remnant.pair->qp_num);
  last_found_ = {};
  stirred_ = true;
  if (remnant.empty) return destroy(std::move(remnant));
  remnants_.push_back(std::move(remnant));
  if (destroy_now) return destroy_once_empty(remnants_.back().pair.get());
  if (remnants_.size() > most_remnants) destroy_once_empty(remnants_.front().pair.get());
}

void IbPort::destroy(Remnant remnant) noexcept {
  const std::uint32_t number = remnant.pair->qp_num;
  fetch_all();
  remnant.pair.reset();
  fetch_all();
  // The next pair may get the same number.
  for (ibv_wc& completion : std::span{fetched_}.subspan(handled_, fetched_count_ - handled_)) {
    if (completion.qp_num == number) completion.qp_num = no_pair;
  }
  allowance.taken -= remnant.unretired;
  stirred_ = true;
}

IbChannel* IbPort::find(std::uint32_t pair_number) noexcept {
  if (last_found_.first != pair_number) [[unlikely]] {
    const auto entry = channels_.find(pair_number);
    last_found_ = {pair_number, entry == channels_.end() ? nullptr : entry->second};
  }
  return last_found_.second;
}

bool IbPort::poll() noexcept {
  bool moved = std::exchange(stirred_, false);
  if (!attended_.empty()) moved |= flush();
  if (packets.worth_reposting()) [[unlikely]]
    replenish();
  if (handled_ != fetched_count_ || fetch_batch()) {
    handle_fetched(true);
    moved = true;
  }
  if (++epoch_ % polls_between_looks == 0) [[unlikely]]
    moved |= read_device_events();
  return moved;
}

bool IbPort::flush() noexcept {
  // What a pull's end sends is posted with the rest.
  gathering_ = true;
  bool moved = false;
  for (auto next = attended_.begin(); next != attended_.end();) {
    moved |= next->tend();
    next->listed = next->needs_tending();
    next = next->listed ? std::next(next) : attended_.erase(next);
  }
  gathering_ = false;
  return moved;
}

void IbPort::replenish() noexcept {
  if (const int error = packets.repost())
    fail_all("posting receive buffers failed: " + std::system_category().message(error));
}

/// Adds a batch to the completions that are waiting to be handled. Returns whether there were any.
[[gnu::always_inline]] inline bool IbPort::fetch_batch() noexcept {
  if (handled_ == fetched_count_) handled_ = fetched_count_ = 0;
  const int count = ibv_poll_cq(queue_.get(), completions_per_fetch, fetched_.data() + fetched_count_);
  if (count > 0) fetched_count_ += static_cast<std::size_t>(count);
  if (count < 0) [[unlikely]]
    fail_all("polling the completion queue failed");
  return count > 0;
}

void IbPort::fetch_all() noexcept {
  // It ends, as no buffer is reposted and no request is made meanwhile.
  do {
    fetched_.resize(std::max(fetched_.size(), fetched_count_ + completions_per_fetch));
  } while (fetch_batch());
}

void IbPort::handle_fetched(bool may_defer) noexcept {
  gathering_ = true;
  for (bool matched = false; handled_ != fetched_count_; ++handled_) {
    const ibv_wc& completion = fetched_[handled_];
    IbChannel* channel = find(completion.qp_num);
    if (channel && completion.status != IBV_WC_SUCCESS) [[unlikely]] {
      std::exchange(channel, nullptr)->fail(verbs().wc_status_str(completion.status));
    }
    if ((completion.wr_id & Packets::receive_mark) == 0) {
      ++statistics.send_completions;
      if (channel) channel->on_completion(completion.wr_id);
      continue;
    }
    if (channel) {
      if (rest_.empty()) rest_ = {packets.received(completion.wr_id), completion.byte_len};
      channel->receive(rest_, matched, may_defer);
      if (!rest_.empty()) break;
    }
    rest_ = {};
    ++statistics.receive_completions;
    packets.recycle(completion.wr_id);
  }
  flush();
}

void IbPort::drain() noexcept {
  fetch_all();
  handle_fetched(false);
  stirred_ = true;
}

}  // namespace weft::ib
