// stuck_job WAY: an MPI program that hangs in that way. Each rank says when it is about to.

#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  int value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char* way = argv[1];
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  MPI_Comm halo = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &halo);
  MPI_Comm_set_name(halo, "halo");
  printf("ready %d\n", (int)getpid());
  fflush(stdout);

  if (strcmp(way, "ring") == 0) {
    MPI_Ssend(&value, 1, MPI_INT, next, 0, halo);
  } else if (strcmp(way, "tag") == 0) {
    if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 8, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else if (strcmp(way, "slow") == 0) {
    if (rank == 0) value = getchar();
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else {
    for (int tag = 0; tag < 1000; ++tag)
      MPI_Sendrecv_replace(&value, 1, MPI_INT, next, tag, previous, tag, halo, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
