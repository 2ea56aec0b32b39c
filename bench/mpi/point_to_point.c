#include "workloads.h"

static void ping_pong(const Lane* lane, Batch batch, int source) {
  const int size = lane->parameters.size;
  const int other = 1 - lane->rank;
  const bool whole = batch.thorough || lane->parameters.touch;
  for (uint64_t turn = 2 * batch.first; turn < 2 * batch.end; ++turn) {
    const uint64_t number = payload_number(turn, lane->thread);
    if ((int)(turn % 2) == lane->rank) {
      payload_write(lane->out, size, number, whole);
      MPI_Send(lane->out, size, MPI_BYTE, other, lane->thread, lane->comm);
    } else {
      MPI_Recv(lane->in, size, MPI_BYTE, source, lane->thread, lane->comm, MPI_STATUS_IGNORE);
      check_payload(lane->in, size, number, whole);
    }
  }
}

static void ping_pong_named(const Lane* lane, Batch batch) { ping_pong(lane, batch, 1 - lane->rank); }
static void ping_pong_wildcard(const Lane* lane, Batch batch) { ping_pong(lane, batch, MPI_ANY_SOURCE); }

Sample latency(const Parameters* parameters) {
  return as_ns(measure_lanes(parameters, (LanePlan){.loop = ping_pong_named, .slots = 1}), 2);
}

Sample wildcard(const Parameters* parameters) {
  return as_ns(measure_lanes(parameters, (LanePlan){.loop = ping_pong_wildcard, .slots = 1}), 2 * parameters->threads);
}

// The lane comes by value, so that its fields need no reloading after each call into the library.
static void send_windows(Lane lane, Batch batch) {
  const int size = lane.parameters.size;
  const int window = lane.parameters.window;
  uint64_t number = payload_number(batch.first * window, lane.thread);
  for (uint64_t round = batch.first; round < batch.end; ++round) {
    for (int slot = 0; slot < window; ++slot) {
      char* message = lane.out + (size_t)slot * size;
      payload_write(message, size, number++, batch.thorough);
      MPI_Isend(message, size, MPI_BYTE, 1, lane.thread, lane.comm, &lane.requests[slot]);
    }
    MPI_Waitall(window, lane.requests, MPI_STATUSES_IGNORE);
    MPI_Recv(lane.in, 0, MPI_BYTE, 1, lane.thread, lane.comm, MPI_STATUS_IGNORE);
  }
}

static void receive_windows(Lane lane, Batch batch) {
  const int size = lane.parameters.size;
  const int window = lane.parameters.window;
  uint64_t number = payload_number(batch.first * window, lane.thread);
  for (uint64_t round = batch.first; round < batch.end; ++round) {
    for (int slot = 0; slot < window; ++slot)
      MPI_Irecv(lane.in + (size_t)slot * size, size, MPI_BYTE, 0, lane.thread, lane.comm, &lane.requests[slot]);
    MPI_Waitall(window, lane.requests, MPI_STATUSES_IGNORE);
    MPI_Send(lane.out, 0, MPI_BYTE, 0, lane.thread, lane.comm);
    for (int slot = 0; slot < window; ++slot)
      check_payload(lane.in + (size_t)slot * size, size, number++, batch.thorough);
  }
}

static void stream(const Lane* lane, Batch batch) { (lane->rank == 0 ? send_windows : receive_windows)(*lane, batch); }

static Sample measure_stream(const Parameters* parameters, double units_per_message) {
  const Sample sample = measure_lanes(parameters, (LanePlan){.loop = stream, .slots = parameters->window});
  return as_rate(sample, units_per_message * parameters->window * parameters->threads);
}

Sample rate(const Parameters* parameters) { return measure_stream(parameters, 1e-6); }
Sample bandwidth(const Parameters* parameters) { return measure_stream(parameters, parameters->size * 1e-9); }

static void match_last_to_first(const Lane* lane, Batch batch) {
  const int size = lane->parameters.size;
  const int depth = lane->parameters.window;
  for (uint64_t round = batch.first; round < batch.end; ++round) {
    const uint64_t number = payload_number(round * depth, 0);
    if (lane->rank == 0) {
      MPI_Recv(lane->in, 0, MPI_BYTE, 1, 0, lane->comm, MPI_STATUS_IGNORE);
      for (int tag = depth - 1; tag >= 0; --tag) {
        payload_write(lane->out, size, number + tag, batch.thorough);
        MPI_Send(lane->out, size, MPI_BYTE, 1, tag, lane->comm);
      }
    } else {
      for (int tag = 0; tag < depth; ++tag)
        MPI_Irecv(lane->in + (size_t)tag * size, size, MPI_BYTE, 0, tag, lane->comm, &lane->requests[tag]);
      MPI_Send(lane->out, 0, MPI_BYTE, 0, 0, lane->comm);
      MPI_Waitall(depth, lane->requests, MPI_STATUSES_IGNORE);
      for (int tag = 0; tag < depth; ++tag)
        check_payload(lane->in + (size_t)tag * size, size, number + tag, batch.thorough);
    }
  }
}

Sample reverse(const Parameters* parameters) {
  const LanePlan plan = {.loop = match_last_to_first, .slots = parameters->window};
  return as_ns(measure_lanes(parameters, plan), parameters->window);
}

static void pass_around(const Lane* lane, Batch batch) {
  const int size = lane->parameters.size;
  const int next = (lane->rank + 1) % team_size();
  const int previous = (lane->rank + team_size() - 1) % team_size();
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    payload_write(lane->out, size, payload_number(step, lane->rank), batch.thorough);
    MPI_Sendrecv(lane->out, size, MPI_BYTE, next, 0, lane->in, size, MPI_BYTE, previous, 0, lane->comm,
                 MPI_STATUS_IGNORE);
    check_payload(lane->in, size, payload_number(step, previous), batch.thorough);
  }
}

Sample ring(const Parameters* parameters) {
  return as_ns(measure_lanes(parameters, (LanePlan){.loop = pass_around, .slots = 1}), 1);
}

static void send_to_self(const Lane* lane, Batch batch) {
  const int size = lane->parameters.size;
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    const uint64_t number = payload_number(step, lane->thread);
    MPI_Irecv(lane->in, size, MPI_BYTE, lane->rank, 0, lane->comm, lane->requests);
    payload_write(lane->out, size, number, batch.thorough);
    MPI_Send(lane->out, size, MPI_BYTE, lane->rank, 0, lane->comm);
    MPI_Wait(lane->requests, MPI_STATUS_IGNORE);
    check_payload(lane->in, size, number, batch.thorough);
  }
}

Sample self(const Parameters* parameters) {
  const LanePlan plan = {.loop = send_to_self, .slots = 1, .own_comm = true};
  return as_ns(measure_lanes(parameters, plan), parameters->threads);
}
