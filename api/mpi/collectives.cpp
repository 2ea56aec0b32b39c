#include <weft/collectives.hpp>

#include "api/mpi/communicator.hpp"
#include "api/mpi/datatype.hpp"
#include "twins/collectives.inc"

using namespace weft::mpi;
using weft::Buffer;
using weft::Op;
using weft::Reduction;

namespace {

template <class... Kinds>
constexpr unsigned set_of(Kinds... kinds) noexcept {
  return (0U | ... | (1U << static_cast<unsigned>(kinds)));
}

struct PredefinedOp {
  const char* name;
  Op op;
  unsigned kinds;  ///< The kinds of datatype for which the standard defines it.
};

PredefinedOp predefined(MPI_Op op) {
  using enum Kind;
  constexpr unsigned ordered = set_of(c_integer, fortran_integer, real);
  constexpr unsigned bitwise = set_of(c_integer, fortran_integer, byte);
  if (op == MPI_SUM) return {"MPI_SUM", Op::sum, ordered | set_of(complex)};
  if (op == MPI_MAX) return {"MPI_MAX", Op::max, ordered};
  if (op == MPI_MIN) return {"MPI_MIN", Op::min, ordered};
  if (op == MPI_PROD) return {"MPI_PROD", Op::product, ordered | set_of(complex)};
  if (op == MPI_BAND) return {"MPI_BAND", Op::bit_and, bitwise};
  if (op == MPI_BOR) return {"MPI_BOR", Op::bit_or, bitwise};
  if (op == MPI_BXOR) return {"MPI_BXOR", Op::bit_xor, bitwise};
  if (op == MPI_LAND) return {"MPI_LAND", Op::logical_and, set_of(c_integer, logical)};
  if (op == MPI_LOR) return {"MPI_LOR", Op::logical_or, set_of(c_integer, logical)};
  if (op == MPI_LXOR) return {"MPI_LXOR", Op::logical_xor, set_of(c_integer, logical)};
  if (op == MPI_MINLOC) return {"MPI_MINLOC", Op::min_location, set_of(pair)};
  if (op == MPI_MAXLOC) return {"MPI_MAXLOC", Op::max_location, set_of(pair)};
  if (op == MPI_REPLACE || op == MPI_NO_OP) fail(MPI_ERR_OP, "op is only for one-sided calls");
  reject_handle(MPI_ERR_OP, "op", op, MPI_OP_NULL, "MPI_OP_NULL");
}

Reduction reduction_of(MPI_Op op, MPI_Datatype datatype) {
  const PredefinedOp known = predefined(op);
  const Datatype& type = datatype_of(datatype);
  if (!(known.kinds & set_of(type.kind)))
    fail(MPI_ERR_OP, "op is {}, which is not defined for {}", known.name, type.name);
  if (const std::optional<Reduction> found = Reduction::find(known.op, type.element)) return *found;
  fail(MPI_ERR_UNSUPPORTED_OPERATION, "datatype is {}, which Weft cannot reduce", type.name);
}

void check_root(const Communicator& on, int root) {
  if (!on.has_rank(root))
    fail(MPI_ERR_ROOT, "root is {}, but the communicator has ranks 0 to {}", root, on.group.size() - 1);
}

/// The memory of a `sendbuf`. MPI_IN_PLACE stands for `place`, which must not be passed in any other way.
Buffer input_of(const TypedBuffer& send, Buffer place, const BufferNames& names = {"sendbuf"}) {
  if (send.data == MPI_IN_PLACE) return place;
  const Buffer input = send.checked(names);
  if (input.data == place.data && input.size != 0)
    fail(MPI_ERR_BUFFER, "sendbuf and recvbuf are the same memory: pass MPI_IN_PLACE as sendbuf");
  return input;
}

void broadcast(const TypedBuffer& buffer, int root, MPI_Comm comm) {
  const Communicator& on = communicator(comm);
  check_root(on, root);
  weft::broadcast(on.group, buffer.checked({"buffer"}), root);
}

void reduce(const TypedBuffer& send, void* recvbuf, MPI_Op op, int root, MPI_Comm comm) {
  const Communicator& on = communicator(comm);
  check_root(on, root);
  const bool is_root = on.group.rank() == root;
  const Buffer output = is_root ? TypedBuffer{recvbuf, send.count, send.datatype}.checked({"recvbuf"}) : Buffer{};
  const Buffer input = is_root ? input_of(send, output) : send.checked({"sendbuf"});
  weft::reduce(on.group, input, output, reduction_of(op, send.datatype), root);
}

void allreduce(const TypedBuffer& send, void* recvbuf, MPI_Op op, MPI_Comm comm) {
  const Communicator& on = communicator(comm);
  const Buffer output = TypedBuffer{recvbuf, send.count, send.datatype}.checked({"recvbuf"});
  const Buffer input = input_of(send, output);
  weft::allreduce(on.group, input, output, reduction_of(op, send.datatype));
}

void allgather(const TypedBuffer& send, const TypedBuffer& receive, MPI_Comm comm) {
  const weft::Group& group = communicator(comm).group;
  const Buffer first = receive.checked({"recvbuf", "recvcount", "recvtype"});
  std::ptrdiff_t total_bytes = 0;
  if (__builtin_mul_overflow(first.size, group.size(), &total_bytes))
    fail(MPI_ERR_COUNT, "recvcount is {}, which for all ranks is more than any memory holds", receive.count);
  const Buffer own{static_cast<std::byte*>(first.data) + first.size * group.rank(), first.size};
  const Buffer input = input_of(send, own, {"sendbuf", "sendcount", "sendtype"});
  if (input.size != own.size)
    fail(input.size > own.size ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
         "sendcount and sendtype make {} bytes, but recvcount and recvtype make {}", input.size, own.size);
  weft::allgather(group, input, {first.data, static_cast<std::size_t>(total_bytes)});
}

}  // namespace

int PMPI_Barrier(MPI_Comm comm) {
  return guarded(comm, [&] { weft::barrier(communicator(comm).group); });
}

int PMPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return guarded(comm, [&] { broadcast({buffer, count, datatype}, root, comm); });
}

int PMPI_Bcast_c(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return guarded(comm, [&] { broadcast({buffer, count, datatype}, root, comm); });
}

int PMPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, int root,
                MPI_Comm comm) {
  return guarded(comm, [&] { reduce({sendbuf, count, datatype}, recvbuf, op, root, comm); });
}

int PMPI_Reduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op, int root,
                  MPI_Comm comm) {
  return guarded(comm, [&] { reduce({sendbuf, count, datatype}, recvbuf, op, root, comm); });
}

int PMPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return guarded(comm, [&] { allreduce({sendbuf, count, datatype}, recvbuf, op, comm); });
}

int PMPI_Allreduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                     MPI_Comm comm) {
  return guarded(comm, [&] { allreduce({sendbuf, count, datatype}, recvbuf, op, comm); });
}

int PMPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(comm, [&] { allgather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, comm); });
}

int PMPI_Allgather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return guarded(comm, [&] { allgather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, comm); });
}
