#pragma once

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "test/failures/check.h"

/// This file counts the pages. The figure in statm lags by up to 64 faults for each thread, which can be megabytes.
static inline long resident_kib(void) {
  char line[256] = "";
  FILE* file = fopen("/proc/self/smaps_rollup", "r");
  CHECK(file);
  while (strncmp(line, "Rss:", 4) != 0) CHECK(fgets(line, sizeof line, file));
  fclose(file);
  return strtol(line + 4, NULL, 10);
}

static inline int open_descriptors(void) {
  DIR* folder = opendir("/proc/self/fd");
  CHECK(folder);
  int count = 0;
  while (readdir(folder)) ++count;
  closedir(folder);
  return count;
}

/// A disconnection ends in the background, and the only sign of that is the one that is looked for here.
static inline void await_descriptors(int most) {
  const double deadline_s = MPI_Wtime() + 20;
  while (open_descriptors() > most) {
    CHECK(MPI_Wtime() < deadline_s);
    usleep(1000);
  }
}
