// A team of a process and its forked child, each bound to a core.
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../harness/distance.h"
#include "floors.h"

// A member may be one gather ahead of the other, so the gathers use two sets of values in turn.
static struct {
  Counter gathers[2];
  double values[2][2];
}* board;
static uint64_t gathers;
static int rank;
static pid_t child;

// The parent would spin for ever on a child that has failed.
static void child_ended(int signal_number) {
  (void)signal_number;
  int status = 0;
  if (waitpid(child, &status, WNOHANG) == child && status != 0) _exit(1);
}

void team_start(bool thread_multiple) {
  (void)thread_multiple;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < 2)
    fail("the floors spin, and need two cores");
  board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (board == MAP_FAILED) fail("cannot map shared memory: %m");

  const pid_t parent = getpid();
  child = fork();
  if (child < 0) fail("cannot fork: %m");
  rank = child == 0;
  if (rank == 0) {
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = child_ended, .sa_flags = SA_RESTART}, NULL);
    child_ended(SIGCHLD);
    // Under Yama a child may attach to its parent only by invitation.
    prctl(PR_SET_PTRACER, child);
  } else {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
  }
  bind_to_core(rank);
}

void team_finish(void) {
  team_barrier();
  int status = 0;
  if (rank == 0 && waitpid(child, &status, 0) == child && status != 0) exit(1);
}

void team_abort(void) { exit(1); }
int team_rank(void) { return rank; }
int team_size(void) { return 2; }
const char* team_library(void) { return "bare loops"; }

void team_gather(double mine, double* all) {
  double* values = board->values[++gathers % 2];
  values[rank] = mine;
  publish(&board->gathers[rank].value, gathers);
  await(&board->gathers[1 - rank].value, gathers);
  memcpy(all, values, sizeof board->values[0]);
}

Sample measure_shared(Loop* loop, size_t bytes, const Parameters* parameters) {
  void* shared = team_share(bytes);
  if (!shared) fail("cannot share memory with the other process");
  const Sample sample = measure(loop, shared, parameters->seconds);
  munmap(shared, bytes);
  return sample;
}
