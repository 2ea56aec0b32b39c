// A workload and its parameters, written on a command line as NAME or NAME:KEY=VALUE,KEY=VALUE.
#pragma once

#include <inttypes.h>

#include "payload.h"
#include "sample.h"
#include "team.h"

typedef struct {
  int size;  ///< In bytes.
  int window;
  int threads;
  int count;
  int stride;
  int touch;
  int alloc_mem;
  int wait_ms;
  double seconds;
} Parameters;

typedef struct {
  const char* name;
  const char* defaults;  ///< It takes the parameters that are named here, and no others.
  const char* unit;
  int ranks;  ///< 0 for any number.
  Sample (*sample)(const Parameters* parameters);
  const char* summary;
} Workload;

/// Each program defines its own. The last has no name.
extern const Workload workloads[];

typedef struct {
  const char* text;
  const Workload* workload;
  Parameters parameters;
} Job;

Job parse_job(const char* text);

/// The whole of a program's `main`: prints one line of JSON for each sample.
int run_workloads(int argc, char** argv);

static inline void check_payload(const char* data, size_t size, uint64_t number, bool whole) {
  if (!payload_holds(data, size, number, whole))
    fail("rank %d received wrong data in message %#" PRIx64 " of %zu bytes", team_rank(), number, size);
}
