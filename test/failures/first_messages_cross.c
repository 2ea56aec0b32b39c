// Every rank's first act is to send to all the others, so that all connections are made from both ends at once. It
// finalizes as soon as it has its own messages, while others are still connecting.

#include <string.h>

#include "test/failures/check.h"

enum { long_bytes = 40000 };

static unsigned char outgoing[most_ranks][long_bytes];
static unsigned char incoming[long_bytes];

/// Most are short, and some need several frames.
static int length(int from, int to) { return (from + to) % 4 == 0 ? long_bytes : 1 + from; }

static int filling(int from, int to) { return (from * 16 + to + 1) & 0xff; }

int main(void) {
  const struct Place place = join_job(MPI_THREAD_SINGLE);
  MPI_Request sends[most_ranks];
  for (int step = 1; step < place.size; ++step) {
    const int to = (place.rank + step) % place.size;
    memset(outgoing[to], filling(place.rank, to), (size_t)length(place.rank, to));
    MPI_Isend(outgoing[to], length(place.rank, to), MPI_BYTE, to, place.rank, MPI_COMM_WORLD, &sends[step - 1]);
  }

  int heard[most_ranks] = {0};
  for (int step = 1; step < place.size; ++step) {
    // A receive that names its source asks for a connection too, and a wildcard does not.
    const int wanted = place.rank % 2 ? MPI_ANY_SOURCE : (place.rank + step) % place.size;
    int count = 0;
    MPI_Status status;
    MPI_Recv(incoming, long_bytes, MPI_BYTE, wanted, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    const int from = status.MPI_SOURCE;
    CHECK(from >= 0 && from < place.size && from != place.rank && heard[from]++ == 0);
    CHECK(status.MPI_TAG == from && count == length(from, place.rank));
    for (int i = 0; i < count; ++i) CHECK(incoming[i] == filling(from, place.rank));
  }
  MPI_Waitall(place.size - 1, sends, MPI_STATUSES_IGNORE);
  return MPI_Finalize();
}
