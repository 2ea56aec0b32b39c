// The collectives that have a root and only move data, and the barrier.

#include "twins/collectives.inc"

#include "api/mpi/collective_call.hpp"

using namespace weft::mpi;
using weft::Buffer;

namespace {

void broadcast(Call& call, const TypedBuffer& buffer, int root) {
  const bool is_root = call.is_root(root);
  if (root == MPI_PROC_NULL) return;
  const Buffer data = call.bytes(buffer, is_root ? Access::read : Access::write, {"buffer"});
  if (!call.is_inter()) return weft::broadcast(call.team(), data, root);
  if (is_root) return Crossing{call}.send(0, data).run();
  if (call.rank() == 0) Crossing{call}.receive(root, data).run();
  weft::broadcast(call.side(), data, 0);
}

Buffer output_for(Call& call, const TypedBuffer& receive, Buffer sent) {
  if (receive.data == MPI_IN_PLACE) return sent;
  const Buffer output = call.bytes(receive, Access::write, receive_names);
  check_own_part(sent, output, "recvbuf");
  return output;
}

void gather(Call& call, const TypedBuffer& send, const TypedBuffer& receive, int root) {
  if (call.is_root(root)) {
    const Buffer all = call.all_bytes(receive, access_for(send.data), receive_names);
    if (call.is_inter()) return Crossing{call}.receive(list(equal_parts(all, call.peers()))).run();
    weft::gather(call.team(), input_for(call, send, equal_part(all, call.size(), root)), all, root);
  } else if (root != MPI_PROC_NULL) {
    const Buffer mine = call.bytes(send, Access::read, send_names);
    call.is_inter() ? Crossing{call}.send(root, mine).run() : weft::gather(call.team(), mine, {}, root);
  }
}

void gatherv(Call& call, const TypedBuffer& send, const TypedParts& receive, int root) {
  if (call.is_root(root)) {
    const PerRank<Buffer> parts = call.parts(receive, access_for(send.data), "displs");
    if (call.is_inter()) return Crossing{call}.receive(list(parts)).run();
    weft::gatherv(call.team(), input_for(call, send, parts[root]), list(parts), root);
  } else if (root != MPI_PROC_NULL) {
    const Buffer mine = call.bytes(send, Access::read, send_names);
    call.is_inter() ? Crossing{call}.send(root, mine).run() : weft::gatherv(call.team(), mine, {}, root);
  }
}

void scatter(Call& call, const TypedBuffer& send, const TypedBuffer& receive, int root) {
  if (call.is_root(root)) {
    const Buffer all = call.all_bytes(send, Access::read, send_names);
    if (call.is_inter()) return Crossing{call}.send(list(equal_parts(all, call.peers()))).run();
    weft::scatter(call.team(), all, output_for(call, receive, equal_part(all, call.size(), root)), root);
  } else if (root != MPI_PROC_NULL) {
    const Buffer mine = call.bytes(receive, Access::write, receive_names);
    call.is_inter() ? Crossing{call}.receive(root, mine).run() : weft::scatter(call.team(), {}, mine, root);
  }
}

void scatterv(Call& call, const TypedParts& send, const TypedBuffer& receive, int root) {
  if (call.is_root(root)) {
    const PerRank<Buffer> parts = call.parts(send, Access::read, "displs");
    if (call.is_inter()) return Crossing{call}.send(list(parts)).run();
    weft::scatterv(call.team(), to_read(parts), output_for(call, receive, parts[root]), root);
  } else if (root != MPI_PROC_NULL) {
    const Buffer mine = call.bytes(receive, Access::write, receive_names);
    call.is_inter() ? Crossing{call}.receive(root, mine).run() : weft::scatterv(call.team(), {}, mine, root);
  }
}

}  // namespace

int PMPI_Barrier(MPI_Comm comm) {
  return collective(comm, [&](Call& call) { weft::barrier(call.team()); });
}

int PMPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { weft::barrier(call.team()); });
}

int PMPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { broadcast(call, {buffer, count, datatype}, root); });
}

int PMPI_Bcast_c(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return collective(comm, [&](Call& call) { broadcast(call, {buffer, count, datatype}, root); });
}

int PMPI_Ibcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { broadcast(call, {buffer, count, datatype}, root); });
}

int PMPI_Ibcast_c(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) { broadcast(call, {buffer, count, datatype}, root); });
}

int PMPI_Gather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { gather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root); });
}

int PMPI_Gather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                  MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { gather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root); });
}

int PMPI_Igather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                 MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    gather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

int PMPI_Igather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                   MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    gather(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

int PMPI_Gatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                 const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    gatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype}, root);
  });
}

int PMPI_Gatherv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                   const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, int root,
                   MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    gatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype}, root);
  });
}

int PMPI_Igatherv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, const int recvcounts[],
                  const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    gatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype}, root);
  });
}

int PMPI_Igatherv_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                    const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, int root,
                    MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    gatherv(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcounts, displs, recvtype}, root);
  });
}

int PMPI_Scatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                 MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { scatter(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root); });
}

int PMPI_Scatter_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                   MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(
      comm, [&](Call& call) { scatter(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root); });
}

int PMPI_Iscatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf, int recvcount,
                  MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    scatter(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

int PMPI_Iscatter_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf, MPI_Count recvcount,
                    MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    scatter(call, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

int PMPI_Scatterv(const void* sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    scatterv(call, {sendbuf, sendcounts, displs, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

int PMPI_Scatterv_c(const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[], MPI_Datatype sendtype,
                    void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(comm, [&](Call& call) {
    scatterv(call, {sendbuf, sendcounts, displs, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

int PMPI_Iscatterv(const void* sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype,
                   void* recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    scatterv(call, {sendbuf, sendcounts, displs, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}

int PMPI_Iscatterv_c(const void* sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[], MPI_Datatype sendtype,
                     void* recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                     MPI_Request* request) {
  return collective(comm, request, [&](Call& call) {
    scatterv(call, {sendbuf, sendcounts, displs, sendtype}, {recvbuf, recvcount, recvtype}, root);
  });
}
