// Eight processes on two cores keep in step, and yield while they cannot go on.
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "floors.h"

enum { members_per_core = 4, members = 2 * members_per_core };

typedef struct {
  Counter steps[members];
} Crowd;

static void (*step)(Crowd* crowd, int member);

static uint64_t arrive(Crowd* crowd, int member) {
  const uint64_t count = atomic_load_explicit(&crowd->steps[member].value, memory_order_relaxed) + 1;
  publish(&crowd->steps[member].value, count);
  return count;
}

static void yield_to(Crowd* crowd, int member, uint64_t count) {
  while (atomic_load_explicit(&crowd->steps[member].value, memory_order_acquire) < count) sched_yield();
}

static void follow_neighbour(Crowd* crowd, int member) {
  yield_to(crowd, (member + members - 1) % members, arrive(crowd, member));
}

// The last of a core to arrive spins, so a barrier costs each core the three switches that it cannot avoid.
static void meet_everybody(Crowd* crowd, int member) {
  const uint64_t count = arrive(crowd, member);
  const int first_here = member - member % members_per_core;
  for (int index = 0; index < members_per_core; ++index) yield_to(crowd, first_here + index, count);
  for (int other = 0; other < members; ++other) await(&crowd->steps[other].value, count);
}

static void take_steps(void* state, Batch batch) {
  for (uint64_t round = batch.first; round < batch.end; ++round) step(state, team_rank() * members_per_core);
}

// Each member of the team forks the others of its core, which follow it until they are killed.
static Sample measure_crowd(const Parameters* parameters) {
  Crowd* crowd = team_share(sizeof(Crowd));
  if (!crowd) fail("cannot share memory with the other process");
  const pid_t parent = getpid();
  pid_t followers[members_per_core - 1];
  for (int index = 1; index < members_per_core; ++index) {
    const pid_t follower = followers[index - 1] = fork();
    if (follower < 0) fail("cannot fork: %m");
    if (follower != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    for (;;) step(crowd, team_rank() * members_per_core + index);
  }
  const Sample sample = as_ns(measure(take_steps, crowd, parameters->seconds), 1);
  team_barrier();
  for (int index = 0; index < members_per_core - 1; ++index) {
    kill(followers[index], SIGKILL);
    waitpid(followers[index], NULL, 0);
  }
  munmap(crowd, sizeof(Crowd));
  return sample;
}

Sample yield_ring(const Parameters* parameters) {
  step = follow_neighbour;
  return measure_crowd(parameters);
}

Sample yield_barrier(const Parameters* parameters) {
  step = meet_everybody;
  return measure_crowd(parameters);
}
