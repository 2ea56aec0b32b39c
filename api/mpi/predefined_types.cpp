#include <complex>

#include "api/mpi/datatype.hpp"

namespace weft::mpi {

constinit std::array<std::uint8_t, datatype_slots> plain_sizes{};

namespace {

/// A type that C++ lacks: it can be moved, but not reduced.
template <std::size_t size, std::size_t alignment = size>
struct alignas(alignment) Opaque {
  std::array<std::byte, size> bytes;
};

struct Shape {
  Element element;
  std::size_t alignment;
  std::size_t first_size;
  std::size_t index_offset = 0;  ///< In a pair.
  std::size_t index_size = 0;
};

template <class T>
constexpr Shape shape_of{element_of<T>, alignof(T), sizeof(T)};

template <class Value, class Index>
constexpr Shape shape_of<Located<Value, Index>> = [] {
  using Pair = Located<Value, Index>;
  return Shape{element_of<Pair>, alignof(Pair), sizeof(Value), offsetof(Pair, index), sizeof(Index)};
}();

// Handles are casts, which no constant expression may hold, so the tables are filled when the library is loaded.
[[gnu::noinline]] void define(MPI_Datatype handle, const char* name, Kind kind, const Shape& shape) {
  auto type = std::make_unique<Datatype>();
  type->handle = handle;
  type->label = type->name = name;
  type->layout = Layout::bytes(shape.first_size, shape.alignment);
  if (kind == Kind::pair)
    type->layout = Layout::record(
        {{0, type->layout}, {static_cast<std::ptrdiff_t>(shape.index_offset), Layout::bytes(shape.index_size)}});
  type->basic = type.get();
  type->elements = kind == Kind::pair ? 2 : 1;
  type->kind = kind;
  type->element = shape.element;
  type->first_size = shape.first_size;
  type->committed = true;
  type->handles = 1;
  if (type->layout.is_contiguous(2)) plain_sizes[bits(handle) - first_datatype] = type->layout.size();
  datatypes.define(handle, std::move(type));
}

#define TYPE(name, kind, ...) define(name, #name, Kind::kind, shape_of<__VA_ARGS__>)

[[gnu::constructor]] void define_c_types() {
  TYPE(MPI_PACKED, other, std::byte);
  TYPE(MPI_WCHAR, other, wchar_t);
  TYPE(MPI_BYTE, byte, std::byte);
  TYPE(MPI_CHAR, c_integer, char);  // The standard has no reductions for it, but programs count on them.
  TYPE(MPI_SIGNED_CHAR, c_integer, signed char);
  TYPE(MPI_SHORT, c_integer, short);
  TYPE(MPI_INT, c_integer, int);
  TYPE(MPI_LONG, c_integer, long);
  TYPE(MPI_LONG_LONG, c_integer, long long);
  TYPE(MPI_UNSIGNED_CHAR, c_integer, unsigned char);
  TYPE(MPI_UNSIGNED_SHORT, c_integer, unsigned short);
  TYPE(MPI_UNSIGNED, c_integer, unsigned);
  TYPE(MPI_UNSIGNED_LONG, c_integer, unsigned long);
  TYPE(MPI_UNSIGNED_LONG_LONG, c_integer, unsigned long long);
  TYPE(MPI_INT8_T, c_integer, std::int8_t);
  TYPE(MPI_INT16_T, c_integer, std::int16_t);
  TYPE(MPI_INT32_T, c_integer, std::int32_t);
  TYPE(MPI_INT64_T, c_integer, std::int64_t);
  TYPE(MPI_UINT8_T, c_integer, std::uint8_t);
  TYPE(MPI_UINT16_T, c_integer, std::uint16_t);
  TYPE(MPI_UINT32_T, c_integer, std::uint32_t);
  TYPE(MPI_UINT64_T, c_integer, std::uint64_t);
  // The standard has no logical reductions for these three, but programs count on them too.
  TYPE(MPI_AINT, c_integer, MPI_Aint);
  TYPE(MPI_COUNT, c_integer, MPI_Count);
  TYPE(MPI_OFFSET, c_integer, MPI_Offset);
  TYPE(MPI_C_BOOL, logical, bool);
  TYPE(MPI_CXX_BOOL, logical, bool);
  TYPE(MPI_FLOAT, real, float);
  TYPE(MPI_DOUBLE, real, double);
  TYPE(MPI_LONG_DOUBLE, real, long double);
  TYPE(MPI_C_FLOAT_COMPLEX, complex, std::complex<float>);
  TYPE(MPI_C_DOUBLE_COMPLEX, complex, std::complex<double>);
  TYPE(MPI_C_LONG_DOUBLE_COMPLEX, complex, std::complex<long double>);
  TYPE(MPI_CXX_FLOAT_COMPLEX, complex, std::complex<float>);
  TYPE(MPI_CXX_DOUBLE_COMPLEX, complex, std::complex<double>);
  TYPE(MPI_CXX_LONG_DOUBLE_COMPLEX, complex, std::complex<long double>);
  TYPE(MPI_SHORT_INT, pair, Located<short>);
  TYPE(MPI_2INT, pair, Located<int>);
  TYPE(MPI_LONG_INT, pair, Located<long>);
  TYPE(MPI_FLOAT_INT, pair, Located<float>);
  TYPE(MPI_DOUBLE_INT, pair, Located<double>);
  TYPE(MPI_LONG_DOUBLE_INT, pair, Located<long double>);
}

/// With the default sizes and the `.true.` of gfortran.
[[gnu::constructor]] void define_fortran_types() {
  TYPE(MPI_CHARACTER, other, char);
  TYPE(MPI_INTEGER, fortran_integer, std::int32_t);
  TYPE(MPI_INTEGER1, fortran_integer, std::int8_t);
  TYPE(MPI_INTEGER2, fortran_integer, std::int16_t);
  TYPE(MPI_INTEGER4, fortran_integer, std::int32_t);
  TYPE(MPI_INTEGER8, fortran_integer, std::int64_t);
  TYPE(MPI_INTEGER16, fortran_integer, Opaque<16>);
  TYPE(MPI_LOGICAL, logical, std::int32_t);
  TYPE(MPI_LOGICAL1, logical, std::int8_t);
  TYPE(MPI_LOGICAL2, logical, std::int16_t);
  TYPE(MPI_LOGICAL4, logical, std::int32_t);
  TYPE(MPI_LOGICAL8, logical, std::int64_t);
  TYPE(MPI_LOGICAL16, logical, Opaque<16>);
  TYPE(MPI_REAL, real, float);
  TYPE(MPI_DOUBLE_PRECISION, real, double);
  TYPE(MPI_REAL2, real, Opaque<2>);
  TYPE(MPI_REAL4, real, float);
  TYPE(MPI_REAL8, real, double);
  TYPE(MPI_REAL16, real, Opaque<16>);
  TYPE(MPI_COMPLEX, complex, std::complex<float>);
  TYPE(MPI_DOUBLE_COMPLEX, complex, std::complex<double>);
  TYPE(MPI_COMPLEX4, complex, Opaque<4, 2>);
  TYPE(MPI_COMPLEX8, complex, std::complex<float>);
  TYPE(MPI_COMPLEX16, complex, std::complex<double>);
  TYPE(MPI_COMPLEX32, complex, Opaque<32, 16>);
  TYPE(MPI_2INTEGER, pair, Located<int>);
  TYPE(MPI_2REAL, pair, Located<float, float>);
  TYPE(MPI_2DOUBLE_PRECISION, pair, Located<double, double>);
}

#undef TYPE

}  // namespace

}  // namespace weft::mpi
