// Each side packs a column of doubles into shared memory, piece by piece, and then unpacks the other's.
#include <stdlib.h>

#include "floors.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

enum { piece_doubles = 1024, pieces = 256 };

typedef struct {
  Counter written[2];
  _Alignas(4096) double pools[2][pieces][piece_doubles];
} Shared;

static struct {
  size_t count;
  size_t stride;
  bool past_caches;
  double* out;
  double* in;
} column;

static void pack(double* restrict piece, const double* restrict from, size_t count, size_t stride) {
  size_t done = 0;
#if defined(__x86_64__)
  if (column.past_caches) {
#pragma GCC unroll 4
    for (; done < count / 2 * 2; done += 2)
      _mm_stream_pd(piece + done, _mm_set_pd(from[(done + 1) * stride], from[done * stride]));
    _mm_sfence();
  }
#endif
#pragma GCC unroll 8
  for (; done < count; ++done) piece[done] = from[done * stride];
}

static void unpack(double* restrict to, const double* restrict piece, size_t count, size_t stride) {
#pragma GCC unroll 8
  for (size_t at = 0; at < count; ++at) to[at * stride] = piece[at];
}

static size_t piece_from(size_t at) { return column.count - at < piece_doubles ? column.count - at : piece_doubles; }

static void exchange(void* state, Batch batch) {
  Shared* shared = state;
  const int rank = team_rank();
  const size_t last = (column.count - 1) * column.stride;
  for (uint64_t step = batch.first; step < batch.end; ++step) {
    column.out[0] = column.out[last] = (double)(2 * step + rank);
    const uint64_t before = atomic_load_explicit(&shared->written[rank].value, memory_order_relaxed);
    for (size_t at = 0, number = before; at < column.count; at += piece_doubles) {
      pack(shared->pools[rank][number % pieces], column.out + at * column.stride, piece_from(at), column.stride);
      publish(&shared->written[rank].value, ++number);
    }
    for (size_t at = 0, number = before; at < column.count; at += piece_doubles, ++number) {
      await(&shared->written[1 - rank].value, number + 1);
      unpack(column.in + at * column.stride, shared->pools[1 - rank][number % pieces], piece_from(at), column.stride);
    }
    const double expected = (double)(2 * step + 1 - rank);
    if (column.in[0] != expected || column.in[last] != expected) fail("rank %d received a wrong column", rank);
  }
}

static Sample measure_columns(const Parameters* parameters, bool past_caches) {
  column.past_caches = past_caches;
  return as_ns(measure_shared(exchange, sizeof(Shared), parameters), 1);
}

// Which way of writing is the faster depends on the distance between the cores.
Sample columns(const Parameters* parameters) {
  // One side may be a whole column ahead.
  if (parameters->count > pieces / 2 * piece_doubles)
    fail("a column has at most %d doubles", pieces / 2 * piece_doubles);
  column.count = parameters->count;
  column.stride = parameters->stride;
  column.out = allocate_pages(column.count * column.stride * sizeof(double));
  column.in = allocate_pages(column.count * column.stride * sizeof(double));
  const Sample cached = measure_columns(parameters, false);
  const Sample streamed = measure_columns(parameters, true);
  free(column.out);
  free(column.in);
  return cached.value < streamed.value ? cached : streamed;
}
