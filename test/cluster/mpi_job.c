// A plain MPI program, which asks the kernel how its messages came.

#include <linux/tcp.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "test/failures/check.h"

enum { message_bytes = 1 << 20, most_descriptors = 256 };

static unsigned long long received_over_tcp(void) {
  unsigned long long bytes = 0;
  for (int descriptor = 0; descriptor < most_descriptors; ++descriptor) {
    struct tcp_info info;
    socklen_t size = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) bytes += info.tcpi_bytes_received;
  }
  return bytes;
}

int main(void) {
  static char sent[message_bytes];
  static char received[message_bytes];
  const struct Place place = join_job(MPI_THREAD_MULTIPLE);
  memset(sent, place.rank, sizeof sent);
  for (int step = 1; step < place.size; ++step) {
    const int source = (place.rank + place.size - step) % place.size;
    MPI_Sendrecv(sent, message_bytes, MPI_BYTE, (place.rank + step) % place.size, 0, received, message_bytes, MPI_BYTE,
                 source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(received[0] == source && memcmp(received, received + 1, message_bytes - 1) == 0);
  }
  int sum = 0;
  MPI_Allreduce(&place.rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank %d of %d: sum %d, %llu MiB over TCP\n", place.rank, place.size, sum, received_over_tcp() >> 20);
  return MPI_Finalize();
}
