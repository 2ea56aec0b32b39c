// Callbacks, coroutines, timers and event loops, between two workers of one process.

#include <gtest/gtest.h>
#include <poll.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <weft/weft.hpp>

#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

constexpr Handler add{1};

struct Two {
  Context context;
  Worker a{context};
  Worker b{context};
  Endpoint to_a = b.peer(0, 0);
  Endpoint to_b = a.peer(0, 1);
  Endpoint self = a.peer(0);
};

void settle(const Worker& worker) {
  while (worker.progress()) {
  }
}

bool readable(int fd, int timeout_ms) {
  pollfd entry{.fd = fd, .events = POLLIN, .revents = 0};
  return ::poll(&entry, 1, timeout_ms) == 1;
}

TEST(Callbacks, RunOnceAndNeverInsideThePostingCall) {
  Two t;
  int calls = 0;
  int value = 7;
  int got = 0;
  t.self.send(one(value), Tag{1}).then([&](const Result<Envelope>& sent) { calls += sent ? 1 : 100; });
  t.a.receive(one(got), Tag{1}).then([&](const Result<Envelope>& received) { calls += int(received->size); });
  Request cancelled = t.a.receive({}, Tag{2});
  cancelled.cancel();
  std::move(cancelled).then([&](const Result<Envelope>& result) { calls += result.error() == Errc::cancelled; });
  EXPECT_EQ(calls, 0);
  t.b.after(5ms).wait();
  EXPECT_EQ(calls, 0) << "they ran in a call on another worker, or on the service thread";
  settle(t.a);
  settle(t.a);
  EXPECT_EQ(calls, 6);
  EXPECT_EQ(got, 7);
  EXPECT_TRUE(throws(Errc::invalid_argument, "empty", [] { Request{}.then([](const auto&) {}); }));
}

TEST(Callbacks, AnExceptionReachesTheCallAndTheRestStillRun) {
  Two t;
  bool ran = false;
  t.self.send({}, Tag{1}).then([](const auto&) { throw std::logic_error{"no"}; });
  t.self.send({}, Tag{1}).then([&](const auto&) { ran = true; });
  EXPECT_THROW(t.a.progress(), std::logic_error);
  settle(t.a);
  EXPECT_TRUE(ran);
}

TEST(Callbacks, MayWaitAndAreNotNested) {
  Two t;
  std::string order;
  t.self.send(std::string_view{"x"}, Tag{1}).then([&](const auto&) {
    t.self.send({}, Tag{2}).then([&](const auto&) { order += "2"; });
    order += t.a.receive<std::string>(Tag{1}).wait().data;
    t.a.after(1ms).wait();
    EXPECT_TRUE(throws(Errc::invalid_argument, "callback", [&] { t.a.run([]() -> Task<> { co_return; }); }));
    order += "1";
  });
  settle(t.a);
  EXPECT_EQ(order, "x12");
}

TEST(Callbacks, WakeAThreadThatSleepsInAWait) {
  Two t;
  std::jthread sleeper{[&] { t.a.receive({}, Tag{1}).wait(); }};
  t.a.on(add, [&](ActiveMessage&) { t.self.send({}, Tag{1}).detach(); });
  await([&] { return counter(t.a.counters(), "sleeps") > 0; });
  t.to_a.invoke(add, {}).wait();
}

TEST(Callbacks, OfOneWorkerRunOneAtATimeAmongManyThreads) {
  Two t;
  constexpr int threads = 4;
  constexpr int each = 300;
  long total = 0;
  std::array<long, 1> remote{};
  const Region region = t.a.expose(remote);
  t.a.on(add, [&](ActiveMessage& message) { message.reply(one(total += message.header<int>())); });
  const auto work = [&](const Worker& worker, Endpoint to_a) {
    worker.run([&]() -> Task<> {
      for (int i = 0, step = 1; i < each; ++i) {
        long sum = 0;
        co_await to_a.call(add, one(step), {}, one(sum));
        co_await to_a.fetch_add<long>(region.key(), 1);
      }
    });
  };
  std::atomic<int> ended{0};
  std::vector<std::jthread> team;
  for (int i = 0; i < threads; ++i)
    team.emplace_back([&, i] {
      i % 2 == 0 ? work(t.a, t.self) : work(t.b, t.to_a);
      if (++ended == threads) t.self.send({}, Tag{1}).wait();
    });
  t.a.receive({}, Tag{1}).wait();
  team.clear();
  EXPECT_EQ(total, threads * each);
  EXPECT_EQ(remote[0], threads * each);
}

TEST(Handlers, OfABurstMayThrowKeepTheirMessageOrReplaceThemselves) {
  Two t;
  std::string seen;
  std::vector<ActiveMessage> kept;
  t.a.on(add, [&](ActiveMessage& message) {
    const char letter = message.header<char>();
    seen += letter;
    if (letter == 'b') throw std::logic_error{"no"};
    if (letter == 'c') kept.push_back(std::move(message));
    if (letter == 'd') t.a.on(add, [&](ActiveMessage&) { seen += '!'; });
  });
  for (const char letter : std::string_view{"abcde"}) t.self.invoke(add, one(letter)).wait();
  EXPECT_THROW(settle(t.a), std::logic_error);
  settle(t.a);
  for (const char letter : std::string_view{"fg"}) t.self.invoke(add, one(letter)).wait();
  settle(t.a);
  EXPECT_EQ(seen, "abcd!!!");
  EXPECT_EQ(kept.at(0).header<char>(), 'c');
}

TEST(Handlers, ThatALaterWorkerLacksAreMissedOnceAndThenAnError) {
  Two t;
  std::optional<Worker> c{std::in_place, t.context};
  const Endpoint to_c = t.a.peer(0, c->worker_index());
  c->on(add, [](ActiveMessage&) {});
  to_c.invoke(add, {}).wait();
  settle(*c);
  c.reset();
  c.emplace(t.context);
  to_c.invoke(add, {}).wait();
  while (counter(*c, "unhandled_messages") == 0) c->progress();
  c->peer(0, 0).send({}, Tag{1}).wait();
  t.a.receive({}, Tag{1}).wait();
  Request second = to_c.invoke(add, {});
  while (!second.test()) c->progress();
  EXPECT_EQ(outcome(second), Errc::no_handler);
}

TEST(Timers, EndInOrderOfTimeAndNotEarly) {
  Two t;
  const auto start = std::chrono::steady_clock::now();
  std::string order;
  Request never = t.a.after(std::chrono::nanoseconds::max());
  t.a.after(6ms).then([&](const auto&) { order += "b"; });
  t.a.after(-1s).then([&](const auto&) { order += "a"; });
  t.a.after(12ms).wait();
  settle(t.a);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 12ms);
  EXPECT_EQ(order, "ab");
  never.cancel();
  EXPECT_EQ(outcome(never), Errc::cancelled);
}

TEST(Waits, ForAnyAndAllTimeOutWithoutConsuming) {
  Two t;
  std::array requests{t.a.receive({}, Tag{1}), t.b.receive({}, Tag{2})};
  EXPECT_EQ(wait_any_for(requests, 1ms), std::nullopt);
  t.to_b.send({}, Tag{2}).wait();
  EXPECT_EQ(wait_any_for(requests, 1h), 1);
  EXPECT_FALSE(wait_all_for(requests, 1ms));
  t.to_a.send({}, Tag{1}).wait();
  EXPECT_TRUE(wait_all_for(requests, 1h));
  EXPECT_FALSE(requests[0] || requests[1]);
}

Task<int> twice(int value) { co_return 2 * value; }

Task<int> relay(Worker worker, Tag in, Tag out) {
  int value = 0;
  co_await worker.receive(one(value), in);
  ++value;
  co_await worker.peer(0).send(one(value), out);
  co_return value;
}

TEST(Tasks, GiveValuesAndNeedNoStackForALoop) {
  Two t;
  EXPECT_EQ(t.a.run([]() -> Task<long> {
    long sum = 0;
    for (int i = 0; i < 200'000; ++i) sum += co_await twice(1);
    co_return sum;
  }),
            400'000);
}

TEST(Tasks, WhenAllRunsThemSideBySide) {
  Two t;
  t.a.run([&]() -> Task<> {
    const int zero = 0;
    auto all = when_all(relay(t.a, Tag{2}, Tag{3}), relay(t.a, Tag{1}, Tag{2}), t.self.send(one(zero), Tag{1}),
                        t.a.receive<std::vector<int>>(Tag{3}));
    const auto [second, first, sent, last] = co_await all;
    EXPECT_EQ(first + 10 * second + 100 * last.data.at(0), 221);

    std::vector<Task<int>> chain;
    for (std::uint64_t i = 20; i > 10; --i) chain.push_back(relay(t.a, Tag{i}, Tag{i + 1}));
    co_await t.self.send(one(zero), Tag{11});
    const std::vector<int> values = co_await when_all(chain);
    EXPECT_EQ(values.front(), 10);
  });
}

TEST(Tasks, AnExceptionReachesTheWaiterOrElseTheCallThatRanIt) {
  Two t;
  const auto failing = [&]() -> Task<> {
    const Result<Envelope> result = co_await result_of(t.self.invoke(add, {}));
    EXPECT_EQ(result.error(), Errc::no_handler);
    co_await t.self.invoke(add, {});
  };
  EXPECT_TRUE(throws(Errc::no_handler, "rank 0", [&] { t.a.run(failing); }));
  t.a.spawn(failing).detach();
  EXPECT_TRUE(throws(Errc::no_handler, "rank 0", [&] { settle(t.a); }));
  EXPECT_EQ(t.a.run(twice(2)), 4);
}

TEST(Tasks, KeepTheirCapturesAndEndWithTheirFuture) {
  Two t;
  const auto witness = std::make_shared<int>(5);
  const auto start = [&] {
    return t.a.spawn([&t, witness]() -> Task<int> {
      co_await t.a.receive({}, Tag{1});
      co_return *witness;
    });
  };
  for (const bool started : {false, true}) {
    const Future<int> dropped = start();
    if (started) settle(t.a);
    EXPECT_EQ(witness.use_count(), 2);
  }
  EXPECT_EQ(witness.use_count(), 1);
  Future<int> kept = start();
  EXPECT_EQ(kept.wait_for(1ms), std::nullopt);
  t.self.send({}, Tag{1}).wait();
  EXPECT_EQ(kept.wait(), 5);
  EXPECT_EQ(witness.use_count(), 1);
}

TEST(Tasks, MayDropTheirOwnFutureOrTheLastWorker) {
  Two t;
  const auto witness = std::make_shared<int>(5);
  Future<void> own;
  own = t.a.spawn([&, witness]() -> Task<> {
    co_await t.a.after(0s);
    own = {};
    EXPECT_EQ(witness.use_count(), 2);
    co_await t.a.receive({}, Tag{1});
    ADD_FAILURE();
  });
  while (own) t.a.progress();
  EXPECT_EQ(witness.use_count(), 1);

  std::optional<Worker> c{std::in_place, t.context};
  c->spawn(
       [](Worker last, [[maybe_unused]] std::shared_ptr<int> kept) -> Task<> { co_await last.after(0s); }(*c, witness))
      .detach();
  const Request timer = c->after(1h);
  c.reset();
  while (witness.use_count() > 1) static_cast<void>(timer.test());
}

TEST(Tasks, FailWhenTheWorkerThatTheyWaitOnEnds) {
  Two t;
  Future<int> orphan = Worker{t.context}.spawn(twice(1));
  EXPECT_EQ(orphan.result().error(), Errc::closed);
  std::optional<Worker> c{std::in_place, t.context};
  std::array futures{t.a.spawn([&]() -> Task<> { co_await t.a.receive({}, Tag{1}); }),
                     t.a.spawn([&]() -> Task<> { co_await c->receive({}, Tag{1}); })};
  EXPECT_EQ(wait_any_for(futures, 1ms), std::nullopt);
  c.reset();
  EXPECT_EQ(wait_any(futures), 1);
  EXPECT_EQ(futures[1].result().error(), Errc::closed);
}

TEST(Tasks, ThatNeverHaveToWaitLetOthersRun) {
  Two t;
  std::array<std::uint64_t, 1> lock{1};
  const Region region = t.a.expose(lock);
  t.self.fetch_add(region.key(), 0).wait();
  t.a.run([&]() -> Task<> {
    t.a.after(0s).then([&](const auto&) { lock[0] = 0; });
    for (std::uint64_t old = 1; old != 0;) old = co_await t.self.compare_swap(region.key(), 0, 1);
  });
  EXPECT_EQ(lock[0], 1);
}

TEST(Streams, ACancelledWriteLeavesNoHole) {
  Two t;
  const Stream stream{t.self};
  const std::string text((1 << 20) + 100, 'x');
  static_cast<void>(stream.write(text));
  stream.write(std::string_view{"!"}).wait();
  std::array<char, 200> got{};
  EXPECT_EQ(stream.read_some(got).wait().size, 1);
}

TEST(Tasks, AStopFromAnotherThreadCancels) {
  Two t;
  for (const bool blocking : {false, true}) {
    const std::uint64_t sleeps = counter(t.a.counters(), "sleeps");
    std::stop_source source;
    const std::jthread stopper{[&] {
      await([&] { return counter(t.a.counters(), "sleeps") > sleeps; });
      source.request_stop();
    }};
    EXPECT_TRUE(throws(Errc::cancelled, "cancelled", [&] {
      blocking ? wait(t.a.receive({}, Tag{1}), source.get_token())
               : t.a.run(stoppable(t.a.after(1h), source.get_token()));
    }));
  }
}

TEST(Endings, AnyOrderWithWorkPendingIsSafeAndFreesAll) {
  std::array order{0, 1, 2};
  do {
    const auto witness = std::make_shared<int>();
    std::array<char, 8> memory{};
    auto context = std::make_unique<Context>();
    auto worker = std::make_unique<Worker>(*context);
    struct Kept {
      Region region;
      std::optional<ActiveMessage> message;
      std::vector<Request> requests;
      Future<void> task;
      Future<Received<std::string>> text;
    };
    auto kept = std::make_unique<Kept>();
    const Endpoint self = worker->peer(0);
    const auto forever = [witness, &on = *worker]() -> Task<> { co_await on.receive({}, Tag{1}); };
    worker->on(add, [witness, &place = kept->message](ActiveMessage message) { place = std::move(message); });
    worker->spawn(forever).detach();
    worker->after(1h).then([witness](const auto&) { ADD_FAILURE(); });
    self.send(std::string(1 << 20, 'x'), Tag{2}).then([witness](const auto&) { ADD_FAILURE(); });
    kept->region = worker->expose(memory);
    self.fetch_add(kept->region.key(), 1).wait();
    kept->requests.push_back(self.call(add, {}, {}, {}));
    kept->requests.push_back(Stream{self}.read(memory));
    kept->task = worker->spawn(forever);
    kept->text = worker->receive<std::string>(Tag{3});
    settle(*worker);
    ASSERT_TRUE(kept->message);
    for (const int step : order) step == 0 ? context.reset() : step == 1 ? worker.reset() : kept.reset();
    EXPECT_EQ(witness.use_count(), 2);
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(EventLoop, WakesForEveryKindOfWorkAndThenRests) {
  Two t;
  const int fd = t.a.fd();
  int calls = 0;
  t.a.on(add, [&](ActiveMessage&) { ++calls; });
  const auto loop_until = [&](const std::function<bool()>& condition) {
    do {
      ASSERT_TRUE(readable(fd, 60'000));
      t.a.progress();
    } while (!condition());
    settle(t.a);
  };
  for (int round = 1; round <= 50; ++round) {
    const Request plain = t.a.receive({}, Tag{1});
    settle(t.a);
    t.to_a.send({}, Tag{1}).wait();
    // Now and then the service thread gets there first.
    if (round % 10 == 0) await([&] { return plain.done(); });
    loop_until([&] { return plain.done(); });
    t.to_a.invoke(add, {}).wait();
    loop_until([&] { return calls == 2 * round - 1; });
    t.a.after(100us).then([&](const auto&) { ++calls; });
    loop_until([&] { return calls == 2 * round; });
  }
  settle(t.a);
  EXPECT_FALSE(readable(fd, 20));
}

TEST(Connections, AreMadeAndLostInCoroutines) {
  Two t;
  const Listener listener = t.a.listen("127.0.0.1:0");
  std::vector<PeerFailure> lost;
  t.a.on_failure([&](const PeerFailure& failure) { lost.push_back(failure); });
  t.a.on(add, [](ActiveMessage& message) { message.reply(std::string_view{"yes"}); });
  static_cast<void>(listener.next_client());
  for (std::size_t round = 1; round <= 2; ++round) {
    const Connection accepted = t.a.run([&]() -> Task<Connection> {
      auto both = when_all(t.a.dial(listener.address()), listener.next_client());
      const auto [client, server] = co_await both;
      const std::string answer = co_await client.call<std::string>(add, {});
      EXPECT_EQ(answer, "yes");
      co_return server;
    });
    while (lost.size() < round) t.a.progress();
    EXPECT_EQ(lost.back().rank, accepted.id());
    EXPECT_EQ(lost.back().code, Errc::peer_closed);
  }
  {
    Future<Connection> client = t.a.dial(listener.address());
    Future<Connection> server = listener.next_client();
    const Connection near = client.wait();
    const Connection far = server.wait();
    std::array<char, 8> memory{};
    const Region region = t.a.expose(memory);
    near.fetch_add(region.key(), 0).wait();
    far.close();
    near.put(memory, region.key()).detach();
    EXPECT_EQ(outcome(near.flush()), Errc::peer_closed);
    while (lost.size() < 3) t.a.progress();
  }
  Future<Connection> pending = listener.next_client();
  settle(t.a);
  listener.close();
  EXPECT_EQ(pending.result().error(), Errc::closed);
  EXPECT_EQ(t.a.dial(listener.address()).result().error(), Errc::unreachable);
  EXPECT_EQ(lost.size(), 3);
}

}  // namespace
}  // namespace weft::test
