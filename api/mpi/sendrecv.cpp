#include "twins/sendrecv.inc"
#include "api/mpi/outbox.hpp"
#include "api/mpi/request.hpp"

using namespace weft::mpi;
using weft::Request;

namespace {

enum class Buffers : bool { two, one };

Compound start(Outgoing out, const Incoming& in, MPI_Comm comm, Buffers buffers) {
  const Communicator& on = communicator(comm);
  const bool replaces = buffers == Buffers::one;
  out.check(on, {replaces ? BufferNames{} : BufferNames{"sendbuf", "sendcount", "sendtype"}, "sendtag"});
  in.check(on, {replaces ? BufferNames{} : BufferNames{"recvbuf", "recvcount", "recvtype"}, "recvtag"});

  Compound pair;
  if (replaces && out.dest != MPI_PROC_NULL && in.source != MPI_PROC_NULL) {
    pair.copy = packed_copy_of(out.buffer);
    out.buffer = {pair.copy.get(), static_cast<MPI_Count>(out.buffer.packed_size()), MPI_PACKED};
  }
  pair.send = out.post(on, SendMode::standard);
  pair.current = in.post(on);
  return pair;
}

[[gnu::cold, gnu::noinline]] int exchange_checked(const Outgoing& out, const Incoming& in, MPI_Comm comm,
                                                  MPI_Status* status, Buffers buffers,
                                                  const char* function = __builtin_FUNCTION()) {
  return post_and_wait(comm, status, [&] { return start(out, in, comm, buffers); }, function);
}

int iexchange(const Outgoing& out, const Incoming& in, MPI_Comm comm, MPI_Request* request, Buffers buffers,
              const char* function = __builtin_FUNCTION()) {
  return post_only(
      comm, request, [&] { return to_mpi(std::make_unique<Compound>(start(out, in, comm, buffers))); }, function);
}

[[gnu::always_inline]] inline int exchange(Outgoing out, Incoming in, MPI_Comm comm, MPI_Status* status,
                                           const char* function = __builtin_FUNCTION()) {
  const Communicator* on = communicators.find(comm);
  if (!on) [[unlikely]]
    return exchange_checked(Outgoing{out}, Incoming{in}, comm, status, Buffers::two, function);
  const weft::Endpoint to = on->group.known_peer(out.dest);
  const weft::Endpoint from = on->group.known_peer(in.source);
  if (!out.is_plain(to) || !in.is_plain(from)) [[unlikely]]
    return exchange_checked(Outgoing{out}, Incoming{in}, comm, status, Buffers::two, function);
  Request sending;
  Request receiving;
  try {
    sending = out.post_plain(to);
    receiving = in.post_plain(*on, from);
  } catch (const std::exception& error) {
    sending = {};
    return raise(function, comm, error);
  }
  // The send is waited for first, so that no handler runs while it still reads its buffer.
  if (sending.finish()) [[likely]]
    return await(std::move(receiving), status, function);
  Compound pair{.current = to_mpi(std::move(receiving)), .send = std::move(sending)};
  return conclude_and_raise(pair, status, function);
}

}  // namespace

int PMPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Status* status) {
  return exchange({{sendbuf, sendcount, sendtype}, dest, sendtag}, {{recvbuf, recvcount, recvtype}, source, recvtag},
                  comm, status);
}

int PMPI_Sendrecv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                    void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                    MPI_Status* status) {
  return exchange({{sendbuf, sendcount, sendtype}, dest, sendtag}, {{recvbuf, recvcount, recvtype}, source, recvtag},
                  comm, status);
}

int PMPI_Isendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag, void* recvbuf,
                   int recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Request* request) {
  return iexchange({{sendbuf, sendcount, sendtype}, dest, sendtag}, {{recvbuf, recvcount, recvtype}, source, recvtag},
                   comm, request, Buffers::two);
}

int PMPI_Isendrecv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                     void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                     MPI_Request* request) {
  return iexchange({{sendbuf, sendcount, sendtype}, dest, sendtag}, {{recvbuf, recvcount, recvtype}, source, recvtag},
                   comm, request, Buffers::two);
}

int PMPI_Sendrecv_replace(void* buf, int count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag,
                          MPI_Comm comm, MPI_Status* status) {
  return exchange_checked({{buf, count, datatype}, dest, sendtag}, {{buf, count, datatype}, source, recvtag}, comm,
                          status, Buffers::one);
}

int PMPI_Sendrecv_replace_c(void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag, int source,
                            int recvtag, MPI_Comm comm, MPI_Status* status) {
  return exchange_checked({{buf, count, datatype}, dest, sendtag}, {{buf, count, datatype}, source, recvtag}, comm,
                          status, Buffers::one);
}

int PMPI_Isendrecv_replace(void* buf, int count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag,
                           MPI_Comm comm, MPI_Request* request) {
  return iexchange({{buf, count, datatype}, dest, sendtag}, {{buf, count, datatype}, source, recvtag}, comm, request,
                   Buffers::one);
}

int PMPI_Isendrecv_replace_c(void* buf, MPI_Count count, MPI_Datatype datatype, int dest, int sendtag, int source,
                             int recvtag, MPI_Comm comm, MPI_Request* request) {
  return iexchange({{buf, count, datatype}, dest, sendtag}, {{buf, count, datatype}, source, recvtag}, comm, request,
                   Buffers::one);
}
