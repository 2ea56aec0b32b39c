// Active messages: invocations, and calls whose reply is their payload.
#include "bench/suite/styles.hpp"

namespace weft::bench {
namespace {

constexpr Handler handler{1};

/// Its handler stays set after its end, and is replaced by the next such lane before that sends anything.
class ActiveLane : public Lane {
 public:
  ActiveLane(const Worker& worker, const Plan& plan, int thread) : Lane{worker, plan, thread} {
    if (in_.size() > max_inline_bytes) {
      this->worker().on(handler, [this](ActiveMessage message) { return receive_long(std::move(message)); });
    } else {
      this->worker().on(handler, [this](ActiveMessage& message) {
        const auto payload = message.payload();
        check(payload.data(), payload.size(), received_++);
        if (calls_) message.reply(payload);
        arrivals_.add();
      });
    }
  }

 private:
  Task<> receive_long(ActiveMessage message) {
    const std::uint64_t number = received_++;
    // The next window may come before this one's replies are seen to have left, so calls have twice the buffers.
    const auto buffer = in_[static_cast<int>(number % in_.count())];
    co_await message.receive(buffer);
    check(buffer.data(), buffer.size(), number);
    if (calls_) co_await message.reply_from(buffer);
    arrivals_.add();
  }

  void run_rounds(std::uint64_t rounds) override {
    arrivals_.begin_run();
    if (calls_ && leads()) return call(rounds);
    const auto invoke = [this](int slot) { return peer().invoke(handler, {}, next_message(slot)); };
    alternate(*this, rounds, Window{calls_ ? 0 : out_.count(), invoke}, arrivals_);
  }

  void call(std::uint64_t rounds) {
    const auto call = [this](int slot) { return peer().call(handler, {}, next_message(slot), in_[slot]); };
    repeat(*this, rounds, Window{out_.count(), call}, [this] { check(in_, sent_ - in_.count()); });
  }

  std::span<char> next_message(int slot) {
    const auto data = out_[slot];
    write(data, sent_++);
    return data;
  }

  bool calls_ = plan().operation == Operation::call;
  Slots out_ = slots_for(worker().rank());
  Slots in_ = calls_ ? Slots{plan(), (leads() ? 1 : 2) * plan().window, plan().size} : slots_for(peer().rank());
  Arrivals arrivals_{calls_ ? plan().window : in_.count()};
  std::uint64_t sent_ = first_number();
  std::uint64_t received_ = first_number();
};

}  // namespace

std::unique_ptr<Lane> make_active_lane(const Worker& worker, const Plan& plan, int thread) {
  return std::make_unique<ActiveLane>(worker, plan, thread);
}

}  // namespace weft::bench
