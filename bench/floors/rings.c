#include "../harness/distance.h"
#include "floors.h"

enum { ring_records = 1024, records_per_line = 4, window = 64 };

typedef struct {
  _Atomic uint64_t count;  // Of the messages so far; publishes `payload` to the `await` in `take`.
  char payload[8];
} Record;

typedef struct {
  Record rings[2][ring_records];
  Counter windows_taken;
} Rings;

static inline void put(Record* record, uint64_t sequence) {
  payload_write(record->payload, sizeof record->payload, payload_number(sequence, 0), false);
  publish(&record->count, sequence + 1);
}

static inline void take(Record* record, uint64_t sequence) {
  await(&record->count, sequence + 1);
  check_payload(record->payload, sizeof record->payload, payload_number(sequence, 0), false);
}

static void bounce(void* state, Batch batch) {
  bounce_line(state, team_rank(), batch.first, (long)(batch.end - batch.first));
}

Sample shared_line(const Parameters* parameters) {
  return as_ns(measure_shared(bounce, sizeof(Counter), parameters), 2);
}

static void ping_pong(void* state, Batch batch) {
  Rings* shared = state;
  const bool first = team_rank() == 0;
  for (uint64_t trip = batch.first; trip < batch.end; ++trip) {
    const size_t at = trip * records_per_line % ring_records;
    if (first) {
      put(&shared->rings[0][at], trip);
      take(&shared->rings[1][at], trip);
    } else {
      take(&shared->rings[0][at], trip);
      put(&shared->rings[1][at], trip);
    }
  }
}

Sample two_rings(const Parameters* parameters) {
  return as_ns(measure_shared(ping_pong, sizeof(Rings), parameters), 2);
}

static void stream(void* state, Batch batch) {
  Rings* shared = state;
  const bool sender = team_rank() == 0;
  for (uint64_t round = batch.first; round < batch.end; ++round) {
    Record* records = &shared->rings[0][round * window % ring_records];
    if (sender) {
      for (int slot = 0; slot < window; ++slot) put(&records[slot], round * window + slot);
      await(&shared->windows_taken.value, round + 1);
    } else {
      for (int slot = 0; slot < window; ++slot) take(&records[slot], round * window + slot);
      publish(&shared->windows_taken.value, round + 1);
    }
  }
}

Sample ring_rate(const Parameters* parameters) {
  return as_rate(measure_shared(stream, sizeof(Rings), parameters), window * 1e-6);
}

typedef struct {
  _Alignas(128) _Atomic uint64_t arrivals[2];
} Meeting;

static void meet(void* state, Batch batch) {
  Meeting* shared = state;
  const int rank = team_rank();
  for (uint64_t round = batch.first; round < batch.end; ++round) {
    publish(&shared->arrivals[rank], round + 1);
    await(&shared->arrivals[1 - rank], round + 1);
  }
}

Sample line_barrier(const Parameters* parameters) {
  return as_ns(measure_shared(meet, sizeof(Meeting), parameters), 1);
}
