#include "test/support/payload.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <random>
#include <span>
#include <vector>

namespace weft::test {
namespace {

constexpr std::size_t guard_bytes = 64;
constexpr int blank_byte = 0xa5;

/// A prime, so that bytes misplaced by any number of pieces, pages or laps differ from the right ones.
constexpr std::size_t period_bytes = 262'147;

/// Made before any rank is forked. Streams are copied and compared in runs, which is quick under sanitizers too.
const std::vector<std::byte> noise = [] {
  std::vector<std::byte> bytes(period_bytes);
  std::minstd_rand random;
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  return bytes;
}();

/// The stream's bytes from `at`, up to `end` or to where it wraps.
std::span<const std::byte> run(std::uint64_t seed, std::size_t at, std::size_t end) {
  const std::size_t start = ((seed % period_bytes * 7919) + at) % period_bytes;
  return std::span{noise}.subspan(start, std::min(end - at, period_bytes - start));
}

bool all_blank(const std::byte* bytes, std::size_t size) {
  return bytes[0] == std::byte{blank_byte} && std::memcmp(bytes, bytes + 1, size - 1) == 0;
}

}  // namespace

Payload::Payload(std::size_t size, Place place)
    : storage_{(place.memory == Memory::shared ? allocate : std::malloc)(size + place.offset + (2 * guard_bytes)),
               place.memory == Memory::shared ? deallocate : std::free},
      data_{static_cast<std::byte*>(storage_.get()) + guard_bytes + place.offset},
      size_{size} {
  std::memset(data_ - guard_bytes, blank_byte, guard_bytes);
  std::memset(data_ + size, blank_byte, guard_bytes);
}

Payload Payload::blank(std::size_t size, Place place) {
  Payload payload{size, place};
  payload.clear();
  return payload;
}

Payload Payload::filled(std::size_t size, std::uint64_t seed, Place place) {
  Payload payload{size, place};
  for (std::size_t at = 0; at < size;) {
    const auto bytes = run(seed, at, size);
    std::memcpy(payload.data_ + at, bytes.data(), bytes.size());
    at += bytes.size();
  }
  return payload;
}

void Payload::clear() { std::memset(data_, blank_byte, size_); }

testing::AssertionResult Payload::holds(std::uint64_t seed, std::size_t count) const {
  for (std::size_t at = 0; at < count;) {
    const auto bytes = run(seed, at, count);
    if (std::memcmp(data_ + at, bytes.data(), bytes.size()) != 0) {
      const auto wrong = std::mismatch(bytes.begin(), bytes.end(), data_ + at).second - data_;
      return testing::AssertionFailure() << "byte " << wrong << " of " << count << " is wrong";
    }
    at += bytes.size();
  }
  if (!all_blank(data_ - guard_bytes, guard_bytes))
    return testing::AssertionFailure() << "something was written before the buffer";
  if (!all_blank(data_ + count, size_ - count + guard_bytes))
    return testing::AssertionFailure() << "something was written past byte " << count << " of " << size_;
  return testing::AssertionSuccess();
}

std::error_code outcome(Request& request) { return request.finish() ? std::error_code{} : request.failure()->code; }

testing::AssertionResult throws(std::error_code code, std::string_view words, const std::function<void()>& call) {
  try {
    call();
  } catch (const std::system_error& error) {
    if (error.code() == code && std::string_view{error.what()}.find(words) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it threw " << error.code() << ": " << error.what();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

std::uint64_t counter(const std::vector<Counter>& counters, std::string_view name) {
  const auto found = std::ranges::find(counters, name, &Counter::name);
  if (found == counters.end()) throw std::invalid_argument{"there is no counter " + std::string{name}};
  return found->value;
}

std::size_t resident_bytes() {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::ifstream{"/proc/self/statm"} >> mapped >> resident;
  return resident * static_cast<std::size_t>(::getpagesize());
}

}  // namespace weft::test
