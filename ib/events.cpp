#include <poll.h>

#include <algorithm>
#include <array>

#include "ib/port.hpp"

// What reaches a port through its two descriptors: the news of a completion, and the device's asynchronous events.

namespace weft::ib {
namespace {

/// An adapter flushes a halted pair in far less.
constexpr int longest_flush_ms = 50;

}  // namespace

bool IbPort::arm() noexcept {
  if (flush() || stirred_ || handled_ != fetched_count_) return false;
  if (packets.worth_reposting()) replenish();

  std::array<pollfd, 2> descriptors{{{notifications_->fd, POLLIN, 0}, {device.context->async_fd, POLLIN, 0}}};
  ::poll(descriptors.data(), descriptors.size(), 0);
  if (descriptors[1].revents != 0) read_device_events();
  ibv_cq* queue = nullptr;
  void* cookie = nullptr;
  if (descriptors[0].revents != 0 && verbs().get_cq_event(notifications_.get(), &queue, &cookie) == 0) {
    verbs().ack_cq_events(queue, 1);
    notifying_ = false;
  }
  if (fault_.empty() && !std::exchange(notifying_, true) && ibv_req_notify_cq(queue_.get(), 0) != 0)
    fail_all("arming the completion queue failed");
  // A completion from before the request makes no event.
  fetch_all();
  return handled_ == fetched_count_ && !stirred_;
}

bool IbPort::read_device_events() noexcept {
  bool any = false;
  for (ibv_async_event event; verbs().get_async_event(device.context.get(), &event) == 0; any = stirred_ = true) {
    // Destroying an object waits until its events are acknowledged.
    verbs().ack_async_event(&event);
    switch (event.event_type) {
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR:
      case IBV_EVENT_QP_LAST_WQE_REACHED: on_pair_event(event.element.qp, event.event_type); break;
      case IBV_EVENT_SRQ_LIMIT_REACHED:
        packets.add_receive_buffers();
        replenish();
        break;
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_SRQ_ERR:
      case IBV_EVENT_DEVICE_FATAL: fail_all(verbs().event_type_str(event.event_type)); break;
      case IBV_EVENT_PORT_ACTIVE:
      case IBV_EVENT_PORT_ERR:
      case IBV_EVENT_LID_CHANGE:
        if (event.element.port_num != device.port) break;
        if (event.event_type != IBV_EVENT_LID_CHANGE) port_down_ = event.event_type == IBV_EVENT_PORT_ERR;
        // A port that comes back before the retries run out has lost nothing, so the probes decide.
        if (event.event_type == IBV_EVENT_PORT_ACTIVE) break;
        for (const auto& [number, channel] : channels_) channel->probe();
        break;
      default: break;
    }
  }
  return any;
}

std::deque<IbPort::Remnant>::iterator IbPort::find_remnant(const ibv_qp* pair) noexcept {
  return std::ranges::find(remnants_, pair, [](const Remnant& one) { return one.pair.get(); });
}

/// This holds the worker for about as long as destroying a pair does anyway. Soft-RoCE never says that a pair is empty,
/// which costs one wait to learn.
void IbPort::destroy_once_empty(const ibv_qp* pair) noexcept {
  pollfd events{.fd = device.context->async_fd, .events = POLLIN, .revents = 0};
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds{longest_flush_ms};
  for (read_device_events(); find_remnant(pair) != remnants_.end(); read_device_events()) {
    if (std::chrono::steady_clock::now() < deadline && tells_of_empty_pairs_ != Telling::no && fault_.empty()) {
      ::poll(&events, 1, longest_flush_ms);
      continue;
    }
    if (tells_of_empty_pairs_ == Telling::unknown) tells_of_empty_pairs_ = Telling::no;
    return destroy_remnant(pair);
  }
}

void IbPort::destroy_remnant(const ibv_qp* pair) noexcept {
  const auto remnant = find_remnant(pair);
  if (remnant == remnants_.end()) return;
  destroy(std::move(*remnant));
  remnants_.erase(remnant);
}

void IbPort::on_pair_event(ibv_qp* pair, ibv_event_type type) noexcept {
  const bool emptied = type == IBV_EVENT_QP_LAST_WQE_REACHED;
  if (emptied) tells_of_empty_pairs_ = Telling::yes;
  if (IbChannel* channel = find(pair->qp_num)) {
    // That only follows an error, which a completion or another event names.
    if (emptied) channel->emptied = true;
    if (!emptied) channel->fail(verbs().event_type_str(type));
    return;
  }
  if (emptied) destroy_remnant(pair);
}

void IbPort::fail_all(std::string_view status) noexcept {
  if (!fault_.empty()) return;
  fault_ = status;
  stirred_ = true;
  // The descriptors of a device that has been removed stay readable for ever.
  wakeup_.set.forget(notifications_->fd);
  wakeup_.set.forget(device.context->async_fd);
  for (const auto& [number, channel] : channels_) channel->fail(status);
}

}  // namespace weft::ib
