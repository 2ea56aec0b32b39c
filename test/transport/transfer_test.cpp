#include <algorithm>
#include <random>
#include <set>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

/// Every short length, and both sides of each length at which a transport might change its ways.
std::set<std::size_t> boundary_sizes() {
  std::set<std::size_t> sizes;
  for (std::size_t size = 0; size <= 130; ++size) sizes.insert(size);
  for (std::size_t power = 256; power <= 1 << 20; power *= 2)
    sizes.insert({power - 17, power - 16, power - 1, power, power + 1, power + (power / 2) + 3});
  return sizes;
}

enum class Order { receive_first, send_first };

struct Transfer {
  std::size_t size;
  std::size_t capacity = size;
  Order order = Order::receive_first;
  Memory from = Memory::heap;
  Memory to = Memory::heap;
  bool synchronous = false;
};

void send_side(const Party& party, const Transfer& transfer, Tag tag) {
  const auto data = Payload::filled(transfer.size, tag.value, {transfer.from, transfer.size % 7});
  if (transfer.order == Order::receive_first) party.sync();
  Request send = party.peer.send(data, tag, {.synchronous = transfer.synchronous});
  if (transfer.order == Order::send_first) party.sync();
  send.wait();
  EXPECT_TRUE(data.holds(tag.value));
}

void receive_side(const Party& party, const Transfer& transfer, Tag tag) {
  const auto buffer = Payload::blank(transfer.capacity, {transfer.to, transfer.size % 5});
  if (transfer.order == Order::send_first) party.sync();
  Request receive = party.worker.receive(buffer, tag, {.from = party.other});
  if (transfer.order == Order::receive_first) party.sync();
  Envelope envelope;
  ASSERT_EQ(receive.finish(&envelope), transfer.size <= transfer.capacity);
  if (const auto failure = receive.failure()) {
    EXPECT_EQ(failure->code, Errc::truncated) << failure->message;
    EXPECT_EQ(failure->received, transfer.capacity);
    envelope = failure->envelope;
  }
  EXPECT_EQ(envelope.size, transfer.size);
  EXPECT_EQ(envelope.source, party.other);
  EXPECT_EQ(envelope.tag, tag);
  EXPECT_TRUE(buffer.holds(tag.value, std::min(transfer.size, transfer.capacity)));
}

/// The direction changes every third time, as one side of a channel leads.
void run_transfers(const std::vector<Transfer>& transfers) {
  run_pair([&](Party& party) {
    for (std::size_t i = 0; i < transfers.size(); ++i) {
      const Transfer& transfer = transfers[i];
      SCOPED_TRACE(testing::Message{} << "transfer " << i << ": " << transfer.size << " bytes into "
                                      << transfer.capacity);
      ((i / 3 % 2 == 0) == party.first ? send_side : receive_side)(party, transfer, Tag{i});
    }
  });
}

void run_boundary_sizes(Transfer transfer) {
  std::vector<Transfer> transfers;
  for (const std::size_t size : boundary_sizes()) {
    transfer.size = transfer.capacity = size;
    transfers.push_back(transfer);
  }
  run_transfers(transfers);
}

/// Adds a transfer in each order, and between each kind of memory.
void add_variants(std::vector<Transfer>& transfers, Transfer transfer) {
  for (int bits = 0; bits < 8; ++bits) {
    transfer.order = bits & 1 ? Order::send_first : Order::receive_first;
    transfer.from = bits & 2 ? Memory::shared : Memory::heap;
    transfer.to = bits & 4 ? Memory::shared : Memory::heap;
    transfers.push_back(transfer);
  }
}

TEST(Transfer, EverySizeArrivesWhenExpected) { run_boundary_sizes({.size = 0}); }

TEST(Transfer, EverySizeArrivesWhenUnexpected) { run_boundary_sizes({.size = 0, .order = Order::send_first}); }

TEST(Transfer, EverySizeArrivesSynchronously) {
  run_boundary_sizes({.size = 0, .synchronous = true});
  run_boundary_sizes({.size = 0, .order = Order::send_first, .synchronous = true});
}

TEST(Transfer, EverySizeArrivesFromAndToAllocatorMemory) {
  run_boundary_sizes({.size = 0, .from = Memory::shared});
  run_boundary_sizes({.size = 0, .to = Memory::shared});
  run_boundary_sizes({.size = 0, .order = Order::send_first, .from = Memory::shared, .to = Memory::shared});
}

TEST(Transfer, TensOfMebibytesArrive) {
  const std::size_t size = std::max(scaled(24 << 20), large_bytes) + 11;
  run_transfers({{.size = size}, {.size = size, .from = Memory::shared, .to = Memory::shared}});
}

TEST(Transfer, AShortMessageLeavesTheRestOfTheBufferAlone) {
  std::vector<Transfer> transfers;
  for (const std::size_t size : path_sizes) add_variants(transfers, {.size = size, .capacity = size + 4099});
  run_transfers(transfers);
}

TEST(Transfer, TruncationFillsTheBufferAndNoMore) {
  std::vector<Transfer> transfers;
  for (const std::size_t size : path_sizes) {
    for (const std::size_t capacity : {std::size_t{0}, std::size_t{1}, size / 2, size - 1})
      add_variants(transfers, {.size = size, .capacity = capacity, .synchronous = capacity % 3 == 1});
  }
  run_transfers(transfers);
}

TEST(Transfer, AFinishedSendNoLongerNeedsItsBuffer) {
  run_pair([](Party& party) {
    for (const Memory memory : {Memory::heap, Memory::shared}) {
      for (const std::size_t size : path_sizes) {
        auto data = party.first ? Payload::filled(size, size, {memory}) : Payload::blank(size, {memory});
        (party.first ? party.peer.send(data, Tag{1}) : party.worker.receive(data, Tag{1})).wait();
        EXPECT_TRUE(data.holds(size));
        data.clear();
        party.sync();
        EXPECT_TRUE(data.is_blank());
      }
    }
  });
}

TEST(Transfer, ManyLargeMessagesFinishWhenReceivedInAnyOrder) {
  run_pair([](Party& party) {
    std::vector<Payload> buffers;
    std::vector<Request> requests;
    constexpr std::size_t count = 40;
    for (std::size_t i = 0; i < count; ++i) {
      const Payload::Place place{i % 3 == 0 ? Memory::shared : Memory::heap, i};
      buffers.push_back(Payload::filled(300'000 + i, i, place));
      requests.push_back(party.peer.send(buffers.back(), Tag{i}));
      buffers.push_back(Payload::blank(300'000 + i, place));
    }
    party.sync();
    for (std::size_t step = 0; step < count; ++step)
      requests.push_back(party.worker.receive(buffers[(2 * (step * 7 % count)) + 1], Tag{step * 7 % count}));
    wait_all(requests);
    for (std::size_t i = 0; i < buffers.size(); ++i) EXPECT_TRUE(buffers[i].holds(i / 2)) << i;
  });
}

TEST(Transfer, PayloadsThatLookLikeHeadersAreOnlyPayloads) {
  run_pair([](Party& party) {
    std::minstd_rand random{7};
    for (std::size_t i = 0; i < scaled(3000); ++i) {
      // Small numbers in the low bytes of a word are what a frame's kind and size look like.
      std::vector<std::uint64_t> words(random() % 40);
      for (auto& word : words) word = (random() % 256) | (random() % 3 * 8 << 8);
      std::vector<std::uint64_t> got(words.size());
      if (party.first) party.peer.send(words, Tag{i}).wait();
      if (party.first) continue;
      ASSERT_EQ(party.worker.receive(got, any_tag).wait().tag, Tag{i});
      ASSERT_EQ(got, words);
    }
  });
}

}  // namespace
}  // namespace weft::test
