#include "workloads.h"

static Sample time_each(const Parameters* parameters, void (*loop)(const Lane*, Batch), int slots) {
  return as_ns(measure_lanes(parameters, (LanePlan){.loop = loop, .slots = slots}), 1);
}

// A barrier moves no data, so the check is that it holds the others until the last rank, which comes late, is in.
static void check_barrier_holds(const Lane* lane) {
  const double late_s = 1e-3;
  const bool last = lane->rank == team_size() - 1;
  const double start_s = now_s();
  team_barrier();
  for (const double end_s = now_s() + late_s; last && now_s() < end_s;) {
  }
  MPI_Barrier(lane->comm);
  if (now_s() - start_s < late_s) fail("rank %d left a barrier before the last rank had entered it", lane->rank);
}

static void barriers(const Lane* lane, Batch batch) {
  if (batch.thorough) check_barrier_holds(lane);
  for (uint64_t step = batch.first; step < batch.end; ++step) MPI_Barrier(lane->comm);
}

Sample barrier(const Parameters* parameters) { return time_each(parameters, barriers, 1); }

// The distance between the elements that a batch writes and checks: all, or the first and the last.
static size_t element_step(size_t count, Batch batch) { return batch.thorough || count == 1 ? 1 : count - 1; }

// The terms are whole numbers, so their sum is exact in any order.
static void sums(const Lane* lane, Batch batch) {
  const size_t count = lane->parameters.size / sizeof(double);
  const size_t skip = element_step(count, batch);
  const double ranks = team_size();
  const double sum_of_ranks = ranks * (ranks - 1) / 2;
  double* terms = (double*)lane->out;
  double* totals = (double*)lane->in;
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    for (size_t at = 0; at < count; at += skip) terms[at] = (double)(int64_t)(step + at + lane->rank);
    MPI_Allreduce(terms, totals, (int)count, MPI_DOUBLE, MPI_SUM, lane->comm);
    for (size_t at = 0; at < count; at += skip)
      if (totals[at] != ranks * (double)(int64_t)(step + at) + sum_of_ranks)
        fail("rank %d got a wrong sum in element %zu", lane->rank, at);
  }
}

Sample allreduce(const Parameters* parameters) {
  if (parameters->size % sizeof(double) != 0) fail("allreduce sums doubles, so its size must be a multiple of 8");
  return time_each(parameters, sums, 1);
}

static void broadcasts(const Lane* lane, Batch batch) {
  const int size = lane->parameters.size;
  const int ranks = team_size();
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    const int root = (int)(step % ranks);
    if (lane->rank == root) payload_write(lane->in, size, payload_number(step, root), batch.thorough);
    MPI_Bcast(lane->in, size, MPI_BYTE, root, lane->comm);
    check_payload(lane->in, size, payload_number(step, root), batch.thorough);
  }
}

Sample broadcast(const Parameters* parameters) { return time_each(parameters, broadcasts, 1); }

static void transposes(const Lane* lane, Batch batch) {
  const int size = lane->parameters.size;
  const int ranks = team_size();
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    for (int to = 0; to < ranks; ++to)
      payload_write(lane->out + (size_t)to * size, size, payload_number(step * ranks + to, lane->rank), batch.thorough);
    MPI_Alltoall(lane->out, size, MPI_BYTE, lane->in, size, MPI_BYTE, lane->comm);
    for (int from = 0; from < ranks; ++from)
      check_payload(lane->in + (size_t)from * size, size, payload_number(step * ranks + lane->rank, from),
                    batch.thorough);
  }
}

Sample alltoall(const Parameters* parameters) { return time_each(parameters, transposes, team_size()); }

static void splits(const Lane* lane, Batch batch) {
  const int reversed_rank = team_size() - 1 - lane->rank;
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    MPI_Comm reversed;
    MPI_Comm_split(lane->comm, 0, reversed_rank, &reversed);
    int rank = -1;
    MPI_Comm_rank(reversed, &rank);
    if (rank != reversed_rank) fail("a split made rank %d into %d, not %d", lane->rank, rank, reversed_rank);
    if (batch.thorough) {
      int first = lane->rank;
      MPI_Bcast(&first, 1, MPI_INT, 0, reversed);
      if (first != team_size() - 1) fail("a split put rank %d first, not %d", first, team_size() - 1);
    }
    MPI_Comm_free(&reversed);
  }
}

Sample split(const Parameters* parameters) { return time_each(parameters, splits, 1); }

static MPI_Datatype column;

static void check_gaps_untouched(const double* received, size_t count, size_t stride) {
  for (size_t at = 0; at < count * stride; ++at)
    if (at % stride != 0 && received[at] != 0) fail("a strided receive wrote between its elements, at %zu", at);
}

static void exchange_columns(const Lane* lane, Batch batch) {
  const size_t count = lane->parameters.count;
  const size_t stride = lane->parameters.stride;
  const size_t skip = element_step(count, batch);
  const int other = 1 - lane->rank;
  double* out = (double*)lane->out;
  double* in = (double*)lane->in;
  for (size_t at = 0; batch.thorough && at < count * stride; ++at) out[at] = -1;
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    for (size_t at = 0; at < count; at += skip) out[at * stride] = (double)(2 * (step + at + 1) + lane->rank);
    MPI_Sendrecv(out, 1, column, other, 0, in, 1, column, other, 0, lane->comm, MPI_STATUS_IGNORE);
    for (size_t at = 0; at < count; at += skip)
      if (in[at * stride] != (double)(2 * (step + at + 1) + other))
        fail("rank %d received a wrong value in element %zu", lane->rank, at);
  }
  if (batch.thorough) check_gaps_untouched(in, count, stride);
}

Sample strided(const Parameters* parameters) {
  MPI_Type_vector(parameters->count, 1, parameters->stride, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  Parameters padded = *parameters;
  padded.size = parameters->stride * (int)sizeof(double);
  const Sample sample = time_each(&padded, exchange_columns, parameters->count);
  MPI_Type_free(&column);
  return sample;
}
