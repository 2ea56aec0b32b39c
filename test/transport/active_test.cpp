// Active messages.

#include <cstring>
#include <deque>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

constexpr Handler store{1};
constexpr Handler echo{2};
constexpr Handler missing{65535};

void run_until(const Worker& worker, const std::function<bool()>& condition) {
  while (!condition()) worker.progress();
}

TEST(Active, EverySizeReachesItsHandlerInOrderWithItsHeader) {
  run_pair([](Party& p) {
    std::vector<std::pair<std::size_t, std::size_t>> shapes;
    for (const std::size_t header : {std::size_t{0}, std::size_t{3}, max_header_bytes}) {
      for (const std::size_t size : {std::size_t{0}, max_inline_bytes, max_inline_bytes + 1})
        shapes.emplace_back(header, size);
      for (const std::size_t size : path_sizes) shapes.emplace_back(header, size);
    }
    std::deque<Payload> payloads;
    std::vector<Request> requests;
    if (p.first) {
      for (const auto& [header, size] : shapes) {
        const Payload head = Payload::filled(header, size + 1);
        requests.push_back(p.peer.invoke(store, head, payloads.emplace_back(Payload::filled(size, size + header))));
        if (size <= max_inline_bytes) payloads.back().clear();
      }
      return wait_all(requests);
    }
    p.worker.on(store, [&](ActiveMessage& message) {
      const auto [header, size] = shapes.at(payloads.size());
      ASSERT_EQ(message.size(), size);
      EXPECT_EQ(message.from().rank(), 0);
      EXPECT_FALSE(message.awaits_reply());
      const Payload head = Payload::filled(header, size + 1);
      EXPECT_TRUE(std::ranges::equal(message.header(), std::span{head.data(), head.size()}));
      requests.push_back(message.receive(payloads.emplace_back(Payload::blank(size))));
      if (size > max_inline_bytes) {
        EXPECT_TRUE(throws(Errc::invalid_argument, "receive it", [&] { static_cast<void>(message.payload()); }));
      } else {
        EXPECT_TRUE(std::ranges::equal(message.payload(), std::span{payloads.back().data(), size}));
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(message.payload().data()) % 16, 0);
      }
    });
    run_until(p.worker, [&] { return payloads.size() == shapes.size(); });
    wait_all(requests);
    for (std::size_t i = 0; i < shapes.size(); ++i) EXPECT_TRUE(payloads[i].holds(shapes[i].first + shapes[i].second));
  });
}

TEST(Active, ACallGetsItsReplyOfAnySize) {
  run_pair([](Party& p) {
    p.worker.on(echo, [](ActiveMessage message) -> Task<> {
      std::vector<std::byte> data(message.size());
      co_await message.receive(data);
      if (message.header<bool>()) co_return message.reply(data);
      co_await message.reply_from(data);
    });
    for (const std::size_t size : path_sizes) {
      for (const bool copied : {false, true}) {
        const Payload out = Payload::filled(size, size);
        const Payload in = Payload::blank(size);
        EXPECT_EQ(p.peer.call(echo, one(copied), out, in).wait().size, size);
        EXPECT_TRUE(in.holds(size));
        EXPECT_TRUE(std::ranges::equal(p.peer.call<std::vector<std::byte>>(echo, one(copied), out).wait(),
                                       std::span{out.data(), size}));
      }
    }
    const bool copied = true;
    const Payload out = Payload::filled(100, 1);
    EXPECT_EQ(outcome(p.peer.call(echo, one(copied), out, {})), Errc::truncated);
    EXPECT_EQ(p.peer.call<std::string>(echo, one(copied), out, {.most_bytes = 99}).result().error(), Errc::truncated);
    p.sync();
  });
}

TEST(Active, WhatTheTargetRefusesFailsAtTheCaller) {
  run_pair([](Party& p) {
    p.worker.on(store, [](ActiveMessage&) {});
    p.worker.on(echo, [](ActiveMessage& message) { message.reply(std::string_view{"too long"}); });
    for (const std::size_t size : {std::size_t{0}, std::size_t{3000}, large_bytes}) {
      const Payload data = Payload::filled(size, 1);
      for (int again = 0; again < 2; ++again) {
        EXPECT_TRUE(throws(Errc::no_handler, "has no handler", [&] { p.peer.invoke(missing, {}, data).wait(); }));
        EXPECT_EQ(outcome(p.peer.call(missing, {}, data, {})), Errc::no_handler);
        EXPECT_EQ(outcome(p.peer.call(store, {}, data, {})), Errc::declined);
        EXPECT_EQ(outcome(p.peer.invoke(store, {}, data)), size == large_bytes ? Errc::declined : std::error_code{});
        EXPECT_EQ(p.peer.call<std::string>(echo, {}, data).wait(), "too long");
      }
    }
    const Payload header = Payload::blank(max_header_bytes + 1);
    EXPECT_TRUE(throws(Errc::invalid_argument, "at most 2048", [&] { p.peer.invoke(store, header).wait(); }));
    p.sync();
  });
}

TEST(Active, AHandlerThatThrowsFailsTheCallAndLeavesTheWorkerUsable) {
  run_pair([](Party& p) {
    p.worker.on(store, [](ActiveMessage&) { throw std::logic_error{"no"}; });
    if (p.first) {
      EXPECT_EQ(outcome(p.peer.call(store, {}, {}, {})), Errc::declined);
      return p.peer.send({}, Tag{1}).wait(), void();
    }
    Request last = p.worker.receive({}, Tag{1});
    EXPECT_THROW(last.wait(), std::logic_error);
    EXPECT_EQ(last.wait().source, 0);
  });
}

TEST(Active, AFloodPastTheCreditKeepsItsOrder) {
  run_connected({.environment = {"WEFT_CREDIT_POOL_BYTES=0"}}, [](Party& p) {
    constexpr std::uint32_t count = 600;
    std::uint32_t next = 0;
    p.worker.on(store, [&](ActiveMessage& message) {
      ASSERT_EQ(message.header<std::uint32_t>(), next++);
      EXPECT_EQ(message.payload().back(), std::byte{7});
    });
    p.rank.meet();
    if (p.first) {
      const std::vector data(500, std::byte{7});
      std::vector<Request> requests;
      for (std::uint32_t i = 0; i < count; ++i) requests.push_back(p.peer.invoke(store, one(i), data));
      // It passes the messages that wait for their handler.
      p.peer.send({}, Tag{1}, {.synchronous = true}).wait();
      EXPECT_GT(counter(p.peer.counters(), "credit_stalls"), 0);
      p.rank.meet();
      return wait_all(requests);
    }
    const Request behind = p.worker.receive({}, Tag{1});
    p.rank.meet();
    EXPECT_EQ(next, 0) << "the service thread ran a handler";
    run_until(p.worker, [&] { return next == count; });
  });
}

TEST(Active, AReplyToACallThatWasDroppedIsDropped) {
  run_pair([](Party& p) {
    std::optional<ActiveMessage> kept;
    p.worker.on(store, [&](ActiveMessage message) { kept = std::move(message); });
    if (p.first) {
      Request call = p.peer.call(store, {}, {}, {});
      p.sync();
      call = {};
      p.sync();
    } else {
      run_until(p.worker, [&] { return kept.has_value(); });
      p.sync();
      p.sync();
      const Payload data = Payload::blank(large_bytes);
      EXPECT_EQ(outcome(kept->reply_from(data)), Errc::declined);
      EXPECT_TRUE(throws(Errc::invalid_argument, "has had its reply", [&] { kept->reply(); }));
    }
    p.sync();
  });
}

TEST(Active, ADeathIsToldOnceAfterTheLastMessageAndTheOthersGoOn) {
  run_connected({.ranks = 3, .killed = 1}, [](Party& p) {
    int stored = 0;
    std::vector<int> lost;
    p.worker.on(store, [&](ActiveMessage&) { ++stored; });
    p.worker.on(echo, [](ActiveMessage& message) { message.reply(); });
    p.worker.on_failure([&](const PeerFailure& failure) {
      EXPECT_EQ(stored, 1);
      EXPECT_EQ(failure.code, Errc::peer_failed);
      lost.push_back(failure.rank);
    });
    p.rank.meet();
    if (p.rank.index == 1) p.peer.invoke(store, {}).wait();
    p.rank.meet();
    if (p.rank.index == 1) return await([] { return false; });
    if (p.first) {
      Request call = p.peer.call(echo, {}, {}, {});
      p.rank.kill(1);
      EXPECT_EQ(outcome(call), Errc::peer_failed);
      run_until(p.worker, [&] { return !lost.empty(); });
      p.worker.peer(2).call(echo, {}, {}, {}).wait();
      EXPECT_EQ(lost, std::vector{1});
    }
    p.sync(p.first ? 2 : 0);
  });
}

}  // namespace
}  // namespace weft::test
