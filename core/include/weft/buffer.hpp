#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

namespace weft {

/// A contiguous range of plain data that outlives the expression naming it. A temporary container is not one.
template <class Range>
concept DataRange =
    std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> && std::ranges::borrowed_range<Range> &&
    std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

template <class Range>
concept WritableDataRange =
    DataRange<Range> && !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Range>>>;

/// Memory to receive into. It does not own the memory.
struct Buffer {
  void* data = nullptr;
  std::size_t size = 0;  ///< In bytes.

  constexpr Buffer() noexcept = default;
  constexpr Buffer(void* start, std::size_t size_bytes) noexcept : data{start}, size{size_bytes} {}
  template <WritableDataRange Range>
  constexpr Buffer(Range&& range) noexcept  // NOLINT(bugprone-forwarding-reference-overload): Buffer is no range
      : Buffer{std::ranges::data(range), std::span{range}.size_bytes()} {}
};

/// Memory to send from. It does not own the memory.
struct ConstBuffer {
  const void* data = nullptr;
  std::size_t size = 0;  ///< In bytes.

  constexpr ConstBuffer() noexcept = default;
  constexpr ConstBuffer(const void* start, std::size_t size_bytes) noexcept : data{start}, size{size_bytes} {}
  constexpr ConstBuffer(Buffer buffer) noexcept : data{buffer.data}, size{buffer.size} {}
  template <DataRange Range>
  constexpr ConstBuffer(Range&& range) noexcept  // NOLINT(bugprone-forwarding-reference-overload): as above
      : ConstBuffer{std::ranges::data(range), std::span{range}.size_bytes()} {}
};

/// One object as a range of one: `peer.send(weft::one(count), tag)`.
template <class T>
  requires std::is_trivially_copyable_v<T>
constexpr std::span<T, 1> one(T& object) noexcept {
  return std::span<T, 1>{&object, 1};
}
template <class T>
void one(const T&&) = delete;

}  // namespace weft
