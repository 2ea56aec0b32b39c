// A split as a job's very first traffic, so that both sides connect at once from inside a collective.

#include "test/failures/check.h"

int main(void) {
  const struct Place place = join_job(MPI_THREAD_SINGLE);
  MPI_Comm reversed;
  int rank = 0;
  int sum = 0;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -place.rank, &reversed);
  MPI_Comm_rank(reversed, &rank);
  CHECK(rank == place.size - 1 - place.rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, reversed);
  CHECK(sum == place.size * (place.size - 1) / 2);
  MPI_Comm_free(&reversed);
  return MPI_Finalize();
}
