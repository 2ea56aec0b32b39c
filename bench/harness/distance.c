#include "distance.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "sample.h"
#include "team.h"

enum { bursts = 15, trips_per_burst = 200 };

typedef struct {
  _Alignas(128) _Atomic uint64_t line;
  _Alignas(128) pthread_barrier_t asleep;
} Shared;

static Shared* shared;
static int partner;  // The rank that answers rank 0. A team of one has a thread do so.
static int cores[2];
static uint64_t trips_done;

static cpu_set_t allowed_cores(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) fail("cannot read the CPU affinity: %m");
  return allowed;
}

static int core_of(int rank) {
  const cpu_set_t allowed = allowed_cores();
  int skip = rank % CPU_COUNT(&allowed);
  int core = 0;
  while (!CPU_ISSET(core, &allowed) || skip-- > 0) ++core;
  return core;
}

static void pin(int core) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(core, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) fail("cannot bind to core %d: %m", core);
}

void bind_to_core(int rank) { pin(core_of(rank)); }

void distance_prepare(void) {
  double all[team_size()];
  team_gather(core_of(team_rank()), all);
  for (int rank = team_size() - 1; rank > 0; --rank)
    if (all[rank] != all[0]) partner = rank;
  cores[0] = (int)all[0];
  cores[1] = team_size() == 1 ? core_of(1) : (int)all[partner];
  if (cores[0] == cores[1]) return;

  shared = team_share(sizeof *shared);
  if (shared && team_rank() == 0) {
    pthread_barrierattr_t between_processes;
    pthread_barrierattr_init(&between_processes);
    pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->asleep, &between_processes, team_size());
    pthread_barrierattr_destroy(&between_processes);
  }
  team_barrier();
}

static int ascending(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

// The median burst, since the first waits for the other side to arrive and any may be interrupted.
static double play(int side) {
  const cpu_set_t before = allowed_cores();
  pin(cores[side]);
  double burst_s[bursts];
  for (int burst = 0; burst < bursts; ++burst) {
    const double start_s = now_s();
    bounce_line(&shared->line, side, trips_done + burst * trips_per_burst, trips_per_burst);
    burst_s[burst] = now_s() - start_s;
  }
  sched_setaffinity(0, sizeof before, &before);
  qsort(burst_s, bursts, sizeof *burst_s, ascending);
  return burst_s[bursts / 2] * 1e9 / (2 * trips_per_burst);
}

static void* answer(void* unused) {
  play(1);
  return unused;
}

static double play_with_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, answer, NULL) != 0) fail("cannot start a thread");
  const double crossing_ns = play(0);
  pthread_join(thread, NULL);
  return crossing_ns;
}

static double play_with_partner(void) {
  // Other ranks sleep meanwhile, as they would spin on the same cores in a library's barrier. A pair never sleeps,
  // because a virtual core that idles may wake up somewhere else.
  const bool bystanders = team_size() > 2;
  if (bystanders) pthread_barrier_wait(&shared->asleep);
  const double crossing_ns = team_rank() == 0 || team_rank() == partner ? play(team_rank() != 0) : 0;
  if (bystanders) pthread_barrier_wait(&shared->asleep);
  return crossing_ns;
}

double distance_ns(void) {
  if (!shared) return 0;
  const double crossing_ns = team_size() == 1 ? play_with_thread() : play_with_partner();
  trips_done += bursts * trips_per_burst;
  return crossing_ns;
}
