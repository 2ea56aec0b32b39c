// Tagged messages in each kind of buffer, and byte streams.
#include <optional>

#include "bench/suite/styles.hpp"

namespace weft::bench {
namespace {

class MessageLane : public Lane {
 public:
  MessageLane(const Worker& worker, const Plan& plan, int thread) : Lane{worker, plan, thread} {
    if (plan.operation == Operation::stream) stream_.emplace(peer(), tag());
  }

 private:
  void run_rounds(std::uint64_t rounds) override {
    switch (plan().operation) {
      case Operation::to_self: return send_to_self(rounds);
      case Operation::gather: return trade_halves(rounds);
      case Operation::owned: return trade_owned(rounds);
      case Operation::unsized: return trade_unsized(rounds);
      case Operation::stream:
        return trade(
            rounds, [this](std::span<char> data) { return stream_->write(data); },
            [this](std::span<char> buffer) { return stream_->read(buffer); });
      default:
        return trade(
            rounds, [this](std::span<char> data) { return peer().send(data, tag()); },
            [this](std::span<char> buffer) { return worker().receive(buffer, tag(), {.from = peer()}); });
    }
  }

  auto sends(auto send) {
    return Window{out_.count(), [this, send](int slot) {
                    const auto data = out_[slot];
                    write(data, sent_++);
                    return send(data);
                  }};
  }

  void trade(std::uint64_t rounds, auto send, auto receive) {
    alternate(*this, rounds, sends(send), Window{in_.count(), [this, receive](int slot) { return receive(in_[slot]); }},
              [this] { check(in_, std::exchange(received_, received_ + in_.count())); });
  }

  void trade_halves(std::uint64_t rounds) {
    trade(
        rounds,
        [this](std::span<char> data) {
          return peer().send(gather({data.first(data.size() / 2), data.subspan(data.size() / 2)}), tag());
        },
        [this](std::span<char> buffer) {
          return worker().receive(scatter({buffer.first(buffer.size() / 2), buffer.subspan(buffer.size() / 2)}), tag(),
                                  {.from = peer()});
        });
  }

  void check_container(const std::vector<char>& data, int slot) {
    if (data.size() != in_.size()) report_wrong_data(received_ + slot);
    check(data.data(), data.size(), received_ + slot);
  }

  void trade_owned(std::uint64_t rounds) {
    std::vector out(out_.count(), std::vector<char>(out_.size()));
    std::vector in(in_.count(), std::vector<char>(in_.size()));
    const auto send = [&](int slot) {
      write(out[slot], sent_++);
      return peer().send(std::move(out[slot]), tag());
    };
    const auto receive = [&](int slot) { return worker().receive(std::move(in[slot]), tag(), {.from = peer()}); };
    const auto take_sent = [&](int slot, std::vector<char> data) { out[slot] = std::move(data); };
    const auto take_received = [&](int slot, auto got) {
      check_container(got.data, slot);
      in[slot] = std::move(got.data);
    };
    alternate(*this, rounds, Window{out_.count(), send, take_sent}, Window{in_.count(), receive, take_received},
              [this] { received_ += in_.count(); });
  }

  void trade_unsized(std::uint64_t rounds) {
    const auto receive = [this](int /*slot*/) { return worker().receive<std::vector<char>>(tag(), {.from = peer()}); };
    alternate(*this, rounds, sends([this](std::span<char> data) { return peer().send(data, tag()); }),
              Window{in_.count(), receive, [this](int slot, const auto& got) { check_container(got.data, slot); }},
              [this] { received_ += in_.count(); });
  }

  void send_to_self(std::uint64_t rounds) {
    const auto out = out_[0];
    const auto in = in_[0];
    for (; rounds > 0; --rounds) {
      Request arrival = worker().receive(in, tag(), {.from = peer()});
      write(out, sent_);
      peer().send(out, tag()).wait();
      arrival.wait();
      check(in.data(), in.size(), sent_++);
    }
  }

  Slots out_ = slots_for(worker().rank());
  Slots in_ = slots_for(peer().rank());
  std::uint64_t sent_ = first_number();
  std::uint64_t received_ = first_number();
  std::optional<Stream> stream_;
};

}  // namespace

std::unique_ptr<Lane> make_message_lane(const Worker& worker, const Plan& plan, int thread) {
  return std::make_unique<MessageLane>(worker, plan, thread);
}

}  // namespace weft::bench
