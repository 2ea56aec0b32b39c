#include <pthread.h>
#include <stdlib.h>

#include "workloads.h"

typedef struct {
  Lane lane;
  LanePlan plan;
  Batch batch;
  pthread_t thread;
} Runner;

static char* allocate_messages(const Parameters* parameters, int slots) {
  const size_t bytes = (size_t)parameters->size * slots;
  if (!parameters->alloc_mem) return allocate_pages(bytes);
  char* memory = NULL;
  MPI_Alloc_mem((MPI_Aint)bytes + 1, MPI_INFO_NULL, (void*)&memory);
  return memset(memory, 0, bytes);
}

static void free_messages(const Parameters* parameters, char* memory) {
  if (parameters->alloc_mem)
    MPI_Free_mem(memory);
  else
    free(memory);
}

static Lane open_lane(const Parameters* parameters, LanePlan plan, int thread) {
  Lane lane = {.parameters = *parameters,
               .rank = team_rank(),
               .thread = thread,
               .comm = MPI_COMM_WORLD,
               .out = allocate_messages(parameters, plan.slots),
               .in = allocate_messages(parameters, plan.slots),
               .requests = (MPI_Request*)allocate_pages(plan.slots * sizeof(MPI_Request))};
  if (plan.own_comm) MPI_Comm_dup(MPI_COMM_WORLD, &lane.comm);
  return lane;
}

static void close_lane(Lane* lane) {
  if (lane->comm != MPI_COMM_WORLD) MPI_Comm_free(&lane->comm);
  free_messages(&lane->parameters, lane->out);
  free_messages(&lane->parameters, lane->in);
  free((void*)lane->requests);
}

static void* run_lane(void* state) {
  const Runner* runner = state;
  runner->plan.loop(&runner->lane, runner->batch);
  return NULL;
}

static void run_lanes(void* state, Batch batch) {
  Runner* runners = state;
  const int threads = runners->lane.parameters.threads;
  for (int index = 0; index < threads; ++index) runners[index].batch = batch;
  for (int index = 1; index < threads; ++index)
    if (pthread_create(&runners[index].thread, NULL, run_lane, &runners[index]) != 0) fail("cannot start a thread");
  run_lane(runners);
  for (int index = 1; index < threads; ++index) pthread_join(runners[index].thread, NULL);
}

Sample measure_lanes(const Parameters* parameters, LanePlan plan) {
  Runner* runners = allocate_pages(parameters->threads * sizeof *runners);
  for (int index = 0; index < parameters->threads; ++index)
    runners[index] = (Runner){.lane = open_lane(parameters, plan, index), .plan = plan};
  const Sample sample = measure(run_lanes, runners, parameters->seconds);
  for (int index = 0; index < parameters->threads; ++index) close_lane(&runners[index].lane);
  free(runners);
  return sample;
}
