#pragma once

#include <bit>
#include <complex>
#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <weft/export.hpp>

namespace weft {

/// The predefined reductions. Integers wrap around. The logical ones give 0 or 1.
enum class Op : unsigned char {
  sum,
  product,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  logical_and,
  logical_or,
  logical_xor,
  min_location,  ///< Of `Located` values: the least value, with the lowest index that has it.
  max_location,
};

template <class Value, class Index = int>
struct Located {
  Value value;
  Index index;
  friend bool operator==(const Located&, const Located&) = default;
};

/// The types that have predefined reductions.
enum class Element : unsigned char {
  none,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
  float32,
  float64,
  long_double,
  complex_float32,
  complex_float64,
  complex_long_double,
  located_int16,
  located_int32,
  located_int64,
  located_float32,
  located_float64,
  located_long_double,
  float32_pair,  ///< `Located<float, float>`, as Fortran has it.
  float64_pair,
};

template <class T>
inline constexpr Element element_of = [] {
  using std::is_same_v;
  if (is_same_v<T, bool>) return Element::boolean;
  if (is_same_v<T, std::byte>) return Element::uint8;
  if (std::integral<T> && sizeof(T) <= 8) {
    const Element narrowest = std::is_signed_v<T> ? Element::int8 : Element::uint8;
    return static_cast<Element>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
  }
  if (is_same_v<T, float>) return Element::float32;
  if (is_same_v<T, double>) return Element::float64;
  if (is_same_v<T, long double>) return Element::long_double;
  if (is_same_v<T, std::complex<float>>) return Element::complex_float32;
  if (is_same_v<T, std::complex<double>>) return Element::complex_float64;
  if (is_same_v<T, std::complex<long double>>) return Element::complex_long_double;
  if (is_same_v<T, Located<short>>) return Element::located_int16;
  if (is_same_v<T, Located<int>>) return Element::located_int32;
  if (is_same_v<T, Located<long>>) return sizeof(long) == 8 ? Element::located_int64 : Element::located_int32;
  if (is_same_v<T, Located<long long>>) return Element::located_int64;
  if (is_same_v<T, Located<float>>) return Element::located_float32;
  if (is_same_v<T, Located<double>>) return Element::located_float64;
  if (is_same_v<T, Located<long double>>) return Element::located_long_double;
  if (is_same_v<T, Located<float, float>>) return Element::float32_pair;
  if (is_same_v<T, Located<double, double>>) return Element::float64_pair;
  return Element::none;
}();

/// How to combine two arrays, element by element. It must be associative but need not commute: `left` always comes
/// from lower ranks than `right`.
struct WEFT_API Reduction {
  /// `out` is either operand exactly, or overlaps neither.
  using Kernel = void (*)(const void* left, const void* right, void* out, std::size_t count, const void* context);

  Kernel kernel;
  std::size_t element_bytes;
  const void* context = nullptr;
  bool predefined = false;  ///< Any thread may run the kernel. Otherwise only the application's do, holding nothing.

  /// The kernel for this processor, or nothing where `op` has no meaning, such as the least complex number.
  [[nodiscard]] static std::optional<Reduction> find(Op op, Element element) noexcept;

  /// As `find`, but throws `std::system_error`.
  template <class T>
    requires(element_of<T> != Element::none)
  [[nodiscard]] static Reduction of(Op op) {
    return require(op, element_of<T>);
  }

  /// The caller's own function, which must outlive the result.
  template <class T, std::invocable<const T&, const T&> Combine>
    requires std::is_object_v<Combine>
  [[nodiscard]] static Reduction of(const Combine& combine) noexcept {
    static_assert(alignof(T) <= 64);
    const Kernel each = [](const void* left, const void* right, void* out, std::size_t count, const void* function) {
      for (std::size_t i = 0; i < count; ++i)
        static_cast<T*>(out)[i] =
            (*static_cast<const Combine*>(function))(static_cast<const T*>(left)[i], static_cast<const T*>(right)[i]);
    };
    return {each, sizeof(T), &combine};
  }

 private:
  static Reduction require(Op op, Element element);
};

}  // namespace weft
