#include <limits.h>
#include <unistd.h>

#include "workloads.h"

int serve_parent(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent == MPI_COMM_NULL) fail(SPAWNED_FLAG " is only for the processes that the spawn workload starts");
  uint64_t number = 0;
  MPI_Recv(&number, 1, MPI_UINT64_T, 0, 0, parent, MPI_STATUS_IGNORE);
  number = ~number;
  MPI_Send(&number, 1, MPI_UINT64_T, 0, 0, parent);
  MPI_Comm_disconnect(&parent);
  MPI_Finalize();
  return 0;
}

static void trade_with_child(const char* program, uint64_t number) {
  char* arguments[] = {SPAWNED_FLAG, NULL};
  MPI_Comm child;
  MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE);
  uint64_t answer = 0;
  MPI_Send(&number, 1, MPI_UINT64_T, 0, 0, child);
  MPI_Recv(&answer, 1, MPI_UINT64_T, 0, 0, child, MPI_STATUS_IGNORE);
  if (answer != ~number) fail("a spawned process gave a wrong answer");
  MPI_Comm_disconnect(&child);
}

// One spawn can outlast a whole sample, so this loop has no calibration, and one spawn to warm it up.
Sample spawn(const Parameters* parameters) {
  char program[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) fail("cannot find this program: %m");
  trade_with_child(program, 0);
  const double start_s = now_s();
  int spawns = 0;
  do trade_with_child(program, ++spawns);
  while (now_s() - start_s < parameters->seconds);
  return (Sample){.value = (now_s() - start_s) * 1e9 / spawns};
}
