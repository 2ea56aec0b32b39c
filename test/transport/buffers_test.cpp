// Lists of buffers, containers and byte streams.

#include <random>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

/// The payload cut at random places, some parts empty.
template <class AnyBuffer>
std::vector<AnyBuffer> cut(const Payload& whole, unsigned seed) {
  std::minstd_rand random{seed};
  std::vector<AnyBuffer> parts;
  for (std::size_t at = 0; at < whole.size(); at += parts.back().size)
    parts.emplace_back(whole.data() + at, std::min<std::size_t>(random() % (whole.size() / 5 + 2), whole.size() - at));
  return parts;
}

TEST(Buffers, ListsOfAnyShapeMeetEachOtherAndPlainMemory) {
  run_pair([](Party& p) {
    for (const std::size_t size : path_sizes) {
      for (const unsigned way : {1, 2, 3, 7}) {
        const bool synchronous = (way & 4) != 0;
        const Payload data = p.first ? Payload::filled(size, way) : Payload::blank(size);
        if (p.first) {
          (way & 1 ? p.peer.send(gather(cut<ConstBuffer>(data, 1)), Tag{1}, {synchronous}) : p.peer.send(data, Tag{1}))
              .wait();
          continue;
        }
        (way & 2 ? p.worker.receive(scatter(cut<Buffer>(data, 2)), Tag{1}) : p.worker.receive(data, Tag{1})).wait();
        EXPECT_TRUE(data.holds(way)) << size << " bytes, way " << way;
      }
    }
  });
}

TEST(Buffers, AListThatIsTooShortGetsTheStart) {
  run_pair([](Party& p) {
    for (const std::size_t size : path_sizes) {
      const Payload data = p.first ? Payload::filled(size, 1) : Payload::blank(size - 1);
      if (p.first) {
        p.peer.send(data, Tag{1}).wait();
        continue;
      }
      EXPECT_EQ(outcome(p.worker.claim(Tag{1}).receive(scatter(cut<Buffer>(data, 2)))), Errc::truncated);
      EXPECT_TRUE(data.holds(1));
      EXPECT_TRUE(throws(Errc::invalid_argument, "scatter", [&] { p.worker.receive(gather({data}), Tag{1}).wait(); }));
    }
  });
}

TEST(Buffers, AContainerTravelsWithItsRequestAndGrowsToTheMessage) {
  run_pair([](Party& p) {
    if (p.first) {
      for (const std::size_t size : path_sizes) p.peer.send(std::string(size, 'x'), Tag{size}).detach();
      EXPECT_EQ(p.peer.send(std::vector{1, 2}, Tag{1}).wait(), (std::vector{1, 2}));
      p.peer.send(std::string{"five!"}, Tag{2}).detach();
      return p.sync();
    }
    std::vector<Future<Received<std::string>>> texts;
    for (std::size_t i = 0; i < path_sizes.size(); ++i) texts.push_back(p.worker.receive<std::string>(any_tag));
    for (std::size_t i = 0; i < path_sizes.size(); ++i) {
      const auto [text, envelope] = texts[i].wait();
      EXPECT_EQ(text, std::string(path_sizes[i], 'x'));
      EXPECT_EQ(envelope.tag, Tag{path_sizes[i]});
    }
    EXPECT_EQ(p.worker.receive(std::array<int, 3>{}, Tag{1}).wait().data, (std::array{1, 2, 0}));
    EXPECT_EQ(p.worker.receive<std::vector<int>>(Tag{2}).result().error(), Errc::truncated);
    p.sync();
  });
}

TEST(Stream, BytesArriveInOrderHoweverTheyAreCut) {
  run_pair([](Party& p) {
    const Stream stream{p.peer};
    for (const std::size_t size : {std::size_t{100}, std::size_t{70'000}, 3 * large_bytes}) {
      const Payload out = Payload::filled(size, p.rank.index);
      const Payload in = Payload::blank(size);
      std::vector<Request> requests;
      for (const ConstBuffer part : cut<ConstBuffer>(out, 3)) requests.push_back(stream.write(part));
      if (p.first) {
        for (const Buffer part : cut<Buffer>(in, 4)) requests.push_back(stream.read(part));
      } else {
        for (std::size_t at = 0; at < size;) at += stream.read_some({in.data() + at, size - at}).wait().size;
      }
      wait_all(requests);
      EXPECT_TRUE(in.holds(p.other));
    }
    stream.write(std::string_view{"end"}).wait();
    stream.close();
    EXPECT_TRUE(throws(Errc::invalid_argument, "closed", [&] { stream.write({}).wait(); }));
    std::array<char, 8> last{};
    EXPECT_EQ(stream.read(last).wait().size, 3);
    EXPECT_EQ(stream.read_some(last).wait().size, 0);
  });
}

TEST(Stream, ACancelledReadLosesNothingAndADeathIsNoEnd) {
  run_connected({.killed = 1}, [](Party& p) {
    const Stream stream{p.peer, Tag{3}};
    std::array<char, 4> got{};
    if (p.first) {
      Request oldest = stream.read(got);
      Request queued = stream.read(got);
      queued.cancel();
      EXPECT_EQ(outcome(queued), Errc::cancelled);
      oldest.cancel();
      EXPECT_EQ(outcome(oldest), Errc::cancelled);
    }
    p.sync();
    if (!p.first) stream.write(std::string_view{"abcdef"}).wait();
    p.sync();
    if (!p.first) return await([] { return false; });
    p.rank.kill(1);
    EXPECT_EQ(stream.read(got).wait().size, 4);
    EXPECT_EQ(stream.read_some(got).wait().size, 2);
    EXPECT_EQ(got[1], 'f');
    EXPECT_EQ(outcome(stream.read_some(got)), Errc::peer_failed);
  });
}

TEST(Counters, TellMessagesBytesAndProtocol) {
  run_strangers({}, [](Party& p) {
    const Payload data = Payload::blank(large_bytes);
    for (const std::size_t size : {std::size_t{10}, std::size_t{20}, large_bytes})
      (p.first ? p.peer.send({data.data(), size}, Tag{1}) : p.worker.receive(data, Tag{1})).wait();
    for (const auto& counters : {p.peer.counters(), p.worker.counters()}) {
      EXPECT_EQ(counter(counters, p.first ? "sent_messages" : "received_messages"), 3);
      EXPECT_EQ(counter(counters, p.first ? "sent_bytes" : "received_bytes"), large_bytes + 30);
      EXPECT_EQ(counter(counters, "sent_eager"), p.first ? 2 : 0);
      EXPECT_EQ(counter(counters, "sent_rendezvous"), p.first ? 1 : 0);
    }
  });
}

}  // namespace
}  // namespace weft::test
