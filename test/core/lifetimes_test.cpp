#include <gtest/gtest.h>

#include <latch>
#include <stdexcept>
#include <thread>

#include "api/assembly.hpp"
#include "core/group/group_access.hpp"
#include "test/support/payload.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(Lifetimes, RequestsFinishAfterTheirGroupAndWorkerHaveEnded) {
  const Context context;
  const auto data = Payload::filled(100'000, 1);
  const auto buffer = Payload::blank(100'000);
  std::vector<Request> requests;
  std::weak_ptr<void> attached;
  {
    const Group group = Worker{context}.self();
    const auto attachment = std::make_shared<int>();
    group.attach(attachment);
    attached = attachment;
    requests.push_back(group.receive(buffer, Tag{1}));
    requests.push_back(group.receive({}, Tag{2}));
    requests.push_back(group.peer(0).send(data, Tag{1}));
  }
  const Worker successor{context};
  const auto churn = [&] {
    for (int i = 0; i < 100; ++i) static_cast<void>(successor.self());
  };
  churn();
  EXPECT_EQ(requests[0].wait().source, 0);
  EXPECT_TRUE(buffer.holds(1));
  requests[1].cancel();
  EXPECT_EQ(requests[1].failure().value().attachment, attached.lock());
  EXPECT_FALSE(attached.expired());
  requests.clear();
  churn();
  EXPECT_TRUE(attached.expired());
}

TEST(Lifetimes, GroupsKeepTheirMessagesApart) {
  const Context context;
  const Worker worker{context};
  std::vector<Group> groups(100, worker);
  for (std::size_t i = 1; i < groups.size(); ++i) groups[i] = worker.self();
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i].peer(0).send(one(i), Tag{1}).wait();
  for (std::size_t i = groups.size(), got = 0; i-- != 0;) {
    groups[i].receive(one(got), any_tag).wait();
    EXPECT_EQ(got, i);
  }
}

TEST(Lifetimes, AMessageIsKeptBetweenTwoWorkersOfOneIndex) {
  const Context context;
  Worker{context}.peer(0).send({}, Tag{4}).wait();
  EXPECT_EQ(Worker{context}.receive({}, any_tag).wait().tag, Tag{4});
}

/// What is left of a context that has ended.
struct Remains {
  std::optional<Worker> worker;
  std::vector<Request> pending;
  Request finished;
  std::optional<Message> claimed;
};

void leave_behind(Remains& remains, const Context& context, const Payload& data) {
  const Worker& worker = remains.worker.emplace(context);
  worker.peer(0).send(data, Tag{4}).detach();
  remains.claimed = worker.claim(Tag{4});
  remains.finished = worker.receive({}, Tag{3});
  worker.peer(0).send({}, Tag{3}).wait();
  remains.pending.push_back(worker.receive({}, Tag{1}));
  remains.pending.push_back(worker.receive({}, Tag{1}, {.from = worker.peer(0, 1)}));
  remains.pending.push_back(worker.peer(0).send(data, Tag{2}));
  remains.pending.push_back(worker.peer(0, 1).send(data, Tag{2}));
}

void check_remains(Remains& remains) {
  const Worker worker = *std::exchange(remains.worker, {});
  EXPECT_TRUE(throws(Errc::closed, "", [&] { worker.peer(0).send({}, Tag{1}).wait(); }));
  EXPECT_TRUE(throws(Errc::closed, "", [&] { worker.peer(0, 9).send({}, Tag{1}).wait(); }));
  EXPECT_TRUE(throws(Errc::closed, "", [&] { worker.receive({}, Tag{1}).wait(); }));
  EXPECT_TRUE(throws(Errc::closed, "", [&] { static_cast<void>(worker.try_probe(Tag{1})); }));
  EXPECT_FALSE(worker.progress());
}

/// Stops a thread that asks for the time, once, as a preemption might.
struct StallingClock final : detail::Clock {
  [[nodiscard]] detail::Time now() const noexcept override {
    if (std::latch* steps = std::exchange(stall, nullptr)) {
      steps[0].count_down();
      steps[1].wait();
    }
    return std::chrono::steady_clock::now();
  }
  static inline thread_local std::latch* stall = nullptr;
};

TEST(Lifetimes, AWaitThatIsUnderWayOutlivesItsContext) {
  detail::Environment environment = detail::system_environment({});
  environment.launcher = detail::find_launcher({});
  environment.clock = std::make_shared<StallingClock>();
  const std::weak_ptr clock = environment.clock;
  std::optional context{detail::GroupAccess::context(detail::Engine::start({}, std::move(environment)))};
  Request pending = Worker{*context}.receive({}, Tag{1});
  std::array steps{std::latch{1}, std::latch{1}};
  const std::jthread waiter{[&] {
    StallingClock::stall = steps.data();
    EXPECT_TRUE(throws(Errc::closed, "", [&] { static_cast<void>(pending.wait_for(1h)); }));
  }};
  steps[0].wait();
  context.reset();
  EXPECT_FALSE(clock.expired());
  steps[1].count_down();
}

TEST(Lifetimes, RequestsAndWorkersOutliveTheirContext) {
  const auto data = Payload::filled(100'000, 1);
  for (const bool unwinds : {false, true}) {
    Remains remains;
    try {
      const Context context;
      leave_behind(remains, context, data);
      if (unwinds) throw std::domain_error{"the program's own"};
    } catch (const std::domain_error&) {
      EXPECT_TRUE(unwinds);
    }
    check_remains(remains);
    static_cast<void>(Context{});
    for (Request& request : remains.pending) {
      EXPECT_TRUE(request.test());
      EXPECT_FALSE(request.failure().value().message.empty());
    }
    EXPECT_EQ(remains.finished.wait().tag, Tag{3});
    const auto buffer = Payload::blank(data.size());
    EXPECT_EQ(outcome(std::move(*remains.claimed).receive(buffer)), Errc::closed);
    EXPECT_TRUE(buffer.is_blank());
  }
}

TEST(Lifetimes, ContextsThatOverlapShareOnePresence) {
  std::optional<Context> first{std::in_place};
  const Context second;
  const Worker sender{*first};
  const Worker receiver{second};
  first.reset();
  sender.peer(0, receiver.worker_index()).send({}, Tag{1}).wait();
  EXPECT_EQ(receiver.receive({}, Tag{1}).wait().worker, sender.worker_index());

  Settings other = second.settings();
  ++other.spin_us;
  EXPECT_TRUE(throws(Errc::bad_setting, "other settings", [&] { Context{other}; }));
  receiver.peer(0).send({}, Tag{1}).wait();
}

TEST(Lifetimes, ThreadsMakeAndEndContextsAtOnce) {
  std::vector<std::jthread> threads(3);
  for (int index = 0; index < 3; ++index) {
    threads[index] = std::jthread{[index] {
      for (int round = 0; round < 50; ++round) {
        const Context context;
        const Worker worker{context, {.index = index}};
        Request send = worker.peer(0).send({}, Tag{1}, {.synchronous = true});
        EXPECT_EQ(worker.receive({}, Tag{1}).wait().worker, index);
        send.wait();
      }
    }};
  }
}

TEST(Waiting, ATimeoutEndsTheWaitAndNotTheOperation) {
  const Context context;
  const Worker worker{context};
  Request receive = worker.receive({}, Tag{1});
  for (const auto timeout : {std::chrono::nanoseconds::min(), 0ns, 2'000'000ns})
    EXPECT_FALSE(receive.wait_for(timeout));
  Request send = worker.peer(0).send({}, Tag{1}, {.synchronous = true});
  EXPECT_TRUE(receive.wait_for(std::chrono::nanoseconds::max()));
  EXPECT_FALSE(receive);
}

TEST(Waiting, ForAllConsumesAllAndThrowsForTheFirstFailure) {
  const Context context;
  const Worker worker{context};
  int small = 0;
  const long large = 0;
  std::array requests{Request{}, worker.receive(one(small), Tag{1}), worker.receive({}, Tag{2}),
                      worker.peer(0).send(one(large), Tag{1})};
  requests[2].cancel();
  EXPECT_TRUE(throws(Errc::truncated, "8 bytes from rank 0 with tag 1 does not fit a buffer of 4",
                     [&] { wait_all(requests); }));
  EXPECT_EQ(wait_any(requests), std::nullopt);
}

TEST(BadInput, IsAnErrorThatNamesItsCause) {
  const Context context;
  const Worker worker{context};
  const auto refused = [](std::string_view words, const std::function<void()>& call) {
    EXPECT_TRUE(throws(Errc::invalid_argument, words, call)) << words;
  };
  refused("rank 1 ", [&] { worker.peer(1).send({}, Tag{1}).wait(); });
  refused("rank -1 ", [&] { worker.peer(-1).send({}, Tag{1}).wait(); });
  refused("rank -2 ", [&] { worker.receive({}, Tag{1}, {.from = -2}).wait(); });
  refused("rank 7 ", [&] { worker.probe(Tag{1}, {.from = 7}); });
  refused("rank 7 ", [&] { static_cast<void>(worker.job_rank(7)); });
  refused("index -1 ", [&] { worker.peer(0, -1).send({}, Tag{1}).wait(); });
  refused("index 1024 ", [&] { Worker{context, {.index = max_workers}}; });
  refused("in use", [&] { Worker{context, {.index = 0}}; });
  refused("any_tag", [&] { worker.peer(0).send({}, any_tag).wait(); });
  refused("null", [&] { worker.peer(0).send({nullptr, 1}, Tag{1}).wait(); });
  refused("null", [&] { worker.receive({nullptr, 1}, Tag{1}).wait(); });
  refused("another group", [&] { worker.self().receive({}, Tag{1}, {.from = worker.peer(0)}).wait(); });
  refused("2 envelopes for 0", [] {
    std::array<Envelope, 2> envelopes;
    wait_all({}, envelopes);
  });
  refused("already been received", [] { Message{Request::empty_handle}.receive({}).wait(); });

  // A negative count that was converted to a size.
  const char byte = 0;
  refused("bytes", [&] { worker.peer(0).send({&byte, static_cast<std::size_t>(-1)}, Tag{1}).detach(); });
  EXPECT_FALSE(worker.try_probe(any_tag));
}

}  // namespace
}  // namespace weft::test
