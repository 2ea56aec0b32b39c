#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace weft::detail {

/// Covers every frame, control message and shared-memory layout. Peers of different versions refuse each other.
inline constexpr std::uint32_t wire_version = 1;

static_assert(std::endian::native == std::endian::little, "records travel as they lie in memory");

/// A struct that can travel as its bytes: it has no padding that could carry stale memory.
template <class T>
concept WireRecord = std::has_unique_object_representations_v<T>;

template <WireRecord T>
std::string pack(const T& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

/// Takes a record off the front of `bytes`, or returns nothing if they are too few.
template <WireRecord T>
std::optional<T> take(std::string_view& bytes) noexcept {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T record;
  std::memcpy(&record, bytes.data(), sizeof record);  // NOLINT(bugprone-suspicious-stringview-data-usage): sized
  bytes.remove_prefix(sizeof record);
  return record;
}

}  // namespace weft::detail
