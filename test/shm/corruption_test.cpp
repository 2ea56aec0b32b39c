// What a peer with a stray pointer might leave in shared memory. Each must fail the link, with no crash and no spin.

#include <gtest/gtest.h>

#include <barrier>

#include "core/group/group_access.hpp"
#include "core/group/group_state.hpp"
#include "core/worker/sleeping.hpp"
#include "shm/channel.hpp"
#include "test/support/cluster.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::shm {
namespace {

/// The sending side of a channel that holds the baton.
struct Vandal {
  RingWriter& writer;
  std::uint64_t parity;
  std::function<void()> ring_bell;

  [[nodiscard]] std::byte* ring() const { return writer.next() - writer.offset(); }

  /// The layout starts on a page, which tells which of the two lanes this is.
  [[nodiscard]] Baton& baton() const {
    std::byte* start = ring() - offsetof(Lane, ring) - offsetof(ChannelLayout, lanes);
    if (reinterpret_cast<std::uintptr_t>(start) % detail::page_bytes() != 0) start -= sizeof(Lane);
    return reinterpret_cast<ChannelLayout*>(start)->baton;
  }

  /// Publishes a record for the receive with tag 1.
  void write(FrameKind kind, std::size_t size, std::uint64_t flags = 0, std::uint64_t payload = 0) const {
    const std::array<std::uint64_t, 2> rest{1, payload};
    std::memcpy(writer.next() + sizeof(std::uint64_t), rest.data(), sizeof rest);
    const std::uint64_t word = FrameHeader::make(kind, flags & compact_flag ? 1 : 0, 0, size).word;
    writer.publish(writer.next(), (word | parity) ^ flags, record_bytes(sizeof payload));
  }

  void pass_baton(std::size_t size, std::uint32_t ring_offset) const {
    baton().header = FrameHeader::make(FrameKind::eager, 0, 1, size);
    baton().ring_offset = static_cast<std::uint16_t>(ring_offset);
    baton().turn.fetch_add(1, std::memory_order_release);
  }
};

void vandalise(const Worker& worker, const std::function<void(const Vandal&)>& damage) {
  detail::Link& link = *detail::GroupAccess::state(worker).route(0, 0)->link;
  const detail::Hold hold{link.worker};
  auto& channel = static_cast<ShmChannel&>(*link.channel);
  // Too long for the baton. The first shows the parity, and the second rings the bell.
  const auto send_sound_record = [&] {
    const std::array<std::byte, 48> bytes{};
    EXPECT_TRUE(channel.send(FrameHeader::make(FrameKind::eager, 0, 7, bytes.size()), bytes.data()));
  };
  std::byte* const sound = channel.writer().next();
  send_sound_record();
  damage(
      {.writer = channel.writer(), .parity = first_word(sound).load() & parity_flag, .ring_bell = send_sound_record});
  send_sound_record();
}

void expect_refusal(const std::function<void(const Vandal&)>& damage) {
  std::barrier step{2};
  test::run_cluster(2, {}, [&](const Context& context) {
    const Worker worker{context};
    if (context.rank() == 1) {
      worker.peer(0).send({}, Tag{9}).wait();
      worker.receive({}, Tag{9}).wait();
      vandalise(worker, damage);
      return step.arrive_and_wait();
    }
    const auto buffer = test::Payload::blank(ring_bytes);
    Request receive = worker.receive(buffer, Tag{1}, {.from = 1});
    worker.receive({}, Tag{9}).wait();
    worker.peer(1).send({}, Tag{9}).wait();
    EXPECT_TRUE(test::throws(Errc::protocol, "rank 1 wrote a malformed record",
                             [&] { static_cast<void>(receive.wait_for(std::chrono::seconds{20})); }));
    EXPECT_TRUE(buffer.is_blank());
    step.arrive_and_wait();
  });
}

TEST(CorruptRecord, ThatIsLongerThanTheRing) {
  for (const std::size_t size : {ring_bytes - 16, std::size_t{0xff'ffff}}) {
    for (const std::uint64_t flags : {std::uint64_t{0}, compact_flag, bulk_flag})
      expect_refusal([&](const Vandal& vandal) { vandal.write(FrameKind::eager, size, flags); });
  }
}

TEST(CorruptRecord, ThatPointsOutsideTheBulkPool) {
  for (const std::uint64_t offset : {sizeof(PortLayout::pool) - 99, ~std::uint64_t{49}})
    expect_refusal([&](const Vandal& vandal) { vandal.write(FrameKind::eager, 100, bulk_flag, offset); });
}

TEST(CorruptRecord, ThatFollowsABatonWhichWasNeverPassed) {
  expect_refusal([](const Vandal& vandal) { vandal.write(FrameKind::eager, 8, parity_flag); });
}

TEST(CorruptRecord, ThatIsAnInvitationOfTheWrongLength) {
  expect_refusal([](const Vandal& vandal) { vandal.write(invite_kind, 8); });
}

TEST(CorruptRecord, ThatEndsALapAtItsStart) {
  expect_refusal([](const Vandal& vandal) {
    // The reader must be past the first record before that is overwritten.
    vandal.write(FrameKind::more, 0, bulk_flag);
    const std::uint64_t end = vandal.writer.position();
    vandal.ring_bell();
    test::await([&] { return vandal.writer.passed(end); });
    first_word(vandal.ring()).store(FrameHeader::make_word(skip_kind) | vandal.parity);
    vandal.write(skip_kind, 0);
  });
}

TEST(CorruptBaton, ThatIsLongerThanItsLine) {
  expect_refusal([](const Vandal& vandal) {
    vandal.pass_baton(41, vandal.writer.offset());
    vandal.write(FrameKind::eager, 8, parity_flag);
  });
}

TEST(CorruptBaton, ThatWaitsForRecordsWhichWereNeverWritten) {
  expect_refusal([](const Vandal& vandal) { vandal.pass_baton(8, 5000); });
}

}  // namespace
}  // namespace weft::shm
