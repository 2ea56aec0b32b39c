// What a peer with a bug might send. The frames go straight to its channel, past its own protocol code.

#include <gtest/gtest.h>

#include <barrier>

#include "core/base/wire.hpp"
#include "core/group/group_access.hpp"
#include "core/group/group_state.hpp"
#include "core/worker/sleeping.hpp"
#include "test/support/cluster.hpp"
#include "test/support/payload.hpp"

namespace weft::detail {
namespace {

using test::outcome;
using test::Payload;

struct Frame {
  FrameKind kind;
  std::uint64_t tag = 0;
  std::string payload{};
};

Link& link_to(const Worker& worker, int rank) { return *GroupAccess::state(worker).route(rank, 0)->link; }

/// Rank 0 has a send on offer and receives posted for tags 1 and 2. All must fail, with nothing written out of bounds.
/// `frames` is given the number of that send, and of the receive for tag 1.
void expect_refusal(const std::function<std::vector<Frame>(std::uint64_t send, std::uint64_t receive)>& frames) {
  std::barrier step{2};
  std::vector<Frame> script;
  test::run_cluster(2, {}, [&](const Context& context) {
    const Worker worker{context};
    Request hello = worker.peer(1 - context.rank()).send({}, Tag{9});
    worker.receive({}, Tag{9}).wait();
    hello.wait();
    if (context.rank() == 1) {
      worker.probe(Tag{8});
      step.arrive_and_wait();
      Link& link = link_to(worker, 0);
      const Hold hold{link.worker};
      for (const Frame& frame : script)
        EXPECT_TRUE(link.channel->send(FrameHeader::make(frame.kind, 0, frame.tag, frame.payload.size()),
                                       frame.payload.data()));
      return;
    }
    const auto data = Payload::filled(100, 1);
    const auto buffer = Payload::blank(100);
    std::array requests{worker.peer(1).send(data, Tag{8}, {.synchronous = true}),
                        worker.receive(buffer, Tag{1}, {.from = 1}), worker.receive({}, Tag{2}, {.from = 1})};
    const auto number = [&](int i) { return reinterpret_cast<const Operation*>(requests.at(i).handle())->id; };
    script = frames(number(0), number(1));
    step.arrive_and_wait();
    for (Request& request : requests) EXPECT_EQ(outcome(request), Errc::protocol);
    const std::string why = requests[0].failure().value().message;
    EXPECT_TRUE(why.starts_with("rank 1 sent")) << why;
    EXPECT_TRUE(buffer.is_blank());
  });
}

void expect_refusal(const std::vector<Frame>& frames) {
  SCOPED_TRACE(testing::Message{} << "a last frame of kind " << static_cast<int>(frames.back().kind) << " with "
                                  << frames.back().payload.size() << " bytes");
  expect_refusal([&](std::uint64_t, std::uint64_t) { return frames; });
}

std::string length(std::uint64_t bytes) { return pack(bytes); }

TEST(MalformedFrame, OfNoKnownKind) {
  expect_refusal({{static_cast<FrameKind>(23)}});
  expect_refusal({{static_cast<FrameKind>(31), 0, "bytes"}});
}

TEST(MalformedFrame, WithAPayloadOfTheWrongLength) {
  expect_refusal({{FrameKind::begin, 1, "abc"}});
  expect_refusal({{FrameKind::offer, 1, "abc"}});
  expect_refusal({{FrameKind::offer, 1, pack(Offer{50, 0, Offer::Form::whole}) + "abc"}});
  expect_refusal({{FrameKind::offer, 1, pack(Offer{50, 0, Offer::Form::exposed})}});
  expect_refusal([](std::uint64_t send, std::uint64_t) { return std::vector<Frame>{{FrameKind::clear, send, "abc"}}; });
}

TEST(MalformedFrame, AnOfferOfNoKnownForm) {
  expect_refusal({{FrameKind::offer, 1, pack(Offer{50, 0, Offer::Form{7}})}});
}

TEST(MalformedFrame, WithMoreBytesThanWereAnnounced) {
  expect_refusal({{FrameKind::more, 0, "abc"}});
  expect_refusal({{FrameKind::begin, 1, length(2)}, {FrameKind::more, 0, "abc"}});
  expect_refusal([](std::uint64_t, std::uint64_t receive) {
    return std::vector<Frame>{{FrameKind::offer, 1, pack(Offer{500, 77, Offer::Form::bare})},
                              {FrameKind::data, receive, std::string(101, 'x')}};
  });
}

TEST(MalformedFrame, ThatStartsAMessageInsideAnother) {
  expect_refusal({{FrameKind::begin, 5, length(9)}, {FrameKind::begin, 1, length(9)}});
}

TEST(MalformedFrame, ThatNamesNoSuchOperation) {
  for (const FrameKind kind : {FrameKind::data, FrameKind::done, FrameKind::reject}) expect_refusal({{kind, ~0ULL}});
  expect_refusal([](std::uint64_t, std::uint64_t receive) { return std::vector<Frame>{{FrameKind::done, receive}}; });
  expect_refusal([](std::uint64_t send, std::uint64_t) { return std::vector<Frame>{{FrameKind::data, send, "abc"}}; });
}

TEST(MalformedFrame, ThatAsksForMoreThanWasOffered) {
  expect_refusal([](std::uint64_t send, std::uint64_t) {
    return std::vector<Frame>{{FrameKind::clear, send, pack(Clearance{0, 101})}};
  });
}

TEST(MalformedFrame, ThatAbusesCredit) {
  expect_refusal({{FrameKind::credit, ~0ULL}});
  expect_refusal({{FrameKind::begin, 5, length(~0ULL)}});
  expect_refusal({{FrameKind::begin, 5, length(200'000)}});
}

TEST(MalformedFrame, IsTheLastToBeDelivered) {
  expect_refusal({{FrameKind::more, 0, "abc"}, {FrameKind::eager, 1, "abc"}, {FrameKind::eager, 2}});
}

}  // namespace
}  // namespace weft::detail
