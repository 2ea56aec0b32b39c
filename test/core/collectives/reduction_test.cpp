#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <system_error>
#include <vector>
#include <weft/reduction.hpp>

namespace weft {
namespace {

/// Runs a kernel on lengths around those of a vector, with the output apart and on either operand.
template <class T>
bool agrees(Op op, const std::vector<T>& left, const std::vector<T>& right, const std::vector<T>& expected) {
  const Reduction reduction = Reduction::of<T>(op);
  bool same = reduction.element_bytes == sizeof(T);
  for (const std::size_t count : {0, 1, 7, 32, 33, 199}) {
    for (int shared = 0; shared < 3; ++shared) {
      std::vector<T> out = shared == 1 ? left : right;
      std::vector<T> wanted = out;
      std::copy_n(expected.begin(), count, wanted.begin());
      reduction.kernel(shared == 1 ? out.data() : left.data(), shared == 2 ? out.data() : right.data(), out.data(),
                       count, reduction.context);
      same &= out == wanted;
    }
  }
  return same;
}

template <class T>
bool agrees(Op op, T (*draw)(std::uint64_t), T (*reference)(T, T)) {
  std::mt19937_64 random{7};
  std::vector<T> left(200);
  std::vector<T> right(200);
  std::vector<T> expected(200);
  for (std::size_t i = 0; i < left.size(); ++i) {
    left[i] = draw(random());
    right[i] = draw(random());
    expected[i] = reference(left[i], right[i]);
  }
  return agrees(op, left, right, expected);
}

template <class T>
bool orders(T (*draw)(std::uint64_t)) {
  return agrees<T>(Op::min, draw, [](T a, T b) { return std::min(a, b); }) &&
         agrees<T>(Op::max, draw, [](T a, T b) { return std::max(a, b); });
}

template <class T>
bool adds(T (*draw)(std::uint64_t)) {
  return agrees<T>(Op::sum, draw, [](T a, T b) { return a + b; }) &&
         agrees<T>(Op::product, draw, [](T a, T b) { return a * b; });
}

template <class T>
bool reduces_integers() {
  using Wide = std::uint64_t;
  const auto draw = [](Wide bits) { return static_cast<T>(bits % 3 == 0 ? 0 : bits); };
  return orders<T>(draw) && agrees<T>(Op::sum, draw, [](T a, T b) -> T { return Wide(a) + Wide(b); }) &&
         agrees<T>(Op::product, draw, [](T a, T b) -> T { return Wide(a) * Wide(b); }) &&
         agrees<T>(Op::bit_and, draw, [](T a, T b) -> T { return a & b; }) &&
         agrees<T>(Op::bit_or, draw, [](T a, T b) -> T { return a | b; }) &&
         agrees<T>(Op::bit_xor, draw, [](T a, T b) -> T { return a ^ b; }) &&
         agrees<T>(Op::logical_and, draw, [](T a, T b) -> T { return a && b; }) &&
         agrees<T>(Op::logical_or, draw, [](T a, T b) -> T { return a || b; }) &&
         agrees<T>(Op::logical_xor, draw, [](T a, T b) -> T { return !a != !b; });
}

template <class T>
bool reduces_reals() {
  const auto real = [](std::uint64_t bits) { return static_cast<T>(static_cast<std::int32_t>(bits)) / 7; };
  const auto complex = [](std::uint64_t bits) {
    return std::complex<T>(bits % 97, static_cast<std::int8_t>(bits >> 8));
  };
  return orders<T>(real) && adds<T>(real) && adds<std::complex<T>>(complex);
}

template <class Value, class Index = int>
bool locates() {
  using T = Located<Value, Index>;
  const auto draw = [](std::uint64_t bits) { return T{Value(int(bits % 3) - 1), Index(bits >> 56)}; };
  return agrees<T>(Op::min_location, draw,
                   [](T a, T b) { return std::pair{a.value, a.index} < std::pair{b.value, b.index} ? a : b; }) &&
         agrees<T>(Op::max_location, draw,
                   [](T a, T b) { return std::pair{-a.value, a.index} < std::pair{-b.value, b.index} ? a : b; });
}

TEST(Reduction, IntegersWrapAndKeepTheirSign) {
  EXPECT_TRUE(reduces_integers<std::int8_t>());
  EXPECT_TRUE(reduces_integers<std::uint8_t>());
  EXPECT_TRUE(reduces_integers<std::int16_t>());
  EXPECT_TRUE(reduces_integers<std::uint16_t>());
  EXPECT_TRUE(reduces_integers<std::int32_t>());
  EXPECT_TRUE(reduces_integers<std::uint32_t>());
  EXPECT_TRUE(reduces_integers<std::int64_t>());
  EXPECT_TRUE(reduces_integers<std::uint64_t>());
}

TEST(Reduction, RealAndComplexNumbersRoundAsScalarCodeDoes) {
  EXPECT_TRUE(reduces_reals<float>());
  EXPECT_TRUE(reduces_reals<double>());
  EXPECT_TRUE(reduces_reals<long double>());
}

TEST(Reduction, TiesGoToTheLowestIndex) {
  EXPECT_TRUE(locates<short>());
  EXPECT_TRUE(locates<int>());
  EXPECT_TRUE(locates<long>());
  EXPECT_TRUE(locates<float>());
  EXPECT_TRUE(locates<double>());
  EXPECT_TRUE(locates<long double>());
  EXPECT_TRUE((locates<float, float>()));
  EXPECT_TRUE((locates<double, double>()));
}

TEST(Reduction, OneWithNoMeaningIsRefused) {
  EXPECT_FALSE(Reduction::find(Op::min, Element::complex_float64));
  EXPECT_FALSE(Reduction::find(Op::sum, Element::boolean));
  EXPECT_FALSE(Reduction::find(Op::min_location, Element::int32));
  EXPECT_THROW(std::ignore = Reduction::of<double>(Op::bit_xor), std::system_error);
}

}  // namespace
}  // namespace weft
