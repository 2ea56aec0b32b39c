// The collectives in which everybody hears from everybody.

#include "twins/exchanges.inc"

#include "api/mpi/collective_call.hpp"

using namespace weft::mpi;
using weft::Buffer;

namespace {

void gather_across(Call& call, const TypedBuffer& send, const PerRank<Buffer>& parts) {
  const PerRank<Buffer> copies(call.peers(), call.bytes(send, Access::read, send_names));
  Crossing{call}.send(list(copies)).receive(list(parts)).run();
}

void allgather(Call& call, const TypedBuffer& send, const TypedBuffer& receive) {
  const Buffer all = call.all_bytes(receive, access_for(send.data), receive_names);
  if (call.is_inter()) return gather_across(call, send, equal_parts(all, call.peers()));
  weft::allgather(call.team(), input_for(call, send, equal_part(all, call.size(), call.rank())), all);
}

void allgatherv(Call& call, const TypedBuffer& send, const TypedParts& receive) {
  const PerRank<Buffer> parts = call.parts(receive, access_for(send.data), "displs");
  if (call.is_inter()) return gather_across(call, send, parts);
  weft::allgatherv(call.team(), input_for(call, send, parts[call.rank()]), list(parts));
}

void alltoall(Call& call, const TypedBuffer& send, const TypedBuffer& receive) {
  const Buffer incoming = call.all_bytes(receive, access_for(send.data), receive_names);
  if (send.data == MPI_IN_PLACE && !call.is_inter()) return weft::alltoall(call.team(), incoming);
  const Buffer outgoing = call.all_bytes(send, Access::read, send_names);
  const int peers = call.peers();
  if (call.is_inter())
    return Crossing{call}.send(list(equal_parts(outgoing, peers))).receive(list(equal_parts(incoming, peers))).run();
  check_own_part(equal_part(outgoing, peers, 0), equal_part(incoming, peers, 0));
  weft::alltoall(call.team(), outgoing, incoming);
}

void alltoallv(Call& call, const TypedParts& send, const TypedParts& receive) {
  const PerRank<Buffer> incoming = call.parts(receive, access_for(send.data), "rdispls");
  if (send.data == MPI_IN_PLACE && !call.is_inter()) return weft::alltoallv(call.team(), list(incoming));
  const PerRank<Buffer> outgoing = call.parts(send, Access::read, "sdispls");
  if (call.is_inter()) return Crossing{call}.send(list(outgoing)).receive(list(incoming)).run();
  check_own_part(outgoing[call.rank()], incoming[call.rank()]);
  weft::alltoallv(call.team(), to_read(outgoing), list(incoming));
}

}  // namespace

int PMPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { allgather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}); });
}

int PMPI_Allgather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { allgather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}); });
}

int PMPI_Iallgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                    MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    allgather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int PMPI_Iallgather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                      MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    allgather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int PMPI_Allgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                    const int displs[], MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    allgatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype});
  });
}

int PMPI_Allgatherv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                      const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    allgatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype});
  });
}

int PMPI_Iallgatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                     const int displs[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    allgatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype});
  });
}

int PMPI_Iallgatherv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                       const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, MPI_Comm comm,
                       MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    allgatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype});
  });
}

int PMPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                  MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { alltoall(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}); });
}

int PMPI_Alltoall_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                    MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { alltoall(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}); });
}

int PMPI_Ialltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    alltoall(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int PMPI_Ialltoall_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    alltoall(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype});
  });
}

int PMPI_Alltoallv(const void* sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype,
                   void* recvbuf, const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcounts, rdispls, recvtype});
  });
}

int PMPI_Alltoallv_c(const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[], MPI_Datatype sendtype,
                     void* recvbuf, const MPI_Count recvcounts[], const MPI_Aint rdispls[], MPI_Datatype recvtype,
                     MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcounts, rdispls, recvtype});
  });
}

int PMPI_Ialltoallv(const void* sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype,
                    void* recvbuf, const int recvcounts[], const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                    MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcounts, rdispls, recvtype});
  });
}

int PMPI_Ialltoallv_c(const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                      MPI_Datatype sendtype, void* recvbuf, const MPI_Count recvcounts[], const MPI_Aint rdispls[],
                      MPI_Datatype recvtype, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, sendtype}, {recvbuf, recvcounts, rdispls, recvtype});
  });
}

int PMPI_Alltoallw(const void* sendbuf, const int sendcounts[], const int sdispls[], const MPI_Datatype sendtypes[],
                   void* recvbuf, const int recvcounts[], const int rdispls[], const MPI_Datatype recvtypes[],
                   MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, {}, sendtypes}, {recvbuf, recvcounts, rdispls, {}, recvtypes});
  });
}

int PMPI_Alltoallw_c(const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     const MPI_Datatype sendtypes[], void* recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, {}, sendtypes}, {recvbuf, recvcounts, rdispls, {}, recvtypes});
  });
}

int PMPI_Ialltoallw(const void* sendbuf, const int sendcounts[], const int sdispls[], const MPI_Datatype sendtypes[],
                    void* recvbuf, const int recvcounts[], const int rdispls[], const MPI_Datatype recvtypes[],
                    MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, {}, sendtypes}, {recvbuf, recvcounts, rdispls, {}, recvtypes});
  });
}

int PMPI_Ialltoallw_c(const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                      const MPI_Datatype sendtypes[], void* recvbuf, const MPI_Count recvcounts[],
                      const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    alltoallv(call, {sendbuf, sendcounts, sdispls, {}, sendtypes}, {recvbuf, recvcounts, rdispls, {}, recvtypes});
  });
}
