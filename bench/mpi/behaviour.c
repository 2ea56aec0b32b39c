// What a library does while the program is busy elsewhere. The distance between the cores plays no part in these.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "workloads.h"

enum { data_tag, done_tag };

static void send_whole(char* data, int size, uint64_t sequence) {
  payload_write(data, size, payload_number(sequence, 0), true);
  MPI_Send(data, size, MPI_BYTE, 1, data_tag, MPI_COMM_WORLD);
}

static void receive(char* data, int size) {
  MPI_Recv(data, size, MPI_BYTE, 0, data_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void check_whole(const char* data, int size, uint64_t sequence) {
  check_payload(data, size, payload_number(sequence, 0), true);
}

static void compute_for(double seconds) {
  for (const double end_s = now_s() + seconds; now_s() < end_s;) {
  }
}

static Sample seen_by_receiver(double value) { return (Sample){.value = team_broadcast(value, 1)}; }

static double process_cpu_s(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

Sample idle(const Parameters* parameters) {
  char message[8];
  team_barrier();
  const double start_s = now_s();
  const double start_cpu_s = process_cpu_s();
  if (team_rank() == 0) {
    nanosleep(&(struct timespec){parameters->wait_ms / 1000, parameters->wait_ms % 1000 * 1000000L}, NULL);
    send_whole(message, sizeof message, 0);
  } else {
    receive(message, sizeof message);
    check_whole(message, sizeof message, 0);
  }
  return seen_by_receiver(100 * (process_cpu_s() - start_cpu_s) / (now_s() - start_s));
}

static double deliver_while_computing(char* data, int size, uint64_t sequence, double compute_s) {
  if (team_rank() == 0) payload_write(data, size, payload_number(sequence, 0), true);
  team_barrier();
  const double start_s = now_s();
  if (team_rank() == 0) {
    MPI_Request request;
    MPI_Isend(data, size, MPI_BYTE, 1, data_tag, MPI_COMM_WORLD, &request);
    compute_for(compute_s);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return 0;
  }
  receive(data, size);
  const double taken_s = now_s() - start_s;
  check_whole(data, size, sequence);
  return taken_s;
}

Sample overlap(const Parameters* parameters) {
  char* data = allocate_pages(parameters->size);
  deliver_while_computing(data, parameters->size, 0, 0);
  const double taken_s = deliver_while_computing(data, parameters->size, 1, parameters->wait_ms * 1e-3);
  free(data);
  return seen_by_receiver(taken_s * 1e9);
}

// getrusage would count the launcher's memory too, as its peak survives exec.
static double peak_memory_mib(void) {
  FILE* status = fopen("/proc/self/status", "r");
  if (!status) fail("cannot read /proc/self/status: %m");
  double peak_kib = 0;
  for (char line[256]; fgets(line, sizeof line, status);)
    if (!strncmp(line, "VmHWM:", 6)) peak_kib = strtod(line + 6, NULL);
  fclose(status);
  if (peak_kib == 0) fail("/proc/self/status has no VmHWM");
  return peak_kib / 1024;
}

// The receiver keeps calling the library for other business, until the sender has finished or has been held back for
// `wait_ms`. Only then does it take the messages.
static void endure_flood(char* data, const Parameters* parameters) {
  MPI_Request done;
  MPI_Irecv(data, 0, MPI_BYTE, 0, done_tag, MPI_COMM_WORLD, &done);
  int finished = 0;
  for (const double end_s = now_s() + parameters->wait_ms * 1e-3; !finished && now_s() < end_s;)
    MPI_Test(&done, &finished, MPI_STATUS_IGNORE);
  for (int index = 0; index < parameters->count; ++index) {
    receive(data, parameters->size);
    check_whole(data, parameters->size, index);
  }
  MPI_Wait(&done, MPI_STATUS_IGNORE);
}

Sample flood(const Parameters* parameters) {
  char* data = allocate_pages(parameters->size);
  team_barrier();
  if (team_rank() == 0) {
    for (int index = 0; index < parameters->count; ++index) send_whole(data, parameters->size, index);
    MPI_Send(data, 0, MPI_BYTE, 1, done_tag, MPI_COMM_WORLD);
  } else {
    endure_flood(data, parameters);
  }
  free(data);
  return seen_by_receiver(peak_memory_mib());
}
