#include "api/mpi/datatype.hpp"

#include <complex>

#include "api/mpi/text.hpp"
#include "twins/datatype.inc"

namespace weft::mpi {

namespace {

template <class T>
constexpr Datatype layout{nullptr, sizeof(T), sizeof(T), sizeof(T), Kind::other, element_of<T>};

template <class Value, class Index>
constexpr Datatype layout<Located<Value, Index>>{
    nullptr,    sizeof(Located<Value, Index>),    sizeof(Value) + sizeof(Index), sizeof(Value),
    Kind::pair, element_of<Located<Value, Index>>};

/// A type that C++ lacks: it can be moved, but not reduced.
template <std::size_t size>
using Opaque = std::array<std::byte, size>;

// Handles are casts, which no constant expression may hold, so the tables are filled when the library is loaded.
constinit std::array<Datatype, datatype_slots> datatypes{};

void define(MPI_Datatype handle, const char* name, Kind kind, Datatype type) noexcept {
  type.name = name;
  type.kind = kind;
  datatypes[bits(handle) - first_datatype] = type;
  extents[bits(handle) - first_datatype] = type.extent;
}

#define TYPE(name, kind, ...) define(name, #name, Kind::kind, layout<__VA_ARGS__>)

[[gnu::constructor]] void define_c_types() noexcept {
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
  TYPE(MPI_AINT, fortran_integer, MPI_Aint);
  TYPE(MPI_COUNT, fortran_integer, MPI_Count);
  TYPE(MPI_OFFSET, fortran_integer, MPI_Offset);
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
[[gnu::constructor]] void define_fortran_types() noexcept {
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
  TYPE(MPI_COMPLEX4, complex, Opaque<4>);
  TYPE(MPI_COMPLEX8, complex, std::complex<float>);
  TYPE(MPI_COMPLEX16, complex, std::complex<double>);
  TYPE(MPI_COMPLEX32, complex, Opaque<32>);
  TYPE(MPI_2INTEGER, pair, Located<int>);
  TYPE(MPI_2REAL, pair, Located<float, float>);
  TYPE(MPI_2DOUBLE_PRECISION, pair, Located<double, double>);
}

#undef TYPE

}  // namespace

constinit std::array<std::uint8_t, datatype_slots> extents{};

const Datatype& datatype_of(MPI_Datatype type, const char* name) {
  if (predefined_extent(type) == 0) reject_handle(MPI_ERR_TYPE, name, type, MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL");
  return datatypes[bits(type) - first_datatype];
}

void TypedBuffer::reject(const BufferNames& names) const {
  if (count < 0) fail(MPI_ERR_COUNT, "{} is {}, which is negative", names.count, count);
  datatype_of(datatype, names.datatype);
  if (!data) fail(MPI_ERR_BUFFER, "{} is a null pointer, but {} is {}", names.buffer, names.count, count);
  if (data == MPI_IN_PLACE) fail(MPI_ERR_BUFFER, "{} is MPI_IN_PLACE, which is not allowed here", names.buffer);
  fail(MPI_ERR_COUNT, "{} is {}, which is more than any memory holds", names.count, count);
}

}  // namespace weft::mpi

using namespace weft::mpi;

int PMPI_Type_size(MPI_Datatype datatype, int* size) {
  return guarded([&] { required(size, "size") = datatype_of(datatype).size; });
}

int PMPI_Type_size_c(MPI_Datatype datatype, MPI_Count* size) {
  return guarded([&] { required(size, "size") = datatype_of(datatype).size; });
}

int PMPI_Type_get_name(MPI_Datatype datatype, char* type_name, int* resultlen) {
  return guarded(
      [&] { return_text(datatype_of(datatype).name, type_name, "type_name", MPI_MAX_OBJECT_NAME, resultlen); });
}
