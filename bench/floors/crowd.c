// Eight processes on two cores pass a count round a ring, and yield while theirs has not come.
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
} Ring;

static void step(Ring* ring, int member) {
  const uint64_t count = atomic_load_explicit(&ring->steps[member].value, memory_order_relaxed) + 1;
  publish(&ring->steps[member].value, count);
  _Atomic uint64_t* before = &ring->steps[(member + members - 1) % members].value;
  while (atomic_load_explicit(before, memory_order_acquire) < count) sched_yield();
}

static void pass_around(void* state, Batch batch) {
  for (uint64_t round = batch.first; round < batch.end; ++round) step(state, team_rank() * members_per_core);
}

// Each member of the team forks the others of its core, which follow it until they are killed.
Sample yield_ring(const Parameters* parameters) {
  Ring* ring = team_share(sizeof(Ring));
  if (!ring) fail("cannot share memory with the other process");
  const pid_t parent = getpid();
  pid_t followers[members_per_core - 1];
  for (int index = 1; index < members_per_core; ++index) {
    const pid_t follower = followers[index - 1] = fork();
    if (follower < 0) fail("cannot fork: %m");
    if (follower != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    for (;;) step(ring, team_rank() * members_per_core + index);
  }
  const Sample sample = as_ns(measure(pass_around, ring, parameters->seconds), 1);
  team_barrier();
  for (int index = 0; index < members_per_core - 1; ++index) {
    kill(followers[index], SIGKILL);
    waitpid(followers[index], NULL, 0);
  }
  munmap(ring, sizeof(Ring));
  return sample;
}
