// The packed form is the bytes that a message would carry, with no header.

#include "twins/pack.inc"
#include "api/mpi/communicator.hpp"
#include "api/mpi/datatype.hpp"

using namespace weft::mpi;

namespace {

/// The next `bytes` of a buffer of packed data, past which it moves the position.
template <class Count>
weft::Buffer advance(const TypedBuffer& packed, const BufferNames& names, Count* position, std::size_t bytes) {
  const Count start = required(position, "position");
  if (packed.count < 0) fail(MPI_ERR_ARG, "{} is {}, which is negative", names.count, packed.count);
  if (start < 0 || start > packed.count)
    fail(MPI_ERR_ARG, "position is {}, but {} is {}", start, names.count, packed.count);
  if (bytes == 0) return {};
  packed.check(names);
  if (std::cmp_greater(bytes, packed.count - start))
    fail(MPI_ERR_TRUNCATE, "the data has {} bytes, but {} is {} and position is {}", bytes, names.count, packed.count,
         start);
  *position += static_cast<Count>(bytes);
  return {static_cast<std::byte*>(packed.plain().data) + start, bytes};
}

template <class Count>
void pack(const TypedBuffer& in, void* outbuf, Count outsize, Count* position, MPI_Comm comm) {
  communicator(comm);
  in.check({"inbuf", "incount"});
  in.pack(advance({outbuf, outsize, MPI_PACKED}, {"outbuf", "outsize"}, position, in.packed_size()));
}

template <class Count>
void unpack(const void* inbuf, Count insize, Count* position, const TypedBuffer& out, MPI_Comm comm) {
  communicator(comm);
  out.check({"outbuf", "outcount"});
  out.unpack(advance({inbuf, insize, MPI_PACKED}, {"inbuf", "insize"}, position, out.packed_size()));
}

template <class Count>
void get_size(Count incount, MPI_Datatype datatype, MPI_Comm comm, Count* size) {
  communicator(comm);
  if (incount < 0) fail(MPI_ERR_COUNT, "incount is {}, which is negative", incount);
  Count bytes = 0;
  const bool too_many = __builtin_mul_overflow(incount, datatype_of(datatype).layout.size(), &bytes);
  required(size, "size") = too_many ? MPI_UNDEFINED : bytes;
}

}  // namespace

int PMPI_Pack(const void* inbuf, int incount, MPI_Datatype datatype, void* outbuf, int outsize, int* position,
              MPI_Comm comm) {
  return guarded(comm, [&] { pack({inbuf, incount, datatype}, outbuf, outsize, position, comm); });
}

int PMPI_Pack_c(const void* inbuf, MPI_Count incount, MPI_Datatype datatype, void* outbuf, MPI_Count outsize,
                MPI_Count* position, MPI_Comm comm) {
  return guarded(comm, [&] { pack({inbuf, incount, datatype}, outbuf, outsize, position, comm); });
}

int PMPI_Unpack(const void* inbuf, int insize, int* position, void* outbuf, int outcount, MPI_Datatype datatype,
                MPI_Comm comm) {
  return guarded(comm, [&] { unpack(inbuf, insize, position, {outbuf, outcount, datatype}, comm); });
}

int PMPI_Unpack_c(const void* inbuf, MPI_Count insize, MPI_Count* position, void* outbuf, MPI_Count outcount,
                  MPI_Datatype datatype, MPI_Comm comm) {
  return guarded(comm, [&] { unpack(inbuf, insize, position, {outbuf, outcount, datatype}, comm); });
}

int PMPI_Pack_size(int incount, MPI_Datatype datatype, MPI_Comm comm, int* size) {
  return guarded(comm, [&] { get_size(incount, datatype, comm, size); });
}

int PMPI_Pack_size_c(MPI_Count incount, MPI_Datatype datatype, MPI_Comm comm, MPI_Count* size) {
  return guarded(comm, [&] { get_size(incount, datatype, comm, size); });
}
