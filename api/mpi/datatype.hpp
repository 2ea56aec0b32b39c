#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>
#include <weft/buffer.hpp>
#include <weft/layout.hpp>
#include <weft/reduction.hpp>

#include "api/mpi/handle_table.hpp"

namespace weft::mpi {

[[gnu::always_inline]] inline bool likely(bool condition) noexcept { return __builtin_expect(condition, true); }

/// The standard's groups of types, which say what may reduce them.
enum class Kind : unsigned char { other, c_integer, fortran_integer, real, complex, logical, byte, pair };

struct Datatype;

/// Keeps a datatype, and its handle, after MPI_Type_free. Holding a predefined one costs no atomic operation.
using DatatypeReference = std::shared_ptr<const Datatype>;

/// The call that made a datatype, with its arguments in the lists that MPI_Type_get_contents_c returns.
struct Recipe {
  int combiner = MPI_COMBINER_NAMED;
  std::vector<MPI_Count> integers{};
  std::vector<MPI_Count> addresses{};
  std::vector<MPI_Count> large_counts{};
  std::vector<DatatypeReference> types{};

  /// How many of `types[field]` a struct has.
  [[nodiscard]] MPI_Count length_of(std::size_t field) const noexcept {
    return (large_counts.empty() ? integers : large_counts)[1 + field];
  }
};

struct Datatype : std::enable_shared_from_this<Datatype> {
  MPI_Datatype handle = MPI_DATATYPE_NULL;
  const char* name = "a derived datatype";  ///< For error messages.
  Layout layout;
  Recipe recipe;
  const Datatype* basic = nullptr;  ///< The one predefined type that it is made of, if any. That may be a pair.
  std::size_t elements = 0;         ///< As MPI_Get_elements counts them.

  // Of a predefined type only.
  Kind kind = Kind::other;
  Element element = Element::none;
  std::size_t first_size = 0;  ///< Of a pair's value, and else the whole size.

  // These publish nothing: a program orders its own use of a datatype after the commit and before the free.
  mutable std::atomic<bool> committed{false};
  mutable std::atomic<std::size_t> handles{0};  ///< How often the program has yet to free it.

  // Guarded by a lock in datatype.cpp.
  mutable DatatypeReference self;  ///< While `handles` is not 0.
  mutable std::string label;       ///< What MPI_Type_get_name returns.

  [[nodiscard]] bool is_predefined() const noexcept { return recipe.combiner == MPI_COMBINER_NAMED; }
  [[nodiscard]] DatatypeReference reference() const {
    return is_predefined() ? DatatypeReference{DatatypeReference{}, this} : shared_from_this();
  }
};

inline constexpr std::uintptr_t first_datatype = 0x200;
inline constexpr std::size_t datatype_slots = 0x100;

/// The size of each predefined type that has no padding, apart from the rest so that a message reads one byte.
[[gnu::visibility("hidden")]] extern std::array<std::uint8_t, datatype_slots> plain_sizes;

/// Zero for any other type.
inline std::size_t plain_size(MPI_Datatype type) noexcept {
  const std::uintptr_t slot = bits(type) - first_datatype;
  return slot < datatype_slots ? plain_sizes[slot] : 0;
}

inline constinit HandleTable<MPI_Datatype, Datatype> datatypes;

/// Also finds one that has been freed but is still in use, about which a program's reduction may ask.
const Datatype& datatype_of(MPI_Datatype type, const char* name = "datatype");

/// One that the program has not freed.
const Datatype& held_datatype(MPI_Datatype type, const char* name = "datatype");

/// Makes a derived datatype, and gives it to the program.
MPI_Datatype add_datatype(Layout layout, Recipe recipe);

/// Gives a datatype to the program once more.
MPI_Datatype hand_out(const Datatype& type);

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

  /// The quick check: true if it is valid and of a predefined type with no padding.
  [[nodiscard, gnu::always_inline]] bool is_plain() const noexcept {
    // No predefined size is over 32, so this bound keeps the product in range. An int needs only its sign tested.
    return plain_size(datatype) != 0 && count >= 0 && count < MPI_Count{1} << 58 &&
           (likely(bits(data) > bits(MPI_IN_PLACE)) || count == 0);
  }

  /// Its memory, if `is_plain`.
  [[nodiscard]] Buffer plain() const noexcept {
    return {const_cast<void*>(data), static_cast<std::size_t>(count) * plain_size(datatype)};
  }

  /// Throws an error that names the argument at fault, if one is.
  void check(const BufferNames& names = {}) const {
    if (!is_plain()) check_fully(names);
  }

  // The rest is for a buffer that has passed `check`. Past the end of the call, it needs the result of `keep`.

  [[nodiscard]] const Datatype& type() const noexcept {
    return *datatypes.find(datatype == MPI_DATATYPE_NULL ? MPI_BYTE : datatype);
  }
  [[nodiscard]] DatatypeReference keep() const { return type().reference(); }
  [[nodiscard]] const Datatype* basic() const noexcept { return type().basic; }

  [[nodiscard]] std::size_t packed_size() const noexcept { return count * type().layout.size(); }
  [[nodiscard]] std::ptrdiff_t extent() const noexcept { return type().layout.extent(); }
  /// Of all its elements, from `data`.
  [[nodiscard]] Bounds true_bounds() const noexcept { return type().layout.true_bounds(count); }

  [[nodiscard]] bool is_contiguous() const noexcept { return type().layout.is_contiguous(count); }
  /// Its memory, if `is_contiguous`.
  [[nodiscard]] Buffer contiguous() const noexcept {
    return {reinterpret_cast<void*>(bits(data) + true_bounds().lower), packed_size()};
  }
  /// For the engine's sends and receives, which then need no `keep`.
  [[nodiscard]] Scattered scattered() const { return type().layout.at(const_cast<void*>(data), count); }

  /// Calls `use` with `contiguous()` if it can, and else with `scattered()`.
  template <class Use>
  auto visit(Use use) const {
    return is_contiguous() ? use(contiguous()) : use(scattered());
  }

  /// These move any part of the packed form, which starts at its byte `offset`.
  void pack(Buffer out, std::size_t offset = 0) const noexcept { type().layout.pack(data, out, offset); }
  void unpack(ConstBuffer in, std::size_t offset = 0) const noexcept {
    type().layout.unpack(const_cast<void*>(data), in, offset);
  }

 private:
  void check_fully(const BufferNames& names) const;
};

}  // namespace weft::mpi
