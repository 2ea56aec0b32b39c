#include <stdlib.h>

#include "workloads.h"

static int rank;
static int size;

void team_start(bool thread_multiple) {
  if (thread_multiple) {
    int provided = MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    if (provided != MPI_THREAD_MULTIPLE) fail("the library does not provide MPI_THREAD_MULTIPLE");
  } else {
    MPI_Init(NULL, NULL);
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

void team_finish(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

void team_abort(void) {
  int started = 0;
  MPI_Initialized(&started);
  if (started) MPI_Abort(MPI_COMM_WORLD, 1);
  exit(1);
}

int team_rank(void) { return rank; }
int team_size(void) { return size; }

const char* team_library(void) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  return version;
}

void team_gather(double mine, double* all) { MPI_Allgather(&mine, 1, MPI_DOUBLE, all, 1, MPI_DOUBLE, MPI_COMM_WORLD); }
