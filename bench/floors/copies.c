// A window of long messages from rank 0 to rank 1, each copying half of every message.
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "floors.h"

typedef struct {
  Counter written;
  Counter copied[2];
  Counter checked;
  _Alignas(4096) char messages[];  // Only for the mapped copy.
} Shared;

static struct {
  size_t size;
  int window;
  char* source;  // For the attached copy each is an address in its owner.
  char* target;
  pid_t other;  // 0 for the mapped copy.
} copy;

static void copy_part(char* source, char* target, size_t bytes) {
  if (!copy.other) {
    memcpy(target, source, bytes);
    return;
  }
  const struct iovec from = {source, bytes};
  const struct iovec to = {target, bytes};
  const ssize_t copied = team_rank() == 0 ? process_vm_writev(copy.other, &from, 1, &to, 1, 0)
                                          : process_vm_readv(copy.other, &to, 1, &from, 1, 0);
  if (copied != (ssize_t)bytes) fail("cross-memory attach failed: %m");
}

static void copy_windows(void* state, Batch batch) {
  Shared* shared = state;
  const int rank = team_rank();
  char* source = copy.other ? copy.source : shared->messages;
  char* target = copy.other ? copy.target : shared->messages + copy.size * copy.window;
  const size_t start = rank == 0 ? 0 : copy.size / 2;
  const size_t bytes = rank == 0 ? copy.size / 2 : copy.size - start;

  for (uint64_t round = batch.first; round < batch.end; ++round) {
    const uint64_t number = payload_number(round * copy.window, 0);
    if (rank == 0) {
      for (int slot = 0; slot < copy.window; ++slot)
        payload_write(source + slot * copy.size, copy.size, number + slot, batch.thorough);
      publish(&shared->written.value, round + 1);
    }
    await(&shared->written.value, round + 1);
    for (int slot = 0; slot < copy.window; ++slot)
      copy_part(source + slot * copy.size + start, target + slot * copy.size + start, bytes);
    publish(&shared->copied[rank].value, round + 1);
    await(&shared->copied[1 - rank].value, round + 1);
    if (rank == 1) {
      for (int slot = 0; slot < copy.window; ++slot)
        check_payload(target + slot * copy.size, copy.size, number + slot, batch.thorough);
      publish(&shared->checked.value, round + 1);
    }
    await(&shared->checked.value, round + 1);
  }
}

static Sample measure_copy(const Parameters* parameters, pid_t other) {
  copy.size = parameters->size;
  copy.window = parameters->window;
  copy.other = other;
  const size_t bytes = copy.size * copy.window;
  return as_rate(measure_shared(copy_windows, sizeof(Shared) + (other ? 0 : 2 * bytes), parameters),
                 (double)bytes * 1e-9);
}

// A double holds an address exactly, as an address has at most 53 bits unless its mapping asked for more.
static char* address_in(int rank, const char* mine) {
  return (char*)(uintptr_t)team_broadcast((double)(uintptr_t)mine, rank);
}

Sample attached_copy(const Parameters* parameters) {
  char* mine = allocate_pages((size_t)parameters->size * parameters->window);
  copy.source = address_in(0, mine);
  copy.target = address_in(1, mine);
  double pids[2];
  team_gather(getpid(), pids);
  const Sample sample = measure_copy(parameters, (pid_t)pids[1 - team_rank()]);
  free(mine);
  return sample;
}

Sample mapped_copy(const Parameters* parameters) { return measure_copy(parameters, 0); }
