// The predefined reductions.

#include <cstdint>
#include <weft/error.hpp>
#include <weft/reduction.hpp>

namespace weft {

namespace {

/// Integer promotion would make the product of two 16-bit values a signed overflow.
template <class T>
using Promoted = std::conditional_t<std::is_integral_v<T> && sizeof(T) < sizeof(unsigned), unsigned, T>;

template <Op op, class T>
[[gnu::always_inline]] inline T apply(T a, T b) {
  if constexpr (op == Op::sum) return static_cast<T>(a + b);
  if constexpr (op == Op::product) return static_cast<T>(Promoted<T>{a} * Promoted<T>{b});
  if constexpr (op == Op::min) return b < a ? b : a;
  if constexpr (op == Op::max) return b > a ? b : a;
  if constexpr (op == Op::bit_and) return a & b;
  if constexpr (op == Op::bit_or) return a | b;
  if constexpr (op == Op::bit_xor) return a ^ b;
  if constexpr (op == Op::logical_and) return (a != 0) & (b != 0);
  if constexpr (op == Op::logical_or) return (a | b) != 0;
  if constexpr (op == Op::logical_xor) return (a != 0) != (b != 0);
  if constexpr (op == Op::min_location || op == Op::max_location) {
    const bool better = op == Op::min_location ? b.value < a.value : b.value > a.value;
    return better || (b.value == a.value && b.index < a.index) ? b : a;
  }
}

template <Op op, class T>
[[gnu::always_inline]] inline void loop(const void* left, const void* right, void* out, std::size_t count) {
  // `out` may be an operand, but no element depends on another. Saying so spares the checks for overlap.
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
  for (std::size_t i = 0; i < count; ++i)
    static_cast<T*>(out)[i] = apply<op>(static_cast<const T*>(left)[i], static_cast<const T*>(right)[i]);
}

template <Op op, class T>
void baseline(const void* left, const void* right, void* out, std::size_t count, const void*) {
  loop<op, T>(left, right, out, count);
}

#ifdef __x86_64__
template <Op op, class T>
[[gnu::target("avx2")]] void avx2(const void* left, const void* right, void* out, std::size_t count, const void*) {
  loop<op, T>(left, right, out, count);
}
#endif

// The choice is a plain test, because an ifunc resolver runs before ThreadSanitizer is ready.
template <Op op, class T>
Reduction::Kernel best() {
#ifdef __x86_64__
  constexpr Element element = element_of<T>;
  constexpr bool complex_sum =
      op == Op::sum && (element == Element::complex_float32 || element == Element::complex_float64);
  if constexpr ((std::is_arithmetic_v<T> && element != Element::long_double) || complex_sum)
    if (__builtin_cpu_supports("avx2")) return avx2<op, T>;
#endif
  return baseline<op, T>;
}

template <class T, Op... ops>
std::optional<Reduction> among(Op op) {
  std::optional<Reduction> found;
  ((op == ops ? void(found = Reduction{best<ops, T>(), sizeof(T), nullptr, true}) : void()), ...);
  return found;
}

// Only the order of integers depends on their sign. The rest shares the unsigned kernels, which wrap around.
template <class T>
std::optional<Reduction> for_integer(Op op) {
  using enum Op;
  if (op == min || op == max) return among<T, min, max>(op);
  return among<std::make_unsigned_t<T>, sum, product, bit_and, bit_or, bit_xor, logical_and, logical_or, logical_xor>(
      op);
}

template <class T>
std::optional<Reduction> for_real(Op op) {
  return among<T, Op::sum, Op::product, Op::min, Op::max>(op);
}

template <class T>
std::optional<Reduction> for_complex(Op op) {
  return among<std::complex<T>, Op::sum, Op::product>(op);
}

template <class Value, class Index = int>
std::optional<Reduction> for_located(Op op) {
  return among<Located<Value, Index>, Op::min_location, Op::max_location>(op);
}

}  // namespace

std::optional<Reduction> Reduction::find(Op op, Element element) noexcept {
  static_assert(sizeof(bool) == 1);
  switch (element) {
    case Element::none: break;
    case Element::int8: return for_integer<std::int8_t>(op);
    case Element::int16: return for_integer<std::int16_t>(op);
    case Element::int32: return for_integer<std::int32_t>(op);
    case Element::int64: return for_integer<std::int64_t>(op);
    case Element::uint8: return for_integer<std::uint8_t>(op);
    case Element::uint16: return for_integer<std::uint16_t>(op);
    case Element::uint32: return for_integer<std::uint32_t>(op);
    case Element::uint64: return for_integer<std::uint64_t>(op);
    case Element::boolean: return among<std::uint8_t, Op::logical_and, Op::logical_or, Op::logical_xor>(op);
    case Element::float32: return for_real<float>(op);
    case Element::float64: return for_real<double>(op);
    case Element::long_double: return for_real<long double>(op);
    case Element::complex_float32: return for_complex<float>(op);
    case Element::complex_float64: return for_complex<double>(op);
    case Element::complex_long_double: return for_complex<long double>(op);
    case Element::located_int16: return for_located<std::int16_t>(op);
    case Element::located_int32: return for_located<std::int32_t>(op);
    case Element::located_int64: return for_located<std::int64_t>(op);
    case Element::located_float32: return for_located<float>(op);
    case Element::located_float64: return for_located<double>(op);
    case Element::located_long_double: return for_located<long double>(op);
    case Element::float32_pair: return for_located<float, float>(op);
    case Element::float64_pair: return for_located<double, double>(op);
  }
  return std::nullopt;
}

Reduction Reduction::require(Op op, Element element) {
  if (const std::optional<Reduction> found = find(op, element)) return *found;
  throw std::system_error{Errc::invalid_argument, "this reduction is not defined for this type of element"};
}

}  // namespace weft
