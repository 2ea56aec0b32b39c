#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <weft/buffer.hpp>
#include <weft/reduction.hpp>

#include "api/mpi/handle_table.hpp"

namespace weft::mpi {

[[gnu::always_inline]] inline bool likely(bool condition) noexcept { return __builtin_expect(condition, true); }

/// The standard's groups of types, which say what may reduce them.
enum class Kind : unsigned char { other, c_integer, fortran_integer, real, complex, logical, byte, pair };

struct Datatype {
  const char* name = nullptr;
  std::uint8_t extent = 0;
  std::uint8_t size = 0;        ///< Without the padding of a pair.
  std::uint8_t first_size = 0;  ///< Of a pair's value, and else the same as `size`.
  Kind kind = Kind::other;
  Element element = Element::none;
};

inline constexpr std::uintptr_t first_datatype = 0x200;
inline constexpr std::size_t datatype_slots = 0x100;

/// The extent of each predefined type, apart from the rest so that a message reads one byte.
[[gnu::visibility("hidden")]] extern std::array<std::uint8_t, datatype_slots> extents;

/// Zero for anything but a predefined type.
inline std::size_t predefined_extent(MPI_Datatype type) noexcept {
  const std::uintptr_t slot = bits(type) - first_datatype;
  return slot < datatype_slots ? extents[slot] : 0;
}

const Datatype& datatype_of(MPI_Datatype type, const char* name = "datatype");

/// What the standard calls the three arguments that describe one buffer.
struct BufferNames {
  const char* buffer = "buf";
  const char* count = "count";
  const char* datatype = "datatype";
};

/// A buffer as the caller describes it.
struct TypedBuffer {
  const void* data;
  MPI_Count count;
  MPI_Datatype datatype;

  /// The quick check: true if it is valid and of a predefined type.
  [[nodiscard, gnu::always_inline]] bool is_plain() const noexcept {
    // No predefined extent is over 32, so this bound keeps the product in range. An int needs only its sign tested.
    return predefined_extent(datatype) != 0 && count >= 0 && count < MPI_Count{1} << 58 &&
           (likely(bits(data) > bits(MPI_IN_PLACE)) || count == 0);
  }

  /// Its memory, if `is_plain`.
  [[nodiscard]] Buffer plain() const noexcept {
    return {const_cast<void*>(data), static_cast<std::size_t>(count) * predefined_extent(datatype)};
  }

  /// Its memory, or an error that names the argument at fault.
  [[nodiscard]] Buffer checked(const BufferNames& names = {}) const {
    if (!is_plain()) reject(names);
    return plain();
  }

 private:
  [[noreturn, gnu::cold]] void reject(const BufferNames& names) const;
};

}  // namespace weft::mpi
