#include "shm/ring.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "shm/bulk_pool.hpp"

namespace weft::shm {
namespace {

/// Both ends of a ring in one thread, and what the reader should see.
struct Ring {
  bool write(std::size_t size) {
    const std::size_t bytes = record_bytes(size);
    if (!writer.fits(bytes) && !writer.make_room(bytes, 0)) return false;
    // Every word of the payload, and the tag, would pass for the start of a record.
    const std::uint64_t word = FrameHeader::make(FrameKind::eager, ++serial, 0, size).word;
    const std::vector<std::uint64_t> payload((size / 8) + 2, word);
    std::memcpy(writer.next() + sizeof word, payload.data(), sizeof word + size);
    writer.publish(writer.next(), word, bytes);
    unread.push_back(word);
    return true;
  }

  /// Reads a record if there is one, and returns whether the writer is to be woken.
  bool read() {
    if (FrameHeader{reader.peek()}.kind() == skip_kind) reader.start_lap();
    const std::uint64_t word = reader.peek();
    EXPECT_EQ(word, unread.empty() ? 0 : unread.front());
    if (word != 0 && !unread.empty()) {
      const std::size_t size = FrameHeader{word}.size();
      const std::vector<std::uint64_t> payload((size / 8) + 1, word);
      EXPECT_LT(reader.next() + record_bytes(size), reader.end());
      EXPECT_EQ(word_of(reader.next(), 1), word);
      EXPECT_EQ(std::memcmp(reader.next() + sizeof(FrameHeader), payload.data(), size), 0);
      reader.advance_to(reader.next() + record_bytes(size));
      unread.pop_front();
    }
    return reader.owes_room() && reader.release(false);
  }

  bool drain() {
    bool woken = false;
    while (!unread.empty() && !testing::Test::HasFailure()) woken |= read();
    return read() || woken;  // The end of a lap may follow the last record.
  }

  std::unique_ptr<Lane> lane = std::make_unique<Lane>();
  RingWriter writer{*lane};
  RingReader reader{*lane};
  std::deque<std::uint64_t> unread;
  std::uint32_t serial = 0;
};

TEST(Ring, StaleBytesNeverReadAsARecordAndNoneIsOverwritten) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random{seed};
    Ring ring;
    const std::size_t longest = std::array<std::size_t, 4>{1, 100, 2000, frame_limit_bytes + 1}.at(seed % 4);
    while (ring.reader.position() < 5 * ring_bytes) {
      random() % 5 < 2 + (seed % 3) && ring.write(random() % longest) ? false : ring.read();
      ASSERT_FALSE(HasFailure()) << "seed " << seed;
    }
  }
}

TEST(Ring, ARefusedWriterIsAlwaysWokenAndThenHasRoom) {
  std::mt19937 random{1};
  Ring ring;
  for (int round = 0; round < 500; ++round) {
    std::size_t size = 0;
    do {
      size = random() % 4 == 0 ? frame_limit_bytes : random() % 3000;
    } while (ring.write(size));
    // A writer that is woken to find that it must first end the lap waits once more.
    for (int waits = 0; !ring.write(size); ++waits) {
      ASSERT_LT(waits, 2);
      ring.writer.want_room();
      ASSERT_FALSE(ring.writer.reader_moved());
      ASSERT_TRUE(ring.drain()) << "round " << round;
    }
  }
}

TEST(Ring, AWriterDoesNotSleepOnRoomThatHasJustCome) {
  Ring ring;
  while (ring.write(100)) {
  }
  EXPECT_FALSE(ring.drain());
  EXPECT_TRUE(ring.writer.reader_moved());
}

TEST(Ring, AReaderThatLiesCannotLeadTheWriterOutside) {
  Ring ring;
  for (const std::uint64_t head : {~0ULL, 0ULL, 1ULL << 63, 12'345ULL}) {
    ring.lane->head = head;
    for (int i = 0; i < 100 && ring.write(1000); ++i) ASSERT_LE(ring.writer.offset(), ring_bytes - 8);
  }
}

class Bulk : public testing::Test {
 protected:
  struct User {
    explicit User(BulkPool& of) : share{of, ring.writer} {}
    Ring ring;
    BulkPool::Share share;
    std::deque<std::pair<std::size_t, std::size_t>> extents;
  };

  /// Fails the test if the bytes overlap any that a reader has yet to read.
  bool send(User& user, std::size_t size) {
    constexpr std::size_t bytes = record_bytes(8);
    RingWriter& writer = user.ring.writer;
    if (user.share.must_wait(size) || !(writer.fits(bytes) || writer.make_room(bytes, 0))) return false;
    const auto offset = user.share.take(size, writer.position() + bytes);
    if (!offset) return false;
    EXPECT_LE(*offset + size, sizeof(PortLayout::pool));
    for (const User& other : users) {
      for (const auto& [start, length] : other.extents)
        EXPECT_TRUE(*offset >= start + length || *offset + size <= start);
    }
    user.extents.emplace_back(*offset, size);
    return user.ring.write(8);
  }

  static void receive(User& user) {
    if (user.extents.empty()) return;
    user.extents.pop_front();
    user.ring.read();
    static_cast<void>(user.ring.reader.release(false));
  }

  std::size_t fill(User& user) {
    while (send(user, frame_limit_bytes)) {
    }
    return user.extents.size() * frame_limit_bytes;
  }

  Fd file = make_segment("test", sizeof(PortLayout));
  const Mapping mapping{file, sizeof(PortLayout)};
  BulkPool pool{file, mapping};
  std::deque<User> users;
};

TEST_F(Bulk, NeverHandsOutBytesThatAreUnread) {
  std::mt19937 random{1};
  while (users.size() < 4) users.emplace_back(pool);
  for (int step = 0; step < 4000 && !HasFailure(); ++step) {
    User& user = users[random() % 4];
    const bool filling = step / 1000 % 2 == 0;
    if (random() % 4 < (filling ? 1U : 3U) || !send(user, 4096 + (random() % (frame_limit_bytes - 4095))))
      receive(user);
  }
}

TEST_F(Bulk, OneStoppedReaderHoldsOnlyItsShareAndAllComesBack) {
  EXPECT_LT(fill(users.emplace_back(pool)), sizeof(PortLayout::pool) / 2);
  std::size_t held = users[0].extents.size() * frame_limit_bytes;
  while (users.size() < 8) held += fill(users.emplace_back(pool));
  EXPECT_EQ(held, sizeof(PortLayout::pool));
  while (!users[0].extents.empty()) receive(users[0]);
  EXPECT_GT(fill(users.back()), 0);
}

TEST_F(Bulk, BlocksOfAClosedChannelComeBackOnlyIfItsReaderIsGone) {
  while (users.size() < 8) fill(users.emplace_back(pool));
  users[0].share.leave(false);
  EXPECT_EQ(fill(users.back()), 0);
  users[1].share.leave(true);
  users[1].extents.clear();
  EXPECT_GT(fill(users.back()), 0);
}

}  // namespace
}  // namespace weft::shm
