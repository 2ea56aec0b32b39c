#include "sample.h"

#include <time.h>

#include "distance.h"
#include "team.h"

typedef struct {
  Loop* loop;
  void* state;
  uint64_t next;
} Run;

double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Every member gets the same time, and so takes the same decisions from it.
static double run_batch(Run* run, uint64_t iterations, bool thorough) {
  const Batch batch = {run->next, run->next + iterations, thorough};
  run->next = batch.end;
  team_barrier();
  const double start_s = now_s();
  run->loop(run->state, batch);
  return team_max(now_s() - start_s);
}

// The growth is limited, since a short batch says little about threads or ranks that take turns on a core.
static uint64_t iterations_for(double wanted_s, uint64_t last_iterations, double last_s) {
  const double factor = wanted_s < 8 * last_s ? wanted_s / last_s : 8;
  return (uint64_t)((double)last_iterations * factor) + 1;
}

Sample measure(Loop* loop, void* state, double seconds) {
  Run run = {loop, state, 0};
  run_batch(&run, 1, true);

  uint64_t iterations = 1;
  double batch_s = run_batch(&run, iterations, false);
  while (batch_s < seconds / 8) {
    iterations = iterations_for(seconds / 6, iterations, batch_s);
    batch_s = run_batch(&run, iterations, false);
  }

  const double before_ns = distance_ns();
  double total_s = 0;
  const uint64_t first = run.next;
  while (total_s < seconds * 0.7) {
    iterations = iterations_for(seconds - total_s, iterations, batch_s);
    batch_s = run_batch(&run, iterations, false);
    total_s += batch_s;
  }
  const Sample sample = {total_s / (double)(run.next - first), before_ns, distance_ns()};

  run_batch(&run, 1, true);
  return sample;
}
