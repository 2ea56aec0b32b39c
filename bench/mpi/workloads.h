// The plain-MPI workloads. They use only the standard, so that the same source builds against every library.
// The default error handler ends the job, so no call's result needs a check.
#pragma once

#include <mpi.h>

#include "../harness/workload.h"

Sample latency(const Parameters* parameters);
Sample wildcard(const Parameters* parameters);
Sample rate(const Parameters* parameters);
Sample bandwidth(const Parameters* parameters);
Sample reverse(const Parameters* parameters);
Sample ring(const Parameters* parameters);
Sample self(const Parameters* parameters);

Sample idle(const Parameters* parameters);
Sample overlap(const Parameters* parameters);
Sample flood(const Parameters* parameters);

Sample barrier(const Parameters* parameters);
Sample allreduce(const Parameters* parameters);
Sample broadcast(const Parameters* parameters);
Sample alltoall(const Parameters* parameters);
Sample split(const Parameters* parameters);
Sample strided(const Parameters* parameters);

Sample spawn(const Parameters* parameters);

/// The program's only argument in a process that `spawn` started, and what that process does.
#define SPAWNED_FLAG "--spawned"
int serve_parent(void);

/// What one thread of a workload owns.
typedef struct {
  Parameters parameters;
  int rank;
  int thread;  ///< Its index, which is also the tag of its messages.
  MPI_Comm comm;
  char* out;  ///< Room for `slots` messages, side by side. So is `in`.
  char* in;
  MPI_Request* requests;
} Lane;

typedef struct {
  void (*loop)(const Lane* lane, Batch batch);
  int slots;
  bool own_comm;  ///< Each thread gets a duplicate of MPI_COMM_WORLD.
} LanePlan;

/// Measures a loop that each of `parameters->threads` threads runs on a lane of its own. The caller is the first.
Sample measure_lanes(const Parameters* parameters, LanePlan plan);
