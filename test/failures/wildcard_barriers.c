// Helper threads, one long-lived and a series of short-lived ones, run barriers of 1-byte wildcard receives while the
// main thread communicates on the same communicator. Every message must arrive exactly once, and memory stay flat.
//
// usage: mpiexec -n RANKS wildcard_barriers MESSAGES [MOST_GROWTH_KIB]

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#include "test/failures/check.h"
#include "test/failures/usage.h"

enum { long_lived_tag, short_lived_tag, main_tag };
enum { rounds_per_thread = 50 };

static struct Place place;

/// One series of barriers, which may pass from thread to thread.
struct Series {
  int tag;
  long rounds_per_run;
  long sent;
  long received[most_ranks];
};

static void barrier(struct Series* series) {
  const unsigned char round = (unsigned char)series->sent++;
  for (int step = 1; step < place.size; ++step)
    MPI_Send(&round, 1, MPI_BYTE, (place.rank + step) % place.size, series->tag, MPI_COMM_WORLD);
  for (int step = 1; step < place.size; ++step) {
    unsigned char got = 0;
    int count = 0;
    MPI_Status status;
    MPI_Recv(&got, 1, MPI_BYTE, MPI_ANY_SOURCE, series->tag, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK(count == 1 && status.MPI_TAG == series->tag);
    CHECK(status.MPI_SOURCE >= 0 && status.MPI_SOURCE < place.size);
    CHECK(got == (unsigned char)series->received[status.MPI_SOURCE]++);
  }
}

static void* run_barriers(void* argument) {
  struct Series* series = argument;
  for (long round = 0; round < series->rounds_per_run; ++round) barrier(series);
  return NULL;
}

static pthread_t start(struct Series* series) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run_barriers, series) == 0);
  return thread;
}

static void pass_round_the_ring(long number) {
  long got = -1;
  MPI_Sendrecv(&number, 1, MPI_LONG, (place.rank + 1) % place.size, main_tag, &got, 1, MPI_LONG, MPI_ANY_SOURCE,
               main_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(got == number);
}

static void check_complete(const struct Series* series, long rounds) {
  for (int rank = 0; rank < place.size; ++rank) CHECK(series->received[rank] == (rank == place.rank ? 0 : rounds));
}

int main(int argc, char** argv) {
  // The kernel gives a thread's stack or the heap 2 MiB for one page, whenever it likes.
  CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
  place = join_job(MPI_THREAD_MULTIPLE);
  CHECK(argc == 2 || argc == 3);
  const long per_thread = (long)rounds_per_thread * place.size * (2 * (place.size - 1) + 1);
  const long threads = (strtol(argv[1], NULL, 10) + per_thread - 1) / per_thread;
  const long rounds = threads * rounds_per_thread;
  CHECK(threads > 0);

  struct Series long_lived = {.tag = long_lived_tag, .rounds_per_run = rounds};
  struct Series short_lived = {.tag = short_lived_tag, .rounds_per_run = rounds_per_thread};
  const pthread_t helper = start(&long_lived);
  long warm_kib = 0;
  for (long thread = 0; thread < threads; ++thread) {
    const pthread_t passer_by = start(&short_lived);
    for (long round = 0; round < rounds_per_thread; ++round) pass_round_the_ring(thread * rounds_per_thread + round);
    pthread_join(passer_by, NULL);
    if (thread == threads / 10) warm_kib = resident_kib();
  }
  pthread_join(helper, NULL);
  const long growth_kib = resident_kib() - warm_kib;

  int stray = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &stray, MPI_STATUS_IGNORE);
  CHECK(!stray);
  check_complete(&long_lived, rounds);
  check_complete(&short_lived, rounds);
  printf("rank %d: %ld messages in the job, and memory grew by %ld KiB\n", place.rank, threads * per_thread,
         growth_kib);
  CHECK(argc == 2 || growth_kib <= strtol(argv[2], NULL, 10));
  return MPI_Finalize();
}
