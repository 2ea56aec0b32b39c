#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <weft/weft.hpp>

namespace weft::test {

enum class Memory { heap, shared };

/// A message's buffer between guard bytes. Its content is blank, or a pseudo-random stream that a seed names.
class Payload {
 public:
  struct Place {
    Memory memory = Memory::heap;
    std::size_t offset = 0;  ///< From an aligned address.
  };

  static Payload blank(std::size_t size, Place place);
  static Payload blank(std::size_t size) { return blank(size, {}); }
  static Payload filled(std::size_t size, std::uint64_t seed, Place place);
  static Payload filled(std::size_t size, std::uint64_t seed) { return filled(size, seed, {}); }

  /// Whether it starts with `count` bytes of that stream, with the rest blank and the guards untouched.
  [[nodiscard]] testing::AssertionResult holds(std::uint64_t seed, std::size_t count) const;
  [[nodiscard]] testing::AssertionResult holds(std::uint64_t seed) const { return holds(seed, size_); }
  [[nodiscard]] testing::AssertionResult is_blank() const { return holds(0, 0); }
  void clear();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  operator Buffer() const& noexcept { return {data_, size_}; }
  operator ConstBuffer() const& noexcept { return {data_, size_}; }

 private:
  Payload(std::size_t size, Place place);

  std::unique_ptr<void, void (*)(void*)> storage_;
  std::byte* data_;
  std::size_t size_;
};

/// Waits, and returns the request's error: none if it succeeded.
std::error_code outcome(Request& request);
inline std::error_code outcome(Request&& request) { return outcome(request); }

/// Whether `call` throws a `std::system_error` with that code, and with `words` in its text.
testing::AssertionResult throws(std::error_code code, std::string_view words, const std::function<void()>& call);

/// Throws if there is none of that name.
std::uint64_t counter(const std::vector<Counter>& counters, std::string_view name);
inline std::uint64_t counter(const Worker& worker, std::string_view name) { return counter(worker.counters(), name); }

/// What this process has in memory, shared pages included.
std::size_t resident_bytes();

/// Sanitizers keep freed memory and add their own, so `resident_bytes` says little under them.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#elif defined(__has_feature)
// NOLINTNEXTLINE(misc-redundant-expression): both are 0 in a plain build
inline constexpr bool sanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool sanitized = false;
#endif

}  // namespace weft::test
