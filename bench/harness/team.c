#include "team.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sample.h"

double team_max(double mine) {
  double all[team_size()];
  team_gather(mine, all);
  for (int rank = 0; rank < team_size(); ++rank)
    if (all[rank] > mine) mine = all[rank];
  return mine;
}

double team_broadcast(double value, int root) {
  double all[team_size()];
  team_gather(value, all);
  return all[root];
}

void team_barrier(void) { team_max(0); }

void* team_share(size_t bytes) {
  const double pid = team_broadcast(getpid(), 0);
  const double moment_s = team_broadcast(now_s(), 0);
  char name[80];
  snprintf(name, sizeof name, "/weft-bench-%.0f-%.9f", pid, moment_s);

  int fd = -1;
  if (team_rank() == 0) {
    fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd < 0) fail("cannot create shared memory: %m");
    if (posix_fallocate(fd, 0, (off_t)bytes) != 0) {
      shm_unlink(name);
      fail("/dev/shm has no room for %zu bytes", bytes);
    }
  }
  team_barrier();
  if (team_rank() != 0) fd = shm_open(name, O_RDWR, 0);
  const bool several_hosts = team_max(fd < 0) > 0;
  if (team_rank() == 0) shm_unlink(name);

  void* memory = several_hosts ? NULL : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
  if (memory == MAP_FAILED) fail("cannot map shared memory: %m");
  if (fd >= 0) close(fd);
  return memory;
}

void fail(const char* format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "error: %s\n", message);
  team_abort();
}

void* allocate_pages(size_t bytes) {
  void* memory = NULL;
  if (posix_memalign(&memory, 4096, bytes ? bytes : 1) != 0) fail("cannot allocate %zu bytes", bytes);
  return memset(memory, 0, bytes);
}
