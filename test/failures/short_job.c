// A message-rate benchmark cut down to one window, so that its life is nearly all start-up and shutdown. The last
// message is sent just before finalizing, and must not be lost.

#include "test/failures/check.h"

enum { window = 64 };

int main(void) {
  const struct Place place = join_job(MPI_THREAD_MULTIPLE);
  CHECK(place.size % 2 == 0);
  const int sends = place.rank < place.size / 2;
  const int partner = (place.rank + place.size / 2) % place.size;
  long numbers[window];
  MPI_Request requests[window];
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < window; ++i) {
    numbers[i] = sends ? i : -1;
    if (sends) MPI_Isend(&numbers[i], 1, MPI_LONG, partner, 0, MPI_COMM_WORLD, &requests[i]);
    if (!sends) MPI_Irecv(&numbers[i], 1, MPI_LONG, partner, 0, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < window; ++i) CHECK(numbers[i] == i);

  int last = place.rank;
  if (sends) MPI_Recv(&last, 1, MPI_INT, partner, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (!sends) MPI_Send(&last, 1, MPI_INT, partner, 1, MPI_COMM_WORLD);
  CHECK(!sends || last == partner);
  return MPI_Finalize();
}
