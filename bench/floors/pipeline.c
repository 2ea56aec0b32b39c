// A ping-pong of medium messages that are copied into shared memory and out again, piece by piece.
#include <stdlib.h>

#include "floors.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

enum { piece_bytes = 16 << 10, pieces = 128 };

typedef struct {
  Counter written[2];
  _Alignas(4096) char pools[2][pieces][piece_bytes];
} Shared;

static struct {
  size_t size;
  bool past_caches;
  char* out;
  char* in;
  uint64_t pieces_moved[2];
} flow;

static void copy_in(char* piece, const char* source, size_t bytes) {
  size_t done = 0;
#if defined(__x86_64__)
  if (flow.past_caches) {
    for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i))
      _mm_stream_si128((__m128i*)(piece + done), _mm_loadu_si128((const __m128i*)(source + done)));
    _mm_sfence();
  }
#endif
  memcpy(piece + done, source + done, bytes - done);
}

static void ping_pong(void* state, Batch batch) {
  Shared* shared = state;
  for (uint64_t turn = 2 * batch.first; turn < 2 * batch.end; ++turn) {
    const int sender = (int)(turn % 2);
    const bool sends = sender == team_rank();
    if (sends) payload_write(flow.out, flow.size, payload_number(turn, 0), true);
    for (size_t at = 0; at < flow.size; at += piece_bytes) {
      const size_t bytes = flow.size - at < piece_bytes ? flow.size - at : piece_bytes;
      const uint64_t count = ++flow.pieces_moved[sender];
      char* piece = shared->pools[sender][count % pieces];
      if (sends) {
        copy_in(piece, flow.out + at, bytes);
        publish(&shared->written[sender].value, count);
      } else {
        await(&shared->written[sender].value, count);
        memcpy(flow.in + at, piece, bytes);
      }
    }
    if (!sends) check_payload(flow.in, flow.size, payload_number(turn, 0), true);
  }
}

static Sample measure_pipeline(const Parameters* parameters, bool past_caches) {
  flow.past_caches = past_caches;
  flow.pieces_moved[0] = flow.pieces_moved[1] = 0;
  return as_ns(measure_shared(ping_pong, sizeof(Shared), parameters), 2);
}

// Which way of writing is the faster depends on the distance between the cores.
Sample pipeline(const Parameters* parameters) {
  if (parameters->size > pieces * piece_bytes) fail("the pipeline takes at most %d bytes", pieces * piece_bytes);
  flow.size = parameters->size;
  flow.out = allocate_pages(flow.size);
  flow.in = allocate_pages(flow.size);
  const Sample cached = measure_pipeline(parameters, false);
  const Sample streamed = measure_pipeline(parameters, true);
  free(flow.out);
  free(flow.in);
  return cached.value < streamed.value ? cached : streamed;
}
