// Linked into the workloads through the profiling interface: a library that damages the middle of each message.
#include <mpi.h>

static const void* damage(const void* data, int count) {
  if (count > 0) ((char*)data)[count / 2] ^= 1;
  return data;
}

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  return PMPI_Send(damage(data, count), count, type, to, tag, comm);
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request* request) {
  return PMPI_Isend(damage(data, count), count, type, to, tag, comm, request);
}
