#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/// Ends the job unless the condition holds. MPI's own errors are fatal by default.
#define CHECK(condition)                                                      \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
      MPI_Abort(MPI_COMM_WORLD, 1);                                           \
      abort();                                                                \
    }                                                                         \
  } while (0)

enum { most_ranks = 64 };

struct Place {
  int rank;
  int size;
};

static inline struct Place join_job(int thread_level) {
  struct Place place;
  int provided = 0;
  MPI_Init_thread(NULL, NULL, thread_level, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.size);
  CHECK(provided >= thread_level);
  CHECK(place.size >= 2 && place.size <= most_ranks);
  return place;
}
